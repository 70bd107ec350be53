"""The English and Chinese word lists that the tokenizer and the ranker use."""

STOP_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by
    can could did do does doing during each for from had has have having he her here hers herself
    him himself his how i if ill im in into is it its itself ive just me more most my myself of
    on or other our ours out over own please she should so some such than that thats the their
    theirs them then there these they theyre this those through to too up us very was we were weve
    what whats when where which while who whom why will with would you youd youll your youre yours
    yourself youve
"""
"""Words that are never indexed. Negations are indexed, because they can state a preference."""

CHINESE_STOP_WORDS = (
    "为什么|什么|怎么样?|如何|哪[个里些]?|[我你他她它咱]们?"
    "|[这那][个些里]?|一下|可以|[的了吗呢吧啊呀是请]"
)

IRREGULAR = """
    became:become began:begin begun:begin bought:buy broke:break broken:break brought:bring
    built:build came:come caught:catch children:child chose:choose chosen:choose drawn:draw
    drew:draw driven:drive drove:drive ate:eat eaten:eat felt:feel flew:fly forgot:forget
    found:find froze:freeze frozen:freeze gave:give given:give gone:go got:get gotten:get
    grew:grow grown:grow heard:hear held:hold hid:hide hidden:hide indices:index kept:keep
    knew:know known:know led:lead lost:lose made:make meant:mean met:meet paid:pay people:person
    ran:run rewritten:rewrite rewrote:rewrite said:say saw:see seen:see sent:send shown:show
    slept:sleep sold:sell spent:spend spoke:speak taken:take taught:teach thought:think
    threw:throw thrown:throw told:tell took:take went:go won:win written:write wrote:write
"""
"""Irregular forms, which the stemmer does not reduce, each with its base form."""

CHATTER = """
    ahead alright awesome bye carry cheers continue cool done excellent fine go good goodbye great
    got hello hey hi keep later lgtm lol look looks lot morning much next nice no nope now ok okay
    one perfect proceed right see sense sorry sounds sure thank thanks thx ty well wow yeah yep yes
    好的 好嘞 太好 很好 谢谢 多谢 感谢 继续 辛苦 没问题 收到 明白 再见 早上好 晚安 好 行 嗯 对
"""
"""Small talk. A prompt that has only these words gets no automatic recall."""

COMMONPLACE = """
    add change check code create dont error explain file fix function get give help implement kind
    know let lets like make many mention need new not recently run say script show tell test thing
    think try type update use want way work write
    一个 帮忙 代码 文件 函数 问题 添加 修改 实现 测试 需要 使用
"""
"""Words that any request may contain. A match on one counts for less, even if it is rare."""
