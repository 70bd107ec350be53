"""The wording of rules in English. `Cue` explains each name."""

from dsh_honcho_sdk._text.rules.wording.chores import TOOLS

SIGNS = r"[a-z]{2}\W{1,3}[a-z] | ^[_-~]*$"

_OPENING = r"""
    (?: ^\W* | [,;:(—–]\s* | \s-\s
      | \b(?:and|but|so|please|pl[sz]|just|also|then|ok|btw|again|my_projects|my_repos)_ )
"""
"""The start of a clause, where a verb is an imperative."""
_AFTER_PHRASE = r"""
    ^\W*(?: (?:when|whenever|if|after|before|for|each|every|any)_(?:you|u|each|every|any|all|time
      |an?|\w+ing)
      | by_default | in_general )\b.*(?<!\bi)(?<!you)(?<!\bwe)(?<!the)(?<!\bto)(?<!\ba)_
"""
"""The start of a clause after an opening phrase with no comma: "after each step run the tests"."""
_BASE_VERB = r"(?!(?:mind|been|the|an?|seen|got|had|\w+[^e]ed|\w+[^su]s|\w{3,}ing)\b)\w"
_MUST = r"(?:should|must|need_to|have_to|has_to|ought_to|are_to)"
_ALWAYS = r"(?:al+w[asy]{2,3}|n(?:eve?|ve)r(?:_ever)?)"
_SOME = r"(?:(?!th(?:is|at|[eo]se)\b|it\b)[^\s,;]+_)"
"""A word that does not point at the task at hand."""

_NO = r"no_(?!(?:me|es|hay)\b|.*\b(?:el|l[ao]s?|del?|que|en|se|una?)\b)"
"""The English "no". In Spanish it opens a bug report: "no pasan los tests"."""
_YOU_DID = r"""
    \b(?:you|u)(?:'?ve|'?re|_have|_are)?_(?:just_)?
    (?:\w+[^e]ed|did|done|doing|broke|forgot|made|left|wrote|ran|put)\b
"""
_ANY_ORDER = rf"""
    (?!(?: i | we | you | it | is | are | was | if | when | and | but | so | in | on | at | of | to
        | for | from | with | by | not | all | then | now | also | after | before | once | since
        | because | like | only | just | even | that | where | why | how )\b)
    {_BASE_VERB}\w*_(?:the|an?|me|it|them|my|your)\b
"""
"""Matches any verb, recognized by the object that follows it."""

