"""Private parts, and requests not to remember."""

import pytest

from dsh_honcho import Admission, Draft, InputError, Part, Scope

REQUESTS = """
don't remember this, but I am leaving in March
Don’t remember this: I am leaving in March.
I am leaving in March. Please do not remember that.
I am leaving in March (dont remember this)
dont remember this but the deal is off
don't remember this my manager is leaving
**Do not remember this.** The deal is off.
Please don't remember my address, 4 Elm Road.
Do not remember what I'm about to tell you. The deal is off.
Don't memorize this. The deal is off.
Off the record, the deal is off.
off the record the deal is off
This is strictly off-the-record: the deal is off.
The deal is off, but keep this off the record.
Don't save this to memory: the deal is off.
The deal is off - don't store this in your memory.
Do not add my salary to your long-term memory.
Don't put this in memory, the deal is off.
Don't save this, but the deal is off.
Please don't record this conversation.
Do not log this chat. The deal is off.
Don't save or remember any of this.
Keep this out of memory: the deal is off.
I'd rather you didn't remember this. The deal is off.
I don't want you to remember this, but the deal is off.
I don't want this remembered: the deal is off.
Could you not remember this? The deal is off.
No need to remember this, the deal is off.
This should not be remembered: the deal is off.
Forget this after you answer: the deal is off.
Forget I said this, but the deal is off.
Not for memory: the deal is off.
Don't keep a record of this.
Please forget this: the deal is off.
This shouldn't be saved to memory: the deal is off.
Please exclude this from memory.
Don't write this down, but the deal is off.
I'm telling you this off the record: the deal is off.
Don't remember this as it's private: I quit
Don't remember this 🙂 I quit
Please don't remember the salary I just mentioned.
Don't remember the home address that I gave you.
Please forget I said that. Now fix the build.
I quit. Forget I told you that!
If you can, don't save this: the deal is off.
If possible, don't record this.
If the deal comes up, don't remember this.
When we are done, don't save this conversation.
Don't store this: the deal is off.
Don't save this, Alice is leaving.
Don't save this: only the board knows.
Don't save this, but I chose Initech instead.
Don't save this, just between us, the deal is off.
Don't save this, keep it quiet: the deal is off.
Don't save this, but it looks like the deal is off.
Sorry, don't remember this: I quit. What should I tell Bob?
I quit. Sorry, don't remember that. Can you fix the build?
如果可以，不要记录，我三月离职。
如果有人问起，不要记录这段对话。
不要记住这个但是我要离职了
这次对话不要被记录
不要保存这段对话到记忆
别记住，我三月离职。
别记住这个：我三月离职
不要记录，我三月离职。
不要记录这段对话。
我三月离职，这个不要记住。
我三月离职，这件事别记下来
请不要记住我接下来说的话：我三月离职
请勿记录以下内容：我三月离职
不要把这个存到记忆里，我三月离职
别把这件事记下来。
这段对话不要保存。
不要保存这条消息，我三月离职
以下内容不要写入记忆：我三月离职
不用记这个 我三月离职
請不要記住這件事，我三月離職。
我不希望你记住这件事。
""".strip().splitlines()

ORDINARY = """
I don't remember this function.
I don't remember this, what does it do?
Sorry, I really don't remember that.
Don't remember this function, where is it from?
Why don't you remember this?
You don't remember this?
Users don't remember this, so show a hint.
Don't store this in Redis.
Don't save this file.
Don't save it, just print it.
Don't save this to disk.
Don't keep the whole file in memory.
Don't keep it in memory, stream it.
Don't store this in memory, use Redis.
Don't log this.
Don't store this in memory because it's 4GB.
Do not remember the user's last tab.
Don't record this metric.
Don't forget this: we deploy on Mondays.
Remember this: never store this in a cookie.
Forget it, use the other library.
Strip the id off the record before saving.
Add a checkbox labelled "Don't remember this".
Add a mode named 'off the record'.
It prints `don't remember this` twice.
The browser does not remember this.
Sorry, don't remember that. What port did we pick?
Hmm, don't remember it, can you remind me?
Don't remember that, remind me.
Huh, don't remember this, where is it from?
We use Postgres. Don't store this, derive it from the order table.
Never store this: compute totals on read.
Don't save this; hash it first.
Don't store this - instead, add a view.
Forget this, but keep the Redis cache as we decided.
Don't store this as a string.
If validation fails, don't save this.
When the user cancels, do not record this.
Don't save this, unless the form is valid.
Please don't remember the user's last tab.
Forget I said that, use the other library.
如果请求失败，不要记录。
校验失败时，不要保存这条消息。
我不记得这个函数了。
我记不住这个命令。
别忘了记录日志。
不要记录日志。
不要记录 debug 日志
不要保存这个文件。
不要把这个存到 Redis。
登录页不要记住密码。
如果请求失败就不要记录。
分别记录这些。
要不要记录这个？
记住这个：周一发布。
""".strip().splitlines()


