"""The wording that marks a standing instruction, or tells against one.

The patterns are read by `cues.compiled`. These are English and Chinese, and each is followed by
its alternatives in other languages.
"""

from dsh_honcho_sdk._text.rules import other_languages as other

_OPENING = r"""
    (?: ^\W* | [,;:(—–]\s* | \s-\s
      | \b(?:and|but|so|please|pls|just|also|then|ok|btw|my_projects|my_repos)_ )
"""
"""The start of a clause, where a verb is an imperative."""
_CLAUSE = r"(?:^|[，,；;：:\s])(?:请你?|你|麻烦|但是?|另外|还有|注意)?"
_BASE_VERB = (
    r"(?!mind\b|been\b|the\b|an?\b|seen\b|got\b|had\b|\w+[^e]ed\b|\w+[^su]s\b|\w{3,}ing\b)\w"
)
_MUST = r"(?:should|must|need_to|have_to|has_to|ought_to|are_to)"

EVERYWHERE = rf"""
    \b(?:in|for|across|on|to)_(?: all_(?:of_)?(?:my|our)_(?:projects|repos(?:itories)?)
        | (?:every|any)_(?:project|repo)_(?:of_mine|i_\w+) | every_one_of_my_projects )\b
    | (?:^\W*|,_)(?:in|for|across)_(?:all_(?:projects|repos)|every_(?:project|repo))\s*[,:]
    | \b(?:in|across)_(?:all_projects|every_project)\W*$
    | (?:^|[，,：:\s]|以后|今后|记住|在|对于?)(?:我的?)?(?:所有|全部|任何)的?(?:项目|項目|專案)
      (?:[里中内上]|(?=[都，,：:一统均请]))
    | 我的?(?:每个|所有的?)项目 | 适用于所有项目 | (?:不管|无论)在?(?:哪个|什么)项目
    {other.EVERYWHERE}
"""
OPENS_WITH_EVERYWHERE = r"""
    ^\W*(?:in|for|across)_(?:all|every)_[^,:]*[,:]_(?!(?:the|it|there|this|i_(?:have|get|see|am))\b)
    | ^[在对]于?.{0,6}项目[里中]?[，,：:]?(?!.*(?:搜索|查找|找|查询|都有|都没|都会))
"""
APPLIES_EVERYWHERE = r"""
    ^\W*(?:(?:and_)?(?:this|that)(?:_rule)?_(?:applies|goes|holds)_(?:to|for|in)_|(?:in|for)_)
      all_(?:of_)?my_(?:projects|repos)\W*$
    | ^(?:这条?(?:规则)?)?(?:适用于我?的?所有的?项目|对?我?的?所有的?项目都(?:适用|一样|是这样))\W*$
"""
"""A sentence that makes the one before it personal."""
NOT_PERSONAL = r"""
    \bnot_(?:in|for)_(?:all|every)\b | 不是所有 | 并非所有 | 帮我 | 一下
    | ^\W*(?:please_)?(?:update|add|run|check|put|create|make|open|fix|find|search)_(?:the
      |an?|for)\b
"""
"""A denial, or a task that is to be done once in every project."""

