"""The commonest wording of rules in German, French and Russian. `Cue` explains each name."""

SIGNS = r"\w"
"""These patterns are short enough to try on any sentence."""

EVERYWHERE = r"in_all(?:en)?_meinen_projekten | dans_tous_mes_projets | во_всех_моих_проектах"
LASTING = r"""
    \b(?: ab_(?:jetzt|sofort) | in_zukunft | künftig | merk_dir | désormais | dorénavant
        | à_partir_de_maintenant | à_l'?avenir | впредь | отныне | запомни | с_этого_момента )\b
"""
ALWAYS = r"""
    \b(?:verwende|benutze|nutze|schreibe?|antworte|mache?|führe|committe|bitte
      |wir_(?:benutzen|verwenden|nutzen))_(?:\w+_)?(?:immer|nie|niemals|stets)\b
    | ^\W*(?:immer|niemals|nie)_(?!wenn|noch|wieder).*en\W*$
    | (?:^\W*|,_)(?:\w+_toujours\b(?<!est_toujours)(?!_pas)|n(?:e_|'?)\w+_jamais\b|toujours_\w+er\b)
    | \b(?:всегда|никогда_не)_\w+(?:[йи]|[йи]те|ь)\b
"""
REBUKE = r"""
    \b(?: hör_auf | arrête_de | je_t'?ai_(?:déjà_)?dit | перестань | хватит | больше_не_\w+[йи] )\b
    | \bя_(?:же|уже)_(?:говорил|просил)
"""
PREFERENCE = r"\b(?:ich_bevorzuge|je_préfère|предпочитаю)\b"
COOPERATION = r"\b(?:antworte_auf_deutsch|réponds_en_français|отвечай_(?:на_русском|по-русски))"
PROHIBITION = r"\bне_(?:используй|трогай|делай)"
MANNER = r"\b(?:verwende|utilise|используй)\b"
RECURRING = r"\b(?:jedes_mal|chaque_fois|каждый_раз)\b"
QUESTION = r"\?\W*$"