_PROCESS = r"""
    (?:server|app|project|build|command|browser|process|migration|test|backend|dev)(?:e?s)?\b
"""
_CHORE = rf"""
    (?: (?:commit|push|deploy|install|(?:re)?build|compil|(?:re)?start|run|launch|kill|refactor
          |(?:re)?format|test|explain|summari[sz])(?:e|[tn]?ing)?
        (?: \W*$ | [,;] | _{_SOME}{{0,3}}?{_PROCESS}
          | _(?:or|and|i|to|anything(?<!run_anything)|code|changes|without|after|until|unless
            |every\w*
            |for_me|automatically|directly|new|packages)\b )
      | (?:apologi[sz]|claim|guess|assum|hard-?_?cod|mock|duplicat
          |over-?_?(?:engineer|complicat))\w*\b
        (?!_(?:it|th(?:is|at|[eo]se))\b) )
"""
"""Chores that an agent does unasked on any task."""
_BYPRODUCT = rf"""
    (?: (?: git | commits | tests | test_(?:files|scripts) | (?:md|markdown|extra|backup|new)_files?
        | documentation | docs | readmes? | summar(?:y|ies) | recaps? | explanations | comments
        | emojis? | mocks? | fallbacks? | (?:fake|dummy|placeholder)_(?:data|code) | workarounds
        | secrets | todos | placeholders | debug_(?:logs|prints|code)
        | dependencies | libraries | inline_(?:styles?|css) | magic_numbers | console.logs?
        | backwards?.compat\w+ | ts-ignore | eslint | any_types? | \.env
        | (?:dead|in|in_the)_code )\b
      | {TOOLS} )
"""
"""Things that the agent produces or uses while it works."""
_BARE = r"""
    (?:(?!(?: th(?:e|is|at|[eo]se|e[myn]|ere|eir) | its? | an? | my | your | some | both | other | i
        | we | you | me | and | but | so | if | when | to | of | is | are | was | no | not | two
        | more | now | still | why | \d+ )\b)[\w+-]+)
"""
"""A word of a generic noun phrase, which refers to no specific thing."""
_KIND = rf"""
    (?:{_BARE}_){{0,3}}?(?:(?={_BARE})[\w-]+(?<![su'’])s|code|sql|css|logic|config\w*|state|access
      |money|logging|handling|validation|styling|naming|indentation)\b(?!['’./(])
"""
"""A plural or a mass noun, without an article."""
_EACH = rf"(?:all|every|each|any)_(?:{_BARE}_){{0,3}}?{_BARE}"
_SHOULD = rf"""
    (?<!methods)(?<!types)(?<!dates)(?<!amounts)(?<!keys)(?<!returns)(?<!changes)(?<!features)
    (?<!names)(?<!services)(?<!state)(?<!validation)(?<!notes)(?<!files)(?<!statements)
    _(?:{_MUST}|needs_to|(?:should|must)n'?t)_
    (?!pass|work|show|be_(?:green|fine|ok|run|there|shown|sent|working|passing
      |(?:fix|updat|sort|sav|display|mov|remov|delet|revert)ed)\b)
"""
"""Matches "should", except after nouns that may describe the product, as in "payment methods"."""
_IS_DONE_SO = rf"""
    (?!.*\b(?:now|again|wrong|why|still)\b)
    (?: {_SHOULD}
      | _(?: must_(?!pass|work|be_(?:fix|updat|mov)ed) | needs?_an?_(?!\w+_(?:field|button))
        | gets?_(?:an?|\w+ed_(?:with|by|in))_ | (?:belong|live)s?_ | stays?_(?!after|on|the)
        | only(?:\W*$|_(?:through|via|in|please))
        | go(?:es)?_(?:in|into|under|through|via|next|over|like)\b | follows?_ | uses?_(?!the)
        | (?:is|are|should(?:_be)?)_(?:always|never|only|stored|kept|named|prefixed|defined
          |managed|banned)\b
        | (?:is|are)_[^,]{{1,25}}(?:everywhere|,_(?:not|never))\b
        | in_(?:this|our)_(?:repo|project|codebase)_(?:is|are)_(?!\w+ing|broken|not|all) ) )
"""
_FORBIDS_A_KIND = rf"""
    (?:do_?n[o']?t(?:_ever)?|never|(?:you|we)_(?:should|must)_?n[o']?t(?:_be)?)
    _(?!see|know|have|get|need|think|understand|worry|forget|show|display|hide|load|send|allow)
    \w+_(?:on_|any_)?{_KIND}(?!,?_just\b)
"""
"""A prohibition whose object has no article ("don't swallow errors"), unlike that of a task."""
_VERB = r"""
    (?: run | write | add | commit | update | check | put | name | show | tell(?!_me\W*$) | test
      | create | make | read | give | format | open | include | let | confirm | push | log
      | search | catch | reuse | verify | clean
      | document | activate | regenerate | enable | bump | mention | list )_
"""
_OCCASION = rf"""
    (?:when(?:ever)?|if|(?:every|each|any)_?time|before|after)_(?:you_|u_|(?=\w+ing))
      (?:add|creat|chang|touch|writ|edit|modif|renam|remov|delet|bump|finish|introduc|mak|updat)
      (?:e|y|y?ing)?_(?:an?|any|new)_(?:\w+_)?\w+(?=,?_(?:also_|please_)?(?!show){_VERB})
"""
"""An order for something that the agent will do again: "when you add a column, update"."""