LASTING = rf"""
    \b(?: from_(?:now|here)_on | (?:going|moving)_forward
        | in_(?:the_)?future(?=,|_(?:please|do|use|always|never))
        | (?:do|doing)_(?:it|that|this)_in_the_future | next_time,?_(?!i\b) | as_a_(?:general_)?rule
        | for_future_reference | (?:ever|never)_again | no_matter_what | under_no_circumstances
        | (?:our|my|the_team)_(?:convention|policy|rule)_is | rule_of_thumb )\b
    | ^\W*(?:please_|and_|also,?_)?(?:remember|(?:new_)?rule)
      (?:\s*[:,]|_(?:that|we|i)\b(?!_(?:we_|i_|you_)?(?:were|was|had|did)\b))
    | (?:^|[，,；：\s]|请|你|那|我们|希望)(?:以后|以後|今后|往后|下次)
      (?!再[说看做加]|可能|会|有|也许|要是)
    | 从(?:现在|今天?)(?:开始|起|以后)
    | (?:^|[，,\s请你要我])(?:记住|記住|牢记|切记|谨记)(?!密码|我|用户|登录) | 一律
    | 永远(?:不要|别|都|不许|用) | 任何时候 | 任何情况 | 严禁
    {other.LASTING}
"""
ALWAYS = rf"""
    {_OPENING}(?:always|never(?:_ever)?|do_?n[o']?t_ever)_{_BASE_VERB}
    | \b(?:you|we|agent|ai)_(?:{_MUST}_(?:always|never)|(?:always|never)_{_MUST})\b
    | \b(?:we|you_to|remember_to|sure_(?:to|you))_(?:always|never)_{_BASE_VERB}
    | \bi_(?:\w+_)?(?:never|always)_want\b | \bi_do_?n[o']?t_ever_want\b
    | {_CLAUSE}(?:始终|总是|永远)(?:要|使?用|保持|先) | 绝对?不[要能许允] | 千万(?:不要|别)
    | ,_(?:always|ever)\W*$
    | \b(?:whenever|(?:every|each|any)_?time)_you_\w[^,]*,_(?!(?:it|the|i|you)\b)
    | ^\W*(?:after|before)_(?:each|every)_[^,]+,_(?!(?:it|the|i|there)\b)
    | \byou(?:'?re|_are)_not_allowed\b | \bwithout_(?:asking|my_(?:approval|permission|consent))
    | \bunless_i_(?:explicitly_)?(?:ask|say|tell)
    | 除非我 | \bdo_?n[o']?t_(?!worry)\w+_[^,]{{1,40}}_(?:yourself|on_your_own)\b
    | {_OPENING}(?:git_)?(?:commit|run|test|update|push|ask|check|lint)\b.{{0,60}}
      _(?:(?:each|every)_time_you|whenever_you|(?:after|before)_(?:each|every)_(?:\S+_){{0,2}}?
        (?:change|edit|(?:sub-?)?task|step|commit|push|feature|fix))\b
    | (?:未经|没有)我的?(?:同意|允许|确认|许可)
    {other.ALWAYS}
"""
REBUKE = rf"""
    \bi(?:'?ve|_have)?_(?:already_|just_)?(?:told|keep_telling)_you\b(?!_(?:about|what|it|the)\b)
    | \bi(?:'?ve|_have)?_(?:already_)?(?:said|asked_you)_(?:before,?_|already,?_)?(?:not|never|no
      |do_?n[o']?t|to_(?:never|always|stop))\b
    | \bhow_many_times_(?:do|have|must)_i\b | \bwhy_(?:do|are)_you_(?:keep|always|still)\b
    | (?:{_OPENING}|\byou_(?:to_)?)(?:stop|quit)_(?!(?:every|any|some)thing|show|display|render
      |running_(?:server
      |process))\w+ing\b
    | \byou_keep_\w+ing\b | \bfor_the_(?:last|\w+th|third)_time\b
    | \bdo_?n[o']?t_(?!\w+_(?:it|them)_again).{{3,60}}_(?:again|any_?more)\W*$
    | 我(?:不是|已经|都|之前|早就)*(?:跟你|和你)?(?:说|讲|强调)过 | 不是(?:说|让你|告诉你)[了过不]
    | (?:说|强调)[了过](?:多少|几|很多|好几)[次遍] | 都说了 | 再(?:说|强调)一[遍次] | 告诉过你
    | (?:不要|别|不许|不准)(?:再|老是?|总是|每次|动不动)(?!试)
    | 你(?:怎么|为什么|为啥)(?:又|总|老|一直|每次)
    | (?:不要|别|不许|不准|不能|禁止)(?:擅自|随便|随意|自作主张|私自|乱|瞎)
    | 我不是(?:说|讲)[了过] | ^\W*again[:,]_(?:no|do_?n[o']?t|never)\b
    {other.REBUKE}
"""
PREFERENCE = rf"""
    \b(?:i|we)_(?:\w+ly_|always_|much_)?prefer\b(?!_(?:the|this|that|it|option|your)\b)
    | \bi(?:'?d|_would)_(?:much_)?rather_you\b | \bi(?:'?d_like|_want)_to_avoid\b
    | \bi_(?:hate|do_?n[o']?t_like)_(?:it_)?when_you\b
    | \bwe_(?:only_use|do_?n[o']?t_use|use_.{{1,40}}\b(?:not|never|instead_of|here|everywhere))\b
    | \b(?:in_this_(?:repo|project|codebase),?_we|we_(?:should_)?standardi[sz]e)\b | ^\W*prefer_\w
    | ^\W*no_emojis\b | ^\W*use_(?!it|th).{{1,30}}_everywhere\W*$
    | \bi_(?:hate|dislike|can'?t_stand)_(?!th|it\b|how\b)[^,]+,_(?:so_)?(?:do_?n[o']?t|never
      |avoid)\b
    | \bin_this_(?:repo|project|codebase)\b.{{0,40}}\b(?:follows?|go(?:es)?_in
      |lives?_in)\b
    | 我不喜欢[^，,这那]{{1,20}}[，,](?:尽量|不要|别|以后)
    | 我(?:个人|比较|更|一般|还是)*(?:偏好|习惯|喜欢用|倾向于?用|不喜欢你|讨厌)
    | (?:我们|本项目|这个项目|团队|项目里)(?:项目|里|中)?
      (?:统一|只用|都用|不用|不使用|约定|规定|用.{{1,20}}不[是用])
    | \b(?:reply|respond|answer|speak|talk|write_to_me)_(?:to_me_|only_)?in_(?:english|chinese
      |spanish|japanese|german|french|russian|korean|portuguese)\b
    | (?:用|以)(?:简体|繁体)?[中英][文语](?:来|进行|[和跟与]我)?
      (?:回[复答覆]|交流|沟通|对话|输出|写注释)
    | ^请?(?:[说讲用]中文|中文回[复答])\W*$ | 回[复答]我?(?:请|都|要)*使?用[中英]文
    | \bi_(?:always|never)_use\b
    {other.PREFERENCE}
"""
RECURRING = rf"""
    \b(?: whenever | (?:every|each|any)_?time | periodically | regularly | by_default
        | (?:after|before)_(?:each|every|any|\w+ing_any) | (?:when|before|after)_(?:you|\w+ing)
        | without_(?:asking|my|checking|telling|permission) | unless_i
        | as_(?:much|little)_as_possible | (?:when|where|wherever)_possible )\b
    | 每次 | 每当 | 每[完改做写] | [前后时][，,]?(?:都|要|请|先|必须|记得|一定|务必) | 除非我 | 未经
    | 没有我的 | 尽量 | 优先使?用
    {other.RECURRING}
"""
PROHIBITION = rf"""
    {_OPENING}(?:do_?n[o']?t_(?!know|see|think|worry|understand|have|need|get|care|like|want
      |work)|avoid_|no_more_|stay_away|no_\w+(?:_\w+)?_(?:in|that)_)
    | \b(?:you|we)_(?:should|must)_?n[o']?t\b | \bi_do_?n[o']?t_want_(?!to\b)
    | \bcareful_(?:to_not|not_to|about) | \b(?:you|to)_avoid\b | \b(?:should|must)_never\b
    | 不要 | {_CLAUSE}(?:别|不能[移删改用修动]|不得|不可以) | 禁止 | 不许 | 不准(?!确)
    | (?:不需要|不用|无需|不必)你?(?:帮我|给我)?(?:自动|生成|写|创建|运行|启动|执行|总结|解释|测试)
    | 不允许 | 避免
    {other.PROHIBITION}
"""
OBLIGATION = rf"""
    (?<!\bi_)(?<!\bno_)\b{_MUST}\b | {_OPENING}(?:make_sure|ensure|be_sure|remember_to)\b
    | \bi(?:'?d_like|_want)_you_to\b | 必须 | 都要 | 都得 | 都需要 | 均[要需] | 一定要 | 务必 | 记得
    | 统一 | 应该 | 确保 | 保证 | (?<![需想])要(?:先|用|写|加|有|保持|遵|符合|放)
    | (?:所有|每个|任何).{{1,20}}(?:全部|都|要) | \bneeds_to\b
    | \b(?:is|are)_(?:required|mandatory|forbidden)\b
    {other.OBLIGATION}
"""
MANNER = rf"""
    (?:{_OPENING}|\byou_(?:can|should|must)_)
    (?: (?:only_|try_to_)?use | ask | keep | follow | stick | talk | explain | be | wait_for | think
        | prioriti[sz]e )_
    | {_CLAUSE}(?:都|只|要|统一|可以|直接)*(?:使用|用(?!户)|通过|保持|按照?|根据官方|先
      (?:查|问|给|说|分析|确认))
    | 遵[守循] | [都只要须一]使?用(?!户) | 简洁
    {other.MANNER}
"""
IMPERATIVE = rf"""
    {_OPENING}(?:git_)?(?: run | write | add | commit | update | check | put | name | show | tell
        | test
      | create | make | read | give | format | open | include | let | confirm | push | log
        | document )_
    | \bi(?:'?d_like|_want)_to\b
    | [都要请先就](?:[跑写加问给]|运行|执行|更新|提交|检查|告诉|测试|说明) | [都要]
    {other.IMPERATIVE}
"""
NAMES_A_PRACTICE = rf"""
    \b(?:do_?n[o']?t|never|stop)_(?:use|using|touch|hard-?code|switch|mock|guess|assume|invent
      |make_up|apologi[sz]e)\b(?!_(?:anything_else|it|that|this|the|current))
    | \bwe_(?:should|must)_?n[o']?t\b(?!_\w+_(?:it|that|this)\b)
    | \b(?:all|every)_(?:\w+_){{1,2}}{_MUST}\b | \bin_all_places\b
    | \b(?:conventions?|guidelines?|principles?|standards?|best_practices?|keep_in_mind
      |prioriti[sz]e)\b
    | (?:不要|别|不能|不许|不准|禁止|避免|不需要|无需)你?
      (?:使?用|硬编码|写死|猜|编造|自动|主动|自己|自行|过度|生成|创建|启动|运行|执行)
    | 禁止 | (?:所有|每个|任何).{{1,20}}(?:全部|都|要|必须) | 遵[守循] | 原则 | 规范 | 统一使?用
    | \b(?:should|must)_(?:always|never)\b | (?<!for_)\b(?:every|all|each)_new_ | 一定要先 | 务必
    | (?:注释|命令|回[复答]|代码|文档|提交信息)(?:都|全部)要?(?:使?用|写)
    {other.NAMES_A_PRACTICE}
"""
CONTRAST = rf"""
    \buse_.{{1,50}}\b(?:not|never|instead_of|rather_than)\b
    | \b(?:not|n'?t)_use_.{{1,40}}[,;]_(?:just_)?use\b | 用.{{1,25}}(?:不要|别|不|而不是使?)用
    | (?:不要|别)使?用.{{1,25}}用
    {other.CONTRAST}
"""
UNIVERSAL = rf"""
    \b(?: every(?:where|thing)? | any(?:where)? | all | ever | always | throughout | forever
        | in_this_(?:repo|project|codebase) )\b
    | 所有 | 任何 | 全部 | 每个 | 全程 | 统一 | 严格 | 都
    {other.UNIVERSAL}
"""
WORK = rf"""
    \b(?: commit\w* | push\w* | branch\w* | merg\w+ | rebas\w+ | pull_requests? | prs? | git
        | tests? | testing | tdd | mock\w* | stub\w* | lint\w* | comments? | docstrings?
        | documentation | docs | changelog | dependenc\w+ | librar\w+ | packages? | migrations?
        | secrets? | env | hard-?cod\w+ | code | coding | naming | type_hints? | types | indent\w*
        | emojis? | answers? | replies | responses | explanations? | questions? | summar\w+ | plans?
        | terminal | commands? | context | npm | pnpm | yarn | pip | uv | docker | sudo | mcp
        | production | approv\w+ | confirm\w* )\b
    | 提交 | 推送 | 分支 | 测试 | 注释 | 文档 | 依赖 | 代码 | 命名 | 规范 | 硬编码 | 写死 | 回[复答]
    | 解释 | 总结 | 命令 | 脚本 | 终端 | 方案 | 问我 | 确认 | 缩进 | 类型 | 迁移 | 密钥 | 生产
    | 模拟 | 编译 | 风格 | 改完
    | (?<![a-z])(?:git|commit|push|mcp|npm|pnpm|pip|uv|docker|mock|emoji|readme)(?![a-z])
    {other.WORK}
"""
GENERIC_BAN = rf"""
    (?:{_OPENING}(?:do_?n[o']?t|avoid)_(?!\w+_(?:the|an?|this|that|these|those|it|them|my
      |anything)\b)
      | 不要 | 不许 | 不准 | 禁止 ) .{{0,25}}? (?:{WORK})
"""
"""A prohibition that names a kind of thing, as "don't add comments" does."""
EMPHASIS = r"""
    !! | ！！ | \b(?:very|really|super)_important\b | ^\W*important\b
    | (?-i:\b(?:NOT|NEVER|ALWAYS|MUST|USE|EVERY|ONLY|DON'?T|SHOULD)\b) | \bat_all\b | 重要 | 注意
"""

