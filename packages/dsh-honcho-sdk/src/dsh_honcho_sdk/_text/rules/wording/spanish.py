"""The wording of rules in Spanish, with or without accents. `Cue` explains each name."""

from dsh_honcho_sdk._text.rules.wording.chores import CHORES, TOOLS

SIGNS = r"""
    [áéíóúñ¿] | \bno_(?:(?:me|lo)_)?\w+[ae]s\b
    | \b(?: el | l[ao]s? | del? | que | en | una? | para | por | con | sin | y | ya | te | se | mis?
        | siempre | nunca | jamas | ahora | usa | usamos | utiliza | evita | prefiero | preferimos
        | recuerda | regla | \w+amos )\b
"""

_OPENING = r"(?:^\W*|[,;:(]\s*|\b(?:y|pero|favor|porfa|que|adem[aá]s|tambi[eé]n)_)"
_ORDER = r"""
    (?: us[aáe] | utiliza | resp[oó]nde | cont[eé]sta | h[aá]bla | escr[ií]be | haz | ejecuta
      | pon | agrega | a[ñn]ade | actualiza | revisa | verifica | comprueba | preg[uú]nta
      | expl[ií]ca | av[ií]sa | documenta | comenta | mant[eé]n | sigue | crea | incluye | lee
      | consulta | dame | dime | aseg[uú]rate | recuerda | trabaja | prueba | respeta | evita
      | p[ií]de | prob[aá] | limpia | pon[eé] | hac[eé] | corr[eé] | escrib[ií]
      | procura | trata_de | intenta ) (?:me|l[oa]s?)?\b
"""
_FORBIDS = r"""
    (?:(?:me|l[oa]s?|le|te)_)?
    (?!(?:tien|pued|sab|deb|quier|entiend|hac|ant|cre(?=es_que))es\b)
    (?: \w{2,}es
      | (?:hag|pong|dig|añad|escrib|sub|corr|asum|incluy|repit|respond|muev|romp|met|pid)as )\b
"""
"""The subjunctive of a prohibition. Most verbs end in -ar, and take -es."""
_WHEN_YOU = r"(?:termin|acab|modifiqu|agregu|cre|cambi|toqu)es\b | (?:hag|escrib|añad)as\b"
"""A second-person verb for the agent's work, as it follows "whenever you"."""
_ONE_CLAUSE = r"(?:(?!(?:est[eao]s?|es[eao]s?|que)\b)[^\s,;]+_)"
"""A word that neither points at the task at hand nor opens another clause."""
_CHORE = rf"""
    (?: servidor | server | pruebas | comentarios | documentaci[oó]n | res[uú]men | expliques
      | explicaciones | confirmaci[oó]n_(?:para|en|por)_cada
      | migraciones | dependencias | despliegue | compiles | inventes | asumas | hardcodees
      | dupli(?:car|ques) | {CHORES} | {TOOLS} )
"""
"""Things that an agent does or produces unasked on any task."""