EVERYWHERE = r"""
    \b(?:in|for|across|on|to)_(?: all_(?:of_)?(?:my|our)_(?:projects|repos(?:itories)?)
        | (?:every|any)_(?:project|repo)_(?:of_mine|i_\w+) | every_one_of_my_projects )\b
    | (?:^\W*|,_)(?:in|for|across)_(?:all_(?:projects|repos)|every_(?:project|repo))\s*[,:]
    | \b(?:in|across)_(?:all_projects|every_project)\W*$
"""
OPENS_WITH_EVERYWHERE = r"""
    ^\W*(?:in|for|across)_(?:all|every)_[^,:]*[,:]_(?!(?:the|it|there|this|i_(?:have|get|see|am))\b)
"""
APPLIES_EVERYWHERE = r"""
    ^\W*(?:(?:and_)?(?:this|that)(?:_rule)?_(?:applies|goes|holds)_(?:to|for|in)_|(?:in|for)_)
      all_(?:of_)?my_(?:projects|repos)\W*$
"""
NOT_PERSONAL = r"\bnot_(?:in|for)_(?:all|every)\b"

LASTING = r"""
    \b(?: from_(?:now|here|this_point)_on | (?:going|moving)_(?:forward|fwd) | (?:for|in)_all_future
        | in_(?:the_)?future(?=,(?!_but)|_(?:please|do|use|always|never|keep|make|ask
          |check|run|write))
        | (?:do|doing)_(?:it|that|this)_in_the_future | next_time,?_(?!i\b)
        | as_a_(?:general_)?(?:rule|principle|habit) | make_it_a_(?:habit|rule)
        | the_habit_of
        | for_future_reference | (?:ever|never)_again | no_matter_what | under_no_circumstances
        | (?:our|my|the_team)_(?:convention|policy|rule)_is | rule_of_thumb
        | (?:goes|applies)_(?:for|to)_everything )\b
    | ^\W*(?:please_|and_|also,?_)?(?:reme?m?e?ber|reminder|note_for_the_future
        |(?:(?:new|general|ground|golden|house)_)?rule)
      (?:\s*[:,]|_(?:that|we|i|no|to_(?:use|not))\b(?!_(?:we_|i_|you_)?(?:were|was|had|did)\b))
"""
ALWAYS = rf"""
    (?: {_OPENING}
      | \b(?:we|you_to|remember_to|(?:sure|important)_(?:to|(?:that_)?you))_ )
      (?:{_ALWAYS}|do_?n[o']?t_ever)_{_BASE_VERB}
    | \b(?:you|we|agent|ai)_(?:{_MUST}_(?:always|never)|(?:always|never)_{_MUST})\b
    | \bi_(?:\w+_)?(?:never|always)_want\b | \bi_do_?n[o']?t_ever_want\b
    | ,_(?:always|ever|every_time)\W*$
    | \b(?:whenever|(?:every|each|any)_?time)_you_\w[^,]*,_(?!(?:it|the|i|you)\b)
    | ^\W*(?:after|before)_(?:each|every)_[^,]+,_(?!(?:it|the|i|there)\b)
    | \byou(?:'?re|_are)_not_allowed\b | \boff.limits\b
"""
REBUKE = rf"""
    \b(?:i(?:'?ve|_have)?_(?:already_|just_)?(?:told|keep_telling)|did_?n[o']?t_i_tell)_(?:you|u)\b
      (?!_(?:about|what|it|the)\b)
    | \bi(?:'?ve|_have)?_(?:already_)?(?:said|asked_you),?_(?:before,?_|already,?_)?(?:not|never|no
      |do_?n[o']?t|to_(?:never|always|stop))\b
    | \bhow_many_times_(?:do|have|must)_i\b | \bwhy_(?:do|are)_(?:you|u)_(?:keep|always|still)\b
    | (?:{_OPENING}|\byou_(?:to_)?)(?:stop|quit)_(?!(?:every|any|some)thing|show|display|render
      |running_(?:server|process))\w+ing\b
    | \bwhy_(?:did|are)_(?:you|u)_us.*\bagain\b
    | \b(?:you|u)_(?:keep_(?!getting)\w+ing|always_forget|forgot_.*again)\b
    | \bfor_the_(?:last|\w+th|third)_time\b
    | (?:{_OPENING}|\byou_)do_?n[o']?t_(?!\w+_(?:it|them)_again).{{3,60}}_(?:again|any_?more)\W*$
    | ^\W*(?:once_)?again[:,]?_(?:no|do_?n[o']?t|never|use)\b
"""
PREFERENCE = rf"""
    \b(?:i|we)_(?:\w+ly_|always_|much_)?prefer\b(?!_(?:the|this|that|it|option|your)\b)
    | \bi(?:'?d|_would)_(?:much_)?rather_you\b | \bi(?:'?d_like|_want)_to_avoid\b
    | \bi_(?:hate|do_?n[o']?t_like)_(?:it_)?when_you\b | \bi_(?:always|never)_use\b
    | \bi_do_?n[o']?t_want_to_(?:rely|depend)_on_{_BARE}
    | \bi_(?:hate|dislike|can'?t_stand)_(?!th|it\b|how\b)
    | (?:^\W*|,_)(?:prefer|favou?r)_\w | ^\W*use_(?!it|th).{{1,30}}_every(?:where|thing)\b
    | \b(?:we(?:'?re|_are)?|our_team|this_(?:repo|project|codebase))_(?: only_use | do_?n[o']?t_use
        | not_using_(?!th|it\b).*\bin_this_(?:app|repo|project|codebase)
        | do_?n[o']?t_do_(?!th|it\b|any) | (?:should_)?standardi[sz]e | follows?_(?!up)
        | us(?:es?|ing)_(?:{TOOLS}(?!_and)|\S+_for_\w+ing\b
          |.{{1,40}}\b(?:not|never|instead_of|here|everywhere
            |in_this_(?:repo|project|codebase))\b) )
    | \bin_this_(?:repo|project|codebase)\b
      (?:,?_we\b|.{{0,40}}\b(?:follows?|go(?:es)?_(?:in|under)|lives?_in|,_not)\b)
"""
COOPERATION = rf"""
    \bi(?:'?ll|_will|_can)?_(?:do|run|handle|start|restart|test|commit|push|deploy|build|apply)\b
      (?!n'?t|_not)[^,]{{0,40}}\b(?:myself|on_my_own|by_hand)\b(?!_(?:and_(?:it|get)|but|it|the)\b)
    | \bi(?:'?ll)?_(?:do|handle|manage)_(?:the_|all_)+(?:\w+ing|commits|git|deploys|server)\b
    | \b(?:no|do_?n[o']?t)_need_(?:for_)?(?:the_|an?_|any_)?(?:recap|summar|explanation)\w*_
      (?:at_the_end|after|every|each)
    | \bdo_?n[o']?t_(?:tell_me|say)_(?:it|that|you)\S*_(?:\w+_)?(?:fixed|done|works|working)\b
    | {_OPENING}only_(?:touch|change|edit|modify)_(?:files|code|what)\b
    | \binstead_of_(?:guess|assum|patch|hack)\w*
    | \bleave_(?!it|th(?:is|at))[^,]{{1,30}}_to_me\b
    | \bdo_?n[o']?t_(?!worry)\w+_[^,]{{1,40}}_(?:yourself|on_your_own)\b
    | \bwithout_(?:asking|(?:telling|checking_with)_me|my_(?:approval|permission|consent|review|ok))
    | \b(?:unless|(?<!wait_)until|only_[^,]{{0,30}}(?:when|if|what))_i_(?:explicitly_)?(?:ask|say
      |tell)
    | \b(?:do_?n[o']?t|never)_[^,]{{1,40}}\bi_(?:did|have)_?n[o']?t_ask
    | \b(?:ask(?:_me)?|check_with_me|(?:get|wait_for)_my_(?:ok|approval|confirmation|go.ahead))
      _(?:first|before|instead_of)\b(?!_(?:implem\w+_it|you_(?:start|begin)))
    | \b(?:in_doubt|unsure|not_sure|unclear)\b[^,]{{0,25}},?_(?:just_)?(?:ask|say_so)\b
    | \b(?:reply|respond|answer|speak|talk|write_to_me|comments|commit_messages)_(?:to_me_|only_)?
      in_(?:english|chinese|spanish|japanese|german|french|russian|korean|portuguese)\b
    | {_OPENING}(?: be_(?:more_)?(?:brief|concise|terse|direct) | (?:talk|explain)_less
      | less_(?:talk|text)
      | (?:keep|make)_(?:your_|the_)?(?:answers|replies|responses)_(?:short|brief|concise)
      | shorter_(?:answers|replies|responses) )
    | \bi(?:'?m|_am|_work)_(?:on|using)_(?:a_)?(?:windows|mac|linux)\w*,?_(?:so_)?(?:use|do_?n
      |give_me_\w+_commands)
"""

