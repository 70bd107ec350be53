"""Turns stored text into HTML in which nothing can run, load or be followed.

A link is shown as its label and its address, and is not clickable, because a model or a pasted
page chose that address.
"""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_all_lexers, get_lexer_by_name

_MAX_HIGHLIGHTED_CHARS = 4000
"""A longer block of code is shown without colours, because some lexers are slow."""
_LEXER_NAMES = {alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases}
_FORMATTER = HtmlFormatter(nowrap=True)
_LAYOUT = re.compile(
    r"^ *(?:```.*|#{2,6} |-{3,}$)|(?<![\w*])\*\*([^\s*](?:[^*\n]{0,200}[^\s*])?)\*\*(?![\w*])",
    re.MULTILINE | re.ASCII,
)


class _Parser(MarkdownIt):
    """Accepts each link's address as it was written, since it is only ever shown as text."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


@functools.cache
def _lexer(name: str) -> Lexer:
    return get_lexer_by_name(name, stripnl=False)


def _fence(_: object, tokens: Sequence[Token], index: int, *_rest: Any) -> str:
    code, info = tokens[index].content, tokens[index].info.strip()
    words = re.split(r"[ :.]", info.lower())  # The info string may be a file name.
    language = next((word for word in (words[0], words[-1]) if word in _LEXER_NAMES), None)
    body = escape(code)
    if language and len(code) <= _MAX_HIGHLIGHTED_CHARS:
        body = Markup(highlight(code, _lexer(language), _FORMATTER))
    caption = Markup("<figcaption>{}</figcaption>").format(info) if info else ""
    return str(Markup("<figure>{}<pre><code>{}</code></pre></figure>\n").format(caption, body))


def _link_open(_: object, tokens: Sequence[Token], index: int, *_rest: Any) -> str:
    return '<span class="link">'


def _link_close(_: object, tokens: Sequence[Token], index: int, *_rest: Any) -> str:
    link = next(tokens[at] for at in range(index, -1, -1) if tokens[at].type == "link_open")
    if link.markup == "autolink":  # Its label is its address.
        return "</span>"
    address = " ".join(map(str, link.attrs.values()))
    return f'</span> <span class="address">({escape(address)})</span>'


# Link references are disabled, so that a line such as `[name]: value` stays visible.
_parser = _Parser("js-default", {"html": False, "breaks": True}).disable(["image", "reference"])
_parser.add_render_rule("fence", _fence)
_parser.add_render_rule("link_open", _link_open)
_parser.add_render_rule("link_close", _link_close)


def markdown(text: str) -> Markup:
    """Render Markdown. HTML and images in it are shown as they were written."""
    tokens = _parser.parse(text)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):  # The page has h1 and h2 of its own.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        elif alignment := token.attrs.pop("style", None):  # The CSP forbids inline styles.
            token.attrs["class"] = str(alignment).removeprefix("text-align:")
    return Markup(_parser.renderer.render(tokens, _parser.options, {}))


def one_line(text: str) -> str:
    """Join the lines of a preview, without the marks of fences, headings, rules and bold text."""
    return " ".join(_LAYOUT.sub(r"\1", text).split())


def with_code(text: str) -> Markup:
    """Escape one line of text, and show what it has between backticks as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return escape(text)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if number % 2 else part
        for number, part in enumerate(parts)
    )


def with_marks(text: str, spans: Iterable[tuple[int, int]]) -> Markup:
    """Escape `text`, and mark the spans, which are in order and do not overlap."""
    parts, position = [], 0
    for start, stop in spans:
        parts += [text[position:start], Markup("<mark>{}</mark>").format(text[start:stop])]
        position = stop
    return Markup().join([*parts, text[position:]])
