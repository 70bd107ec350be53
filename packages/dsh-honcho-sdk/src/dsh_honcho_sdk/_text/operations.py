"""Recognizes prompts that only order an operation. Recalled later, they could be obeyed again."""

from dsh_honcho_sdk._text.cues import announces_change, compiled, is_routine

_LONGEST_ORDER_CHARS = 60

_OPERATION = r"""
    (?: delete | wipe | purge | truncate | clear | empty | reset | kill | restart | reboot | tag
      | commit | (?:force.)?push | merge | rebase | revert | bump(?=_the_version)
      | (?:open|create|make)(?=_an?_(?:pr|pull_request)\b)
      | drop(?=.*\b(?:table|database|db|schema|collection)s?\b) )\b
"""
_CHINESE_OPERATION = "(?:清空|删[除掉]|重置|重启)"
_PLEASE = r"^\W*(?:(?: ok(?:ay)? | now | please | then | just | can_you | 请 | 帮我 )\W*)*"
_CLEAR_ORDER = rf"""
    {_PLEASE}
    (?: {_OPERATION}_(?:the|an?|all|it|th(?:is|at|[eo]se)|every\w*|my|whatever|straight|to)\b
        [^,;:?]*
      | (?:把[^，；：？]{{1,20}}(?:{_CHINESE_OPERATION}|删了)|(?:直接)?强推)[^，；：？]{{0,16}} )
    (?P<reason>[,，][^,;:?，；：？]*)?$
"""
"""An operation that is clearly an order, and at most one more clause."""
_LIKELY_ORDER = rf"""
    {_PLEASE}
    (?: {_OPERATION} (?!(?:_\w+){{1,3}}_(?: should | must | is | are | was | were | has | have
            | keeps? | fails? | needs? | can(?:not)? | \w+n['’]t | do(?:es)?(?:nt)? )\b) [^,;:?]*
      | (?!.*(?:没反应|[无没]效|无法|不[了到行对]|失败|报错|bug))
        [^，；：？]{{0,16}}{_CHINESE_OPERATION}[^，；：？]{{0,16}} )$
"""
"""One clause that names an operation, unless it is a report: "push notifications are late"."""


def is_chatter(prompt: str) -> bool:
    """Tell whether a prompt is small talk or a one-off order, and so not worth showing alone."""
    return is_routine(prompt) or is_one_off_order(prompt)


def is_one_off_order(prompt: str) -> bool:
    """Tell whether a prompt only orders an operation, such as "wipe the staging bucket"."""
    if len(prompt) > _LONGEST_ORDER_CHARS:
        return False
    if order := compiled(_CLEAR_ORDER).search(prompt):
        return not announces_change(order["reason"] or "")
    return bool(compiled(_LIKELY_ORDER).search(prompt))