PROHIBITION = rf"""
    {_OPENING}(?: do_?n[o']?t_(?!know|see|think|worry|understand|have|need|get|care|like|want|work)
      | (?:try_to_)?avoid_ | stay_away | skip_ | no_more_
      | {_NO}(?:\w+_)?\w+(?:s\b|ing\b|_in_|_that_)(?!_?(?:is|are|was|were|found|in_the)\b) )
    | \b(?:you|u|we)_(?:should|must)_?n[o']?t\b | \bi_do_?n[o']?t_want_(?!to\b)
    | \b(?:no|(?:you|u|we)_do_?n[o']?t)_(?:need_to|have_to|care_about)\b
    | \bcareful_(?:to_not|not_to|about) | \b(?:you|to)_avoid\b | \b(?:should|must)_never\b
"""
OBLIGATION = rf"""
    (?<!\bi_)(?<!\bno_)\b{_MUST}\b | {_OPENING}(?:make_sure|ensure|be_sure|remember_to)\b
    | \bi(?:'?d_like|_want|_expect)_you_to\b | \bneeds_to\b
    | \b(?:is|are)_(?:required|mandatory|forbidden)\b
    | (?:s_(?:go|belong|live)|_(?:goes|belongs))_(?:in|under)\b
    | \b(?:all|every|each|any)_(?:\w+_){{1,3}}needs?\b
"""
MANNER = rf"""
    (?:{_OPENING}|{_AFTER_PHRASE}|\byou_(?:can|should|must)_)
    (?: (?:only_|try_to_)?use | ask | keep | follow | stick | talk | explain | be | wait_for | think
        | prioriti[sz]e )_
"""
IMPERATIVE = rf"""
    (?:{_OPENING}|{_AFTER_PHRASE})(?:(?:git_)?{_VERB}|{_ANY_ORDER})
    | \bi(?:'?d_like|_want)_to\b
"""