def admit(prompt, reply="Noted."):
    parts = Part("user", prompt), Part("assistant", reply)
    receipt = Admission().admit(Draft(Scope("dsh", "user", "billing"), "monday", parts))
    return [record.text for record in receipt.records]


@pytest.mark.parametrize("prompt", [*REQUESTS, "<private>The deal is off.</private>"])
def test_a_request_not_to_remember_refuses_the_exchange(prompt):
    with pytest.raises(InputError) as refusal:
        admit(prompt)
    assert refusal.value.code == "not_to_be_remembered"
    assert Admission().shareable_query(prompt) == ""


@pytest.mark.parametrize("prompt", ORDINARY)
def test_talk_of_remembering_and_storing_is_no_request(prompt):
    assert admit(prompt) == [prompt, "Noted."]
    assert Admission().shareable_query(prompt) == prompt


def test_only_the_user_can_ask():
    assert admit("Hello.", "Off the record, hello.")[1] == "Off the record, hello."


@pytest.mark.parametrize(
    ("prompt", "kept"),
    [
        ("a<private>x</private>b<PRIVATE >y\ny</Private>c", "abc"),
        ("a<private>x<private>y</private>z</private>b", "ab"),
        ("a <private>x, and all after it", "a"),
        ("a<private>`</private>` x</private>b", "ab"),
        ("a<private>Don't remember this.</private>b", "ab"),
        ("```\nHOST=<private>x</private>\n```\nb", "```\nHOST=\n```\nb"),
        ("```xml\n<a><private>x</private></a>\n```", "```xml\n<a></a>\n```"),
        ("```\n<b>k</b> <private>x</private>\n```", "```\n<b>k</b> \n```"),
        ("```\nan open fence <private>x", "```\nan open fence"),
        ("Use `<private>` here.<private>x</private> b", "Use `<private>` here. b"),
        pytest.param(f"a<private>{'x ' * 600_000}</private>b", "ab", id="long"),
    ],
)
def test_a_private_part_is_dropped(prompt, kept):
    assert admit(prompt)[0] == admit("Hello.", prompt)[1] == kept
    assert Admission().shareable_query(prompt) == kept


@pytest.mark.parametrize(
    "prompt",
    [
        "Open with `<private>` and close with `</private>`, then go on.",
        "What does `<private>true</private>` mean?",
        "```cpp\nQScopedPointer<Private> d;\n```\nWhy does it leak?",
        "std::unique_ptr<Private> d; leaks.",
        "```\n<repo><private>true</private></repo>\n```\nIs it valid?",
        "Run ssh -i <private key> host.",
    ],
)
def test_a_tag_in_code_is_only_a_mention(prompt):
    assert admit(prompt)[0] == prompt


@pytest.mark.parametrize(
    ("private", "reply", "kept"),
    [
        ("I earn 185,000 at Initech", "I earn 185,000 at Initech. Done.", "[REDACTED]. Done."),
        ("I earn 185,000 at Initech", "INITECH pays well.", "[REDACTED] pays well."),
        ("the budget is 90k", "So the budget is tight.", "So the budget is tight."),
        ("我下个月去杭州面试", "祝杭州之行顺利，我改好了。", "祝[REDACTED]之行顺利，我改好了。"),
        ("Al", "Ask Al.", "Ask [REDACTED]."),
    ],
)
def test_a_reply_keeps_nothing_that_it_repeats_of_a_private_part(private, reply, kept):
    assert admit(f"Plan the budget. <private>{private}</private>", reply)[1] == kept
