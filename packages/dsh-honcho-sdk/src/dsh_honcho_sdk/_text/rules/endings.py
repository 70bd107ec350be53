"""The wording that ends a rule. The patterns are read by `cues.compiled`."""

from dsh_honcho_sdk._text.rules import other_languages as other

WITHDRAWAL = rf"""
    (?<!not_)(?<!n't_)(?<!never_)
    \b(?:ignore|forget|drop|scrap|scratch|disregard|cancel|lift|never_?mind)_(?:about_)?
      (?:(?:that|the|my|this)_(?:\S+_){{0,4}}?(?<!lint_)(?:rule|instruction|preference)\b|what_i_
        (?:said|told_you))
    | \b(?:we|you|i)_no_longer_(?:need|have|use|want|require|prefer)\b
    | \bno_longer_(?:applies|holds)\b | \b(?:no_need|do_?n[o']?t_(?:need|have))_to_.*\bany_?more\b
    | \bwe_do_?n[o']?t_.*\bany_?more\b
    | \b(?:you_(?:can|may)|feel_free_to|it'?s_(?:ok|okay|fine)_to)_(?:stop_\w+ing|now_|.*\b(?:again
      |now|from_now_on)\W*$) | 不再需要 | 不(?:用|需要|必)再 | 以后不(?:用|需要|必)[^，,]*了
    | (?:以后|现在)可以[^，,]*了
    | (?:取消|忽略|忘[掉了记]|不用管|作废)[^，,]{{0,20}}(?:规则|规矩|要求|约定)
    | (?:规则|规矩|要求|约定)[^，,]{{0,6}}(?:取消|作废|不算)
    | \bfrom_now_on,?_you_(?:can|may)\b
    | (?<!\bit)(?<!this)(?<!that)_(?:is|are)_(?:allowed|permitted)_(?:now|again)\b
    | ^\W*actually,?_\S+_(?:is|are)_(?:fine|ok|okay)\b
    {other.WITHDRAWAL}
"""
CHANGE = rf"""
    \bwe(?:'?ve|_have|'?re|_are)?_(?:switch\w+|mov\w+|migrat\w+)_(?:from_\S+_)?(?:over_)?to\b
    | \b(?:switch|move|migrate)_(?:from_\S+_to|to_\S+_instead_of)\b
    | \bwe_(?:now_use|use_\S+_now)\b | (?:我们|项目|已经)[^，,]{{0,6}}(?:改用|换成|改成用)
    {other.CHANGE}
"""
ONLY_HERE = r"""
    \b(?:here|this_(?:repo|project|codebase)|aqu[ií]|este_proyecto)\b | 这个项目 | 本项目
    | このプロジェクト
"""
"""A withdrawal with these words leaves a personal rule standing in other projects."""