HABIT = rf"""
    \b(?:do_?n[o']?t|(?:should|must)_?n[o']?t|never|avoid|stop|no(?=_need))_
      (?:(?:need|have|try|want_you)_to_|ever_|keep_|auto\w*[_-])?
      (?: {_CHORE} | (?:add|creat|writ|generat|mak|us|put|leav|includ|run|touch|edit|modify|read
        |want
        |give|remov|disabl|skip|commit|bother|care)\w*_{_SOME}{{0,3}}?{_BYPRODUCT} )
    | \bno_(?:more_|new_|long_)?{_BYPRODUCT}(?!_(?:are|is|was|were|ran|\w+ed|found|errors?)\b)
    | \b(?:after|before|with)_(?:each|every|any)_(?:\S+_){{0,2}}?(?:sub-?)?(?:commit|push|deploy
      |edit
      |chang|task|step|feature|fix|pr\b)
    | ^\W*(?:please_)?use_{TOOLS}(?!_to\b) | \buse_{TOOLS}.{{0,20}}\b(?:not|instead)\b
    | \bbefore_you_(?:finish|say|report|call_it)\b
    | \bfollow_(?:the_|our_)?(?:existing|\w+_(?:style|conventions))
    | \b(?:overflow|overload|fill)\w*_(?:up_)?(?:the|your)_context
"""
GENERIC = rf"""
    {_OPENING}(?:
        (?:{_KIND}|{_EACH})(?={_IS_DONE_SO}) | {_OCCASION}
      | (?:in_general|generally),?_{_KIND} | one_{_BARE}(?=_per_)
      | {_FORBIDS_A_KIND}
      | (?:avoid(?:_\w+ing)?|only_use|stick_(?:to|with)|i_(?:do_?n[o']?t_)?like)_{_KIND}
      | (?:try_to_)?stay_away_from_{_KIND}
      | i_do_?n[o']?t_want_(?:to_see_)?(?:any_)?{_KIND}
      | {_NO}{_BARE}_{_KIND}(?=\W*$|,(?!_just)|_(?:please|pl[sz]|outside|anywhere|ever|in_(?!the_)))
      | keep_{_KIND}(?=_(?!open|running|going|coming|as_))
      | (?:put|name|prefix|store)_{_KIND}(?=_(?:in|under|next|like|with|as)_)
      | (?:use|i_want)_{_KIND}(?=,_not|_(?:only|(?:for|on|in)_(?:all|every)))
      | we_(?:write|keep|put|name|store)_(?:our_|all_)?{_KIND} )
"""
CRAFT = r"""
    \b(?: code | logic | functions? | methods? | class(?:es)? | modules? | components? | hooks?
        | helpers? | utils | controllers? | services? | handlers? | models? | interfaces? | types?
        | enums? | variables? | vars | constants? | globals? | state | imports? | exports? | files?
        | folders? | scripts? | packages? | libs | librar(?:y|ies) | deps | dependenc(?:y|ies)
        | tests? | fixtures? | seeds | mocks? | commits? | branch(?:es)? | prs? | releases?
        | changes? | features? | endpoints? | routes? | apis? | quer(?:y|ies) | sql | database | db
        | migrations? | schemas? | ids | timestamps? | dates | money | amounts | strings?
        | secrets? | keys | credentials | config\w* | flags | exceptions? | logs? | logging
        | handling | validation | comments? | docstrings? | docs | hints | names | naming
        | indentation | styles? | styling | css | statements? | returns | loops | callbacks
        | ternar(?:y|ies) | decorators | promises | semicolons | abstractions
        | (?<=\ba_)(?:column|table|task) )\b
"""
RECURRING = r"""
    \b(?: whenever | (?:every|each|any)_?time | periodically | regularly | by_default | in_general
        | (?:after|before)_(?:each|every|any|\w+ing_any) | (?:when|before|after)_(?:you|\w+ing)
        | for_anything | unless_(?:you|u) | when_you'?re_done
        | (?:when|once|if)_an?_(?:test|migration|change|command|task|build|fix)_(?!is_(?!merg))
        | without_(?:asking|my|checking|telling|permission) | unless_i
        | as_(?:much|little)_as_possible | (?:when|where|wherever)_possible )\b
"""
NAMES_A_PRACTICE = rf"""
    \b(?:do_?n[o']?t|never|stop)_(?:use|using|touch|switch|invent|make_(?:things_)?up|suppress
      |silently)\b(?!_(?:anything_else|it|that|this|the|current))
    | {_OPENING}(?!.*\b(?:include|count|filter|list|export)\b){_FORBIDS_A_KIND}
    | \bwe_(?:should|must)_?n[o']?t\b(?!_\w+_(?:it|that|this)\b)
    | \b(?:all|every)_(?:\w+_){{1,2}}{_MUST}\b | \bin_all_places\b
    | \b(?:conventions?|guidelines?|principles?|standards?|best_practices?|keep_in_mind
      |prioriti[sz]e)\b
    | (?<!for_)\b(?:every|all|each)_new_
"""
CONTRAST = r"""
    \buse_.{1,50}\b(?:not|never|instead_of|rather_than)\b
    | ,_not_(?!sure|only|just|work|all|yet|th|an?\b) | \b(?:but_never|rather_than)\b
    | \b(?:not|n'?t)_use_.{1,40}[,;]_(?:just_)?use\b
"""
UNIVERSAL = r"""
    \b(?: every(?:where|thing)? | any(?:where)? | all | ever | always | throughout | forever
        | in_this_(?:repo|project|codebase) )\b
"""
WORK = rf"""
    \b(?: commit\w* | push\w* | branch\w* | merg\w+ | rebas\w+ | pull_requests? | prs? | git
        | tests? | testing | tdd | mock\w* | stub\w* | lint\w* | comments? | docstrings?
        | documentation | docs | changelog | dependenc\w+ | librar\w+ | packages? | migrations?
        | secrets? | env | hard-?cod\w+ | code | coding | naming | type_hints? | types | indent\w*
        | emojis? | answers? | replies | responses | explanations? | questions? | summar\w+ | plans?
        | terminal | commands? | context | production | approv\w+ | confirm\w* | guess\w* | diffs?
        | exceptions | ask_me | logs | logger | console.log | refactor\w* | codebase | verify )\b
    | {TOOLS}
"""
EMPHASIS = r"""
    !! | \b(?:very|really|super)_important\b | ^\W*important\b
    | (?-i:\b(?:NOT|NEVER|ALWAYS|MUST|USE|EVERY|ONLY|DON'?T|SHOULD)\b) | \bat_all\b
"""