EVERYWHERE = r"(?:en|para)_(?:todos_mis_(?:proyectos|repos\w*)|cualquier_proyecto_m[ií]o)"
LASTING = r"""
    \b(?: a_partir_de_(?:ahora|hoy) | de_(?:ahora|aqu[ií])_en_adelante | desde_ahora | nunca_m[aá]s
        | en_lo_sucesivo | la_pr[oó]xima(?:_vez)?,?_(?=no_|\w+(?:[ae]|me)_) | como_(?:regla|norma)
        | bajo_ning[uú]na?_(?:concepto|circunstancia) )\b
    | ^\W*(?:y_|por_favor,?_)?(?:recuerda|record[aá]|acu[eé]rdate|acordate|(?:nueva_)?regla
      |ten_(?:siempre_)?(?:en_cuenta|presente)(?=_siempre))(?:\s*[:,]|_(?:de_)?que\b|_siempre\b)
"""
ALWAYS = rf"""
    {_OPENING}(?: siempre_(?:{_ORDER}|(?!que)\w+[aei]r\b) | {_ORDER}(?:_siempre\b|.*_siempre\W*$)
      | (?:nunca|jam[aá]s)_(?:{_FORBIDS}|\w+[aei]r\b) | no_\w+[ae]s_(?:nunca|jam[aá]s)\b )
    | \b(?:quiero|necesito)_que_(?:siempre|nunca)_(?:me_)?\w+[ae]s\b
    | \bsiempre_(?:debes|tienes_que|hay_que|usamos)\b | \bnunca_(?:debes|usamos)\b
    | \b(?:debes|tienes_que|hay_que)_(?:\w+_)?siempre\b
    | \b(?:acu[eé]rdate_de|recuerda)_\w+r_siempre\b
"""
REBUKE = rf"""
    \bte_(?:lo_)?(?:dije|he_dicho|ped[ií]|he_pedido|repito)_(?:\w+_veces_)?que_
      (?:siempre|nunca|(?:no_)?{_FORBIDS})
    | \bcu[aá]ntas_veces_(?:te|tengo)\b | {_OPENING}(?:deja|para)_de_\w+[aei]r(?:me)?\b
    | \bno_vuelvas_a\b | \b(?:no_sigas|por_?qu[eé]_sigues)_\w+ndo\b
"""
PREFERENCE = rf"""
    \b(?:prefiero|preferimos)\b(?!_(?:que_)?(?:el|la|es[eao]|est[eao])\b)
    | \bno_me_gusta_que_\w+[ae]s\b
    | \ben_cuenta_que_(?:no_|solo_)?usamos\b
    | \b(?:aqu[ií]|ac[aá]|en_este_(?:proyecto|repo\w*)),?_(?:no_|solo_|siempre_)?
      (?:usamos|utilizamos|seguimos|trabajamos|se_usa)\b
    | \b(?:no|solo)_usamos\b | \busamos_(?:{TOOLS}|.{{1,40}}\b(?:no|en_(?:vez|lugar)_de)_\S+\W*$)
"""
COOPERATION = r"""
    \bl[oa]s?_(?:hago|corro|ejecuto|levanto|pruebo|inicio)_yo\b | \byo_me_encargo\b
    | \byo_l[oa]s?_(?:hago|corro|ejecuto|levanto|pruebo|inicio)\b
    | \bsin_(?:(?:antes_)?(?:pregunt|consult|avis)ar(?:me)?(?!_al?_)|mi_(?:permiso|autorizaci[oó]n
      |aprobaci[oó]n)|que_(?:yo_)?te_lo_(?:pida|diga))\b | \ba_menos_que_(?:yo_)?te_lo_(?:pida|diga)
    | \b(?:resp[oó]nd|cont[eé]st|h[aá]bl|escr[ií]beme|expl[ií]came)(?:[ae](?:me|s)?)?_(?:\w+_)?
      en_(?:espa[ñn]ol|castellano|ingl[eé]s)
    | \b(?:siempre|comentarios|commits|documentaci[oó]n|respuestas)_(?:\w+_){0,3}en_(?:espa[ñn]ol
      |ingl[eé]s)
    | \bno_\w+[ae]s_.*\bque_no_te_(?:ped[ií]|he_pedido)
    | \b(?:estoy_en|uso|trabajo_en)_(?:windows|mac|linux)\w*\b.*\bcomandos\b
    | ^\W*en_espa[ñn]ol,?_por_favor | \bs[eé]_(?:breve|conciso)\b
"""

PROHIBITION = rf"""
    \bno_(?:quiero_que_|hace_falta_que_)?{_FORBIDS} | \bno_(?:quiero|me_des|debes)\b
    | {_OPENING}(?:evita|nada_de)_ | \bprohibido\b
"""
OBLIGATION = r"""
    \b(?: debes | deben? | ten[eé]s_que | tienes_que | tienen?_que | hay_que | aseg[uú]rate
        | obligatorio | ac(?:u[eé]r|or)date_de | quiero_que_\w+[ae]s )\b
"""
MANNER = rf"""
    {_OPENING}(?:us[aá]|utiliz[aá]|mant[eé]n[eé]?|sigue|segu[ií]|preg[uú]ntame|respet[aá])\b
    | \bp(?:ue|o)d[eé]s_usar\b
"""
IMPERATIVE = rf"(?<!\bse_)(?<!\bno_)(?<!\bme_)\b{_ORDER}"