ABOUT_THE_APP = rf"""
    \b(?: buttons? | pages? | screens? | modals? | dialogs? | click\w* | tap\w* | display\w*
        | visible | shown | render\w* | scroll\w* | hover\w* | menus? | sidebar | dropdown | icons?
        | headers? | footer | spinner | users? | customers? | guests? | the_app | views? | forms?
        | fields? | columns? | redirect\w* | popup | tooltip | cursor_(?!ai|agent) )\b
    | \b(?:it|this|that|they)_(?:should|must|needs?_to|has_to|always|never|keeps?)\b
    | 按钮 | 页面 | 界面 | 点击 | 显示 | 展示 | 弹[窗出框] | 用户 | 图标 | 菜单 | 跳转 | 刷新 | 加载
    | 滚动 | 列表 | 输入框 | 头像 | 动画 | 字段 | 播放 | 窗口
    {other.ABOUT_THE_APP}
"""
WHAT_THE_APP_DOES = rf"""
    \b(?:show(?!_me)|display|hide|be|open|appear|stay|redirect|see|load|work)s?\b
    | 显示 | 展示 | 隐藏 | 跳转 | 点击 | 弹出 | 刷新
    {other.WHAT_THE_APP_DOES}
"""
FOR_THE_MOMENT = rf"""
    \b(?: yet | for_now | right_now | this_time | today | tonight | just_this | this_once
        | temporar\w+ | for_the_moment
        | (?:in|for)_this_(?:task|pr|change|step|session|chat|one|case) )\b
    | \bthe_(?:plan|to-?do'?s?)\b | \bfeel_free\b | \blet_me_know_if\b | \bfor_example\b
    | n[o']?t_(?:write|change|make|edit)_(?:any_)?(?:code|changes|files)\b(?!_(?:with|before|un|to
      |comm|that|out))
    | 不要(?:修?改|写|动)(?:任何)?代码(?![注风格]) | 这次 | 本次 | 暂时 | 先不 | 先别
    | 今天(?!起|开始) | 目前 | 这一步
    | \bin_this_(?:function|file|method|class|component|commit)\b | 下次(?:打开|进入|登录|启动|访问)
    {other.FOR_THE_MOMENT}
"""
POINTING = rf"""
    \b(?:this|these|those|here|there|above|below|anything_else|existing|other)\b(?!_(?:repo|project
      |codebase))
    | \b(?:it|that|them)\W*$ | \b(?:just|now|let'?s|yes|itself)\b | 这[个些里样段] | 那[个些] | 上面
    | 其他 | 现在 | 帮我 | 截图
    | 一下 | \b(?:before|after)_you_\w+_the\b
    {other.POINTING}
"""
DESCRIPTION = rf"""
    \b(?: (?:docs?|readme|guide|he|she|they|it|error|message|article|linter)_(?:says?|said|told
      |recommends?)
        | according_to | maybe | perhaps | i_wonder | not_sure | used_to | what_if | suppose
        | (?:every|each)_?time_(?:i|the|it)_ | whenever_(?:the|it) | you_said )\b
    | 每次.{{0,25}}(?:都会|就会|都是|都报|都失败|都没|都要等|都要重新|都得重新)
    | 总是(?:报|失败|出现)
    | [他她]们?说 | (?:文档|官方|里面?|上)(?:说|写着) | 可能 | 也许 | 要不要 | 是不是 | 能不能
    | 是否
    | (?<!\bi)(?<!\bi've)(?<!\bi_have)(?<!already)(?<!just)_(?:says|said|tells_me|told_me)\b
    | ^\W*the_(?!agent|ai_|assistant|code|changelog|readme|documentation)\w+[^s]_(?:should|must)\b
    | (?:同事|别人|有人|网上|老板|它)说 | 不能用了
    {other.DESCRIPTION}
"""
QUESTION = rf"""
    [?？]\W*$ | [吗呢么]\W*$ | ^\W*¿ | 为什么 | 为啥 | 怎么
    | ^\W*(?:(?:should|do|does|did|is|are|can|could|would|will)_(?:i|we|you|it|the|there)|why|what
      |how|which)\b
    {other.QUESTION}
"""
POLITENESS = r"""
    \b(?:can|could|would)_you_(?:please_)?(?=always|never|stop|avoid|.*from_now_on)
    | (?<=from_now_on,_)(?:can|could)_you_ | (?<=from_now_on_)(?:can|could)_you_
"""
QUESTION_TAG = (
    r"(?:,_(?:ok|okay|got_it|understood)|[，,]?(?:好吗|好不好|行吗|知道吗|明白吗))[?？]?$"
)
"""With either of these, a sentence is a question in form only."""

ANNOUNCES_RULE = r"""
    \byou(?:'?re_doing|_did|'?ve_done)_it_again\b | \bhow_many_times\b | \bnot_again\b
    | ^\W*(?:remember_this|new_rule|one_more_time|i_(?:already_)?told_you(?:_\w+)?)\W*$
    | \botra_vez_lo_mismo\b | 你又 | 说了多少 | 何度も言
"""
"""An instruction that follows such a sentence is meant to last."""
LEANS_BACK = r"""
    ^\W*(?: (?:and|so|but|please|remember),?_)*
      (?: (?:always|never|do_?n[o']?t(?:_ever)?|stop)_\w+_(?:it|that|this|them|those|these|so)\b
        (?!_[a-z]{6})
        | (?:those|these|they|that|it)\b )
    | \b(?:do|doing)_(?:it|that|this)\b | [这那][样么] | 它
"""
"""A sentence that needs the one before it."""