ABOUT_THE_APP = r"""
    \b(?: buttons? | pages? | screens? | modals? | dialogs? | click\w* | tap\w* | display\w*
        | visible | shown | render\w* | scroll\w* | hover\w* | menus? | sidebar | dropdown | icons?
        | headers? | footer | spinner | users? | customers? | guests? | the_app | views? | forms?
        | fields? | columns? | redirect\w* | popup | tooltip | cursor_(?!ai|agent) )\b
    | \b(?:it|this|that|they)_(?:should|must|needs?_to|has_to|always|never|keeps?)\b
"""
WHAT_THE_APP_DOES = r"\b(?:show(?!_me)|display|hide|be|open|appear|stay|redirect|see|load|work)s?\b"
PROGRAM_BEHAVIOR = r"""
    \b(?:always|never|stop)_(?:show(?!_me)|display|hide|retry|poll|send|load|fetch|sort|refresh
      |charge|return(?=_\d))(?:ing)?\b
"""
ERRAND = r"""
    ^\W*(?:(?:please|now|then|and|so|just)_)*(?: update | add | run | check | put | create | make
      | open | fix | find | search | commit | push | revert | remove | restore )
    _(?:the|an?|for|it|them)\b
"""
JUST_ONCE = r"""
    (?:[,;]|\band)_(?:just_)?(?:no_need_(?:to|for)|(?:you_)?do_?n[o']?t(?:_(?:need|have)_to|_bother)?)
      _(?:ask|check_(?:with|first)|confirm|wait_for_m|warn|approval|permission)
"""
FOR_THE_MOMENT = r"""
    \b(?: yet | for_now | right_now | this_time | today | tonight | just_this | this_once
        | temporar\w+ | for_the_moment | tomorrow | later
        | (?:in|for)_this_(?:task|pr|change|step|session|chat|one|case|function|file|method|class
          |component|commit) )\b
    | \bthe_(?:plan|to-?do'?s?)\b | \bfeel_free\b | \blet_me_know_if\b | \bfor_example\b
    | (?:n[o']?t|no_need_to)_(?:write|change|make|edit)_(?:any_)?(?:code|changes
      |files)\b(?!_(?:with|before|un|to
      |comm|that|out))
"""
POINTING = r"""
    \b(?:this|these|those|here|there|above|below|anything_else|existing|other)\b(?!_(?:repo|project
      |codebase|app\b|should|must))
    | \b(?:it|that|them)\W*$ | \b(?:just|now|let'?s|yes|itself)\b | \b(?:before|after)_you_\w+_the\b
"""
DESCRIPTION = r"""
    \b(?: (?:docs?|readme|guide|he|she|they|it|error|message|article|linter)_(?:says?|said|told
      |recommends?)
        | according_to | maybe | perhaps | i_wonder | (?<!re_)not_sure | used_to | what_if | suppose
        | (?:every|each)_?time_(?:i|the|it)_ | you_said )\b | ^\W*whenever_(?:the|it)\b
    | (?<!\bi)(?<!\bi've)(?<!\bi_have)(?<!already)(?<!just)_(?:says|said|tells_me|told_me)\b
    | ^\W*the_(?!agent|ai_|assistant|code|changelog|readme|documentation)\w+[^s]_(?:should|must)\b
"""
QUESTION = r"""
    \?\W*$ | ^\W*(?:(?:should|do|does|did|is|are|can|could|would|will)_(?:i|we|you|it|the|there)|why
      |what|how|which)\b
"""
POLITENESS = r"""
    \b(?:can|could|would)_you_(?:please_)?(?=always|never|stop|avoid|.*from_now_on)
    | (?<=from_now_on,_)(?:can|could)_you_ | (?<=from_now_on_)(?:can|could)_you_
"""
QUESTION_TAG = r",_(?:ok|okay|got_it|understood)\??$"