HABIT = rf"""
    \b(?:no(?=_(?:quiero(?!_ver)|hace_falta|hay_que|me_des|{_FORBIDS}))|nunca|evita|nada_de)
      _(?:[^\s,;]+_){{0,5}}?{_CHORE}
    | \b(?:cada_vez_que|siempre_que|cuando)_(?:{_WHEN_YOU})
    | \bp(?:ue|o)d[eé]s_usar_(?:el_)?{TOOLS} | \bpor_cada_(?:feature|cambio|tarea)
    | \b(?:sigue|segu[ií]|respet[aá])_l[oa]s_(?:patrones|convenciones)
    | \b(?:(?:antes|despu[eé]s)_de|con)_(?:\w+r_)?(?:cada|cualquier|algo)\b
"""
GENERIC = rf"""
    {_OPENING}(?:
        (?:(?:tod[oa]s?_)?(?:l[oa]s?|el)|cada|ning[uú]na?|tod[oa])_{_ONE_CLAUSE}{{1,5}}?
        (?= (?:siempre|nunca|solo)_(?:en|con|van?|se)\b | van?_(?:en|dentro|con|siempre)\b
          | (?:no_)?(?:deb(?:e|er[ií]a)n?|tienen?_que)_
            (?!pasar\b(?!_(?:por|de)\b)|funcionar|mostr|aparec|devolv|filtr|(?!escrib|hac)\w+rse\b)
          | se_(?:hace|escribe|nombra|guarda|define|maneja|pone)n?_(?:en|con|siempre|solo)\b )
      | (?:no_{_FORBIDS}|nada_de|evita)_(?!(?:el|l[oa]s?|es[eao]s?|est[eao]s?|mis?|un\w*)\b)\w+ )
"""
CRAFT = r"""
    ^\W*(?:(?:y|pero|que|no_\w+|nada_de|evita|tod[oa]s?|l[oa]s|cada|ning[uú]na?|nuev[oa]s?)_)+
    (?: funci(?:[oó]n|ones) | m[eé]todos?(?!_de_pago) | clases | m[oó]dulos? | componentes? | hooks?
      | servicios? | controlador(?:es)? | modelos? | interfaces | variables | constantes | imports
      | nombres_de_(?:l[oa]s_)?(?:var|func|archiv|ram|tabl|clas)\w+ | archivos? | carpetas
      | scripts? | librer[ií]as | dependencias | tests? | pruebas | commits? | ramas? | endpoints?
      | rutas | consultas | quer(?:y|ies) | sql | migraci\w+ | credenciales | secretos | claves
      | logs | excepciones | comentarios | estilos | validaciones | fechas | montos )\b
    | ^\W*(?:\w+_)?(?:todo_el_c[oó]digo|la_(?:l[oó]gica|documentaci[oó]n|configuraci[oó]n))\b
"""
"""Spanish uses the article for generic nouns too, so only a plural or a mass noun counts."""
RECURRING = rf"""
    \b(?: cada_vez_que | siempre_que | por_defecto
        | (?:antes|despu[eé]s)_de_(?:cada|\w+[aei]r(?:me)?)
        | cuando_(?:{_WHEN_YOU}) )\b
"""
NAMES_A_PRACTICE = r"""
    \bno_(?:uses|utilices)\b(?!_(?:el|l[oa]s?|es[eao]|est[eao])\b)
    | \b(?:convenci[oó]n|convenciones|buenas_pr[aá]cticas|est[aá]ndar(?:es)?)\b
"""
CONTRAST = r"\b(?:usa|utiliza)_.{1,50}\b(?:no|nunca|en_(?:vez|lugar)_de)\b"
UNIVERSAL = r"\b(?:tod[oa]s|siempre|nunca|cualquier|ning[uú]n)\b"
WORK = r"""
    \b(?: ramas? | pruebas? | comentarios? | documentaci[oó]n | dependencias? | librer[ií]as?
        | migraci\w+ | c[oó]digo(?!_del?\b) | tipos | respuestas? | explicaci\w+ | res[uú]men\w*
        | comandos? | producci[oó]n | (?:decir|preguntar|avisar)me | pru[eé]balo | prob[aá]lo )\b
"""

ABOUT_THE_APP = r"""
    \b(?: bot[oó]n | botones | pantallas? | p[aá]ginas? | usuarios? | clientes? | formularios?
        | men[uú] | clic | campos? | ventanas? | tablas? )\b
"""
WHAT_THE_APP_DOES = r"\b(?:mostr\w+|muestr\w+|apare[cz]\w+|visible|redirig\w+|pued[ae]n?|ver)\b"
ERRAND = r"""
    ^\W*(?:revis|actualiz|agreg|cre|ejecut|arregl|verific|busc|corr)[aáeé]_(?:el|l[oa]s?|una?)\b
"""
FOR_THE_MOMENT = r"""
    \b(?:por_ahora|de_momento|por_el_momento|todav[ií]a|a[uú]n|esta_vez|(?<!de_)hoy|por_ejemplo)\b
"""
POINTING = r"\b(?:est[eao]s?|es[eao]s?|ahora|nada(?!_de))\b(?!_(?:proyecto|repo))"
DESCRIPTION = r"\b(?:dice|dijo|seg[uú]n|quiz[aá]s?|tal_vez)\b"
QUESTION = r"^\W*¿"
CONDITION = r"\b(?:si|cuando|antes|despu[eé]s)\b"
ANNOUNCES_RULE = r"""
    \b(?:otra_vez|de_nuevo)_(?:\w+_)?\w+[ai]ste\b | [ai]ste_.*\b(?:otra_vez|de_nuevo)\b
    | \b(?:volviste|has_vuelto)_a\b
"""
COMPLAINT = r"""
    \b(?!(?:ex|cons|pers|ins)iste)\w{3,}[ai]ste\b | \bhas_\w+[ai]do\b
    | \botra_vez_(?:lo_mismo|con)\b
"""

WITHDRAWAL = r"""
    \bya_no_(?:hace_falta|es_necesario|necesit\w+|tienes_que|hay_que|usamos|aplica)\b
    | \b(?:ya|ahora_s[ií])_puedes\b(?=_(?:usar|volver)) | \bpuedes_volver_a\b
    | \b(?:olvida|olv[ií]date_de|ignora)_(?:(?:la|esa|mi)_(?:regla|norma|instrucci[oó]n)
      |lo_que_(?:te_)?dije)
"""
CHANGE = r"\b(?:ahora_usamos|(?:cambiamos|migramos|nos_pasamos|hemos_(?:cambiado|migrado))_a)\b"
ONLY_HERE = r"\b(?:aqu[ií]|este_proyecto)\b"