CONDITION = r"\b(?:if|when|once|after|before|unless)\b | ^\W*(?:for|in|on)\b"
NARROWS = r"\b(?:but|only|just_not|if|when(?:ever)?|unless|except|as_long_as)\b | ,_(?:not|in|on)\b"
ANNOUNCES_RULE = rf"""
    {_YOU_DID}[^.]*\b(?:again|twice)\b | \b(?:how_many_times|not_again|again_you)\b
    | \b(?:\d(?:nd|rd|th)|second|third|fourth)_time_(?:you|u)
    | \b(?:you|u)_(?:keep_(?!getting)\w+ing|always_\w+)
    | ^\W*(?:remember_this|new_rule|one_more_time|i_(?:already_)?told_you(?:_\w+)?)\W*$
"""
COMPLAINT = rf"""
    (?:{_OPENING}|\b(?:ugh|wtf|no)_){_YOU_DID} | \bwhy_(?:did|do|are|would)_(?:you|u)\b
    | \b(?:i_(?:never|did_?n[o']?t)|who|nobody)_(?:ask|told)
"""
LEANS_BACK = r"""
    ^\W*(?: (?:and|so|but|please|remember),?_)*
      (?: (?:always|never|do_?n[o']?t(?:_ever)?|stop)_\w+_(?:it|that|this|them|those|these|so)\b
        (?!_[a-z]{6})
        | (?:those|these|they|that|it)\b )
    | \b(?:do|doing)_(?:it|that|this)\b
"""

WITHDRAWAL = r"""
    (?<!not_)(?<!n't_)(?<!never_)
    \b(?:ignore|forget|drop|scrap|scratch|disregard|cancel|lift|never_?mind)_(?:about_)?
      (?:(?:that|the|my|this)_(?:\S+_){0,4}?(?<!lint_)(?:rule|instruction|preference)\b
        |what_i_(?:said|told_you))
    | \b(?:we|you|i)_no_longer_(?:need|have|use|want|require|prefer)\b
    | \bno_longer_(?:applies|holds)\b | \b(?:no_need|do_?n[o']?t_(?:need|have))_to_.*\bany_?more\b
    | \bwe_do_?n[o']?t_.*\bany_?more\b | \bfrom_now_on,?_you_(?:can|may)\b
    | \b(?:you_(?:can|may)|feel_free_to|it'?s_(?:ok|okay|fine)_to)_(?:stop_\w+ing|now_|.*\b(?:again
      |now|from_now_on)\W*$
      |.*\bfrom_now_on(?=,(?!.*\b(?:but|only|not|if|when|unless|except|as_long)\b)))
    | (?<!\bit)(?<!this)(?<!that)_(?:is|are)_(?:allowed|permitted)_(?:now|again)\b
    | ^\W*(?:actually|i(?:'?ve)?_changed_my_mind),?_(?:\S+_){1,2}(?:is|are)_(?:fine|ok|okay)\b
    | \b(?:is|are)_(?:fine|ok|okay)(?:_now)?,?_(?:to_use|after_all|i_changed_my_mind)\b
    | \bi_take_back\b
"""
CHANGE = r"""
    \bwe(?:'?ve|_have|'?re|_are)?_(?:switch\w+|mov\w+|migrat\w+)_(?:from_\S+_)?(?:over_)?to\b
    | \b(?:switch|move|migrate)_(?:from_\S+_to|to_\S+_instead_of)\b
    | \bwe_(?:now_use|use_\S+_now|replaced_\S+_with)\b
"""
ONLY_HERE = r"\b(?:here|this_(?:repo|project|codebase))\b"
