"""The wording of rules in Spanish and Japanese, and the commonest in German, French and Russian.

Each pattern adds alternatives to the one of the same name in `wording` or `endings`. Spanish is
often typed without accents, so both spellings match.
"""

_OPENING = r"(?:^\W*|[,;:(]\s*|\b(?:y|pero|favor|porfa|que|adem[aá]s|tambi[eé]n)_)"
_ORDER = r"""
    (?: us[ae] | utiliza | resp[oó]nde | cont[eé]sta | h[aá]bla | escr[ií]be | haz | ejecuta | corre
      | pon | agrega | a[ñn]ade | actualiza | revisa | verifica | comprueba | preg[uú]nta
      | expl[ií]ca
      | av[ií]sa | documenta | comenta | mant[eé]n | sigue | crea | incluye | lee | consulta | dame
      | dime | aseg[uú]rate | recuerda | trabaja | prueba | respeta | evita | p[ií]de | procura
      | trata_de | intenta ) (?:me|lo|la|los|las)?\b
"""
"""A Spanish imperative."""
_FORBIDS = r"""
    (?:(?:me|lo|la|los|las|le|te)_)?
    (?: us | utilic | toqu | modifiqu | agregu | cre | borr | elimin | cambi | ejecut | invent
      | gener
      | instal | edit | dej | olvid | expliqu | coment | dupliqu | mezcl | hardcode | commite
      | pushe
      | reinici | preocup(?!es) )es\b
    | (?:(?:me|lo|la|los|las|le)_)?
      (?:hag | pong | añad | escrib | sub | corr | asum | incluy | repit | respond | muev
        | romp)as\b
"""
"""What follows "no" in a Spanish prohibition."""
_REQUEST = r"""
    (?: ください | 下さい | こと | ように | ましょう | ほしい(?:です)? | 欲しい(?:です)?
      | お願い(?:します)?
      | [してっんいえけめせれみべ][てで] | [うくすつぬむる]な | しろ | なさい ) [ねよ]?[。！!\s]*$
"""
"""The end of a Japanese request."""

EVERYWHERE = r"""
    | (?:en|para)_(?:todos_mis_(?:proyectos|repos\w*)|cualquier_proyecto_m[ií]o)
    | in_all(?:en)?_meinen_projekten | dans_tous_mes_projets | во_всех_моих_проектах
    | (?:すべて|全て)のプロジェクトで | 全プロジェクト(?:で|共通) | どのプロジェクトでも
"""
LASTING = rf"""
    | \b(?: a_partir_de_(?:ahora|hoy) | (?:de_(?:ahora|aqu[ií])_)en_adelante | desde_ahora
        | en_lo_sucesivo | (?:para_)?la_pr[oó]xima(?:_vez)?,?_(?=no_|{_ORDER})
        | como_(?:regla|norma)
        | nunca_m[aá]s | bajo_ning[uú]n[a]?_(?:concepto|circunstancia)
        | ab_(?:jetzt|sofort) | in_zukunft | künftig | merk_dir | désormais | dorénavant
        | à_partir_de_maintenant | à_l'?avenir | впредь | отныне | запомни | с_этого_момента )\b
    | ^\W*(?:y_|por_favor,?_)?(?:recuerda|record[aá]|acu[eé]rdate|ten_(?:siempre_)?(?:en_cuenta
      |presente)
      (?=_siempre)|(?:nueva_)?regla)(?:\s*[:,]|_(?:de_)?que\b|_siempre\b)
    | 今後(?!の|.*予定) | これからは | 次回?からは? | 以降は | 以後は | 覚えて(?:おいて|ください)
    | 原則(?:として)?[、は]?
      .*{_REQUEST} | ルール(?:です|として|[:：]) | 厳禁
"""
ALWAYS = rf"""
    | {_OPENING}(?: siempre_{_ORDER} | (?:nunca|jam[aá]s)_(?:{_FORBIDS}|\w+[aei]r\b)
      | {_ORDER}_siempre\b
        | no_(?:{_FORBIDS})_(?:nunca|jam[aá]s)\b | siempre_(?!que)\w+[aei]r\b )
    | \b(?:quiero|necesito)_que_(?:siempre|nunca)_(?:me_)?\w+[ae]s\b
    | \bsiempre_(?:debes|tienes_que|hay_que|usamos)\b | \bnunca_(?:debes|usamos)\b
    | \b(?:debes|tienes_que|hay_que)_(?:\w+_)?siempre\b | {_OPENING}{_ORDER}.*_siempre\W*$
    | \b(?:cada_vez|siempre)_que_(?:termines|acabes|{_FORBIDS}).*_{_ORDER}
    | \b(?:acu[eé]rdate_de|recuerda)_\w+r_siempre\b | \bantes_de_\w+r_cualquier_.*_{_ORDER}
    | \b(?:antes|despu[eé]s)_de_(?:cada|cualquier)_.*_{_ORDER}
    | {_OPENING}{_ORDER}.*_(?:(?:antes|despu[eé]s)_de_(?:cada|cualquier)
      |cada_vez_que_(?:{_FORBIDS}))\b
    | \bsin_(?:(?:antes_)?(?:pregunt|consult|avis)ar(?:me)?(?!_al?_)|mi_(?:permiso|autorizaci[oó]n
      |aprobaci[oó]n)
      |que_(?:yo_)?te_lo_(?:pida|diga))\b | \ba_menos_que_(?:yo_)?te_lo_(?:pida|diga)
    | (?:必ず|かならず|常に|いつも|毎回|絶対に?|決して|たびに).*{_REQUEST}
    | (?:勝手に|無断で|(?:許可|確認|指示)(?:なく|なしに?|せずに?)).*(?:ないで|ないこと|ないよう|禁止
      |やめて|るな)
    | (?:は|を)禁止(?:です|します|とします)?[。！!]*$
    | \b(?:verwende|benutze|nutze|schreibe?|antworte|mache?|führe|committe|bitte
      |wir_(?:benutzen|verwenden|nutzen))_(?:\w+_)?(?:immer|nie|niemals|stets)\b
    | ^\W*(?:immer|niemals|nie)_(?!wenn|noch|wieder).*en\W*$
    | (?:^\W*|,_)(?:\w+_toujours\b(?<!est_toujours)(?!_pas)|n(?:e_|'?)\w+_jamais\b|toujours_\w+er\b)
    | \b(?:всегда|никогда_не)_\w+(?:[йи]|[йи]те|ь)\b
"""
REBUKE = rf"""
    | \bte_(?:lo_)?(?:dije|he_dicho|ped[ií]|he_pedido|repito)_(?:\w+_veces_)?que_
      (?:no_(?:{_FORBIDS})|siempre|nunca|{_FORBIDS})
    | \bcu[aá]ntas_veces_(?:te|tengo)\b | {_OPENING}(?:deja|para)_de_\w+[aei]r(?:me)?\b
    | \bno_vuelvas_a\b
    | \bno_sigas_\w+ndo\b | \bhör_auf\b | \barrête_de\b | \bje_t'?ai_(?:déjà_)?dit\b
    | \bя_(?:же|уже)_(?:говорил|просил) | \b(?:перестань|хватит|больше_не_\w+[йи])\b
    | 二度と | (?:何[度回]も|前にも?|さっきも)(?:言|伝え) | 何[度回]言
    | と言(?:った(?:はず|よね|でしょ)|いましたよね)
    | のは?やめて | いちいち.*(?:ないで|なくて)
"""
PREFERENCE = rf"""
    | \b(?:prefiero|preferimos)\b(?!_(?:el|la|es[eao]|est[eao])\b)
    | \bno_me_gusta_que_(?:{_FORBIDS})
    | \b(?:aqu[ií]|ac[aá]|en_este_(?:proyecto|repo\w*)),?_(?:no_|solo_|siempre_)?
      (?:usamos|utilizamos|seguimos|trabajamos|se_usa)\b
    | \b(?:no|solo)_usamos\b | \busamos_.{{1,40}}\b(?:no|en_(?:vez|lugar)_de)_\S+\W*$
    | \b(?:resp[oó]nd|cont[eé]st|h[aá]bl|escr[ií]beme|expl[ií]came)(?:[ae](?:me|s)?)?_(?:\w+_)?
      en_(?:espa[ñn]ol|castellano|ingl[eé]s)
    | \bsiempre_en_(?:espa[ñn]ol|ingl[eé]s) | \bno_me_des_(?:explicaciones|res[uú]menes)
    | ^\W*en_espa[ñn]ol,?_por_favor
    | \b(?:comentarios|commits|documentaci[oó]n|respuestas)_(?:\w+_){{0,3}}en_(?:espa[ñn]ol
      |ingl[eé]s)
    | (?:日本語|英語)で(?:答え|回答|返[答事信]|応答|話|会話|やり取り|お願い)
    | (?:コメント|メッセージ|回答|返[答事]|説明|ドキュメント|やり取り)は.{{0,6}}(?:日本語|英語)
    | (?:この|本|うちの)(?:プロジェクト|リポジトリ|チーム)では.*(?:使|採用|統一|従)
    | [でに]統一(?:して|します|する) | (?:方|ほう)が(?:好き|好み) | を好み
    | \b(?:ich_bevorzuge|je_préfère|предпочитаю)\b | \bantworte_auf_deutsch | \bréponds_en_français
    | \bотвечай_(?:на_русском|по-русски)
"""
RECURRING = r"""
    | \b(?: cada_vez_que | siempre_que | por_defecto | (?:antes|despu[eé]s)_de_(?:hacer|\w+ar)
        | cuando_(?:hagas|termines|escribas|crees|modifiques) | jedes_mal | chaque_fois
        | каждый_раз )\b
    | 基本的に | なるべく | できるだけ | 極力 | [る]前に | たら[、必] | 場合は | 際は | ときは
    | 時は | まで
"""
PROHIBITION = rf"""
    | \bno_(?:{_FORBIDS}) | \bno_quiero_(?:que_(?:{_FORBIDS})|m[aá]s_)
    | {_OPENING}(?:evita|nada_de)_
    | \bno_debes\b | \bprohibido\b | \bне_(?:используй|трогай|делай)
    | (?:ないで(?:ください|下さい|ほしい|ね)?|ないこと|ないように(?:して(?:ください)?)?
      |避けて(?:ください)?
      |不要です|ては(?:いけ|だめ|ダメ).{{0,4}})[。！!]*$
"""
OBLIGATION = r"""
    | \b(?:debes|deben?|tienes_que|tienen?_que|hay_que|aseg[uú]rate|no_olvides|obligatorio)\b
    | ようにして | (?:る|う|く|す)こと[。]?$ | 必須 | 忘れずに
"""
MANNER = rf"""
    | {_OPENING}(?:usa|utiliza|mant[eé]n|sigue|preg[uú]ntame|respeta|s[eé]_(?:breve|conciso))\b
    | \b(?:verwende|utilise|используй)\b | を使(?:って|う|い|用) | に従 | 簡潔
"""
IMPERATIVE = rf"| {_OPENING}{_ORDER} | {_REQUEST}"
NAMES_A_PRACTICE = r"""
    | \bno_(?:uses|utilices|inventes|asumas|hardcodees)\b(?!_(?:es[eao]|est[eao])\b)
    | \b(?:convenci[oó]n|convenciones|buenas_pr[aá]cticas|est[aá]ndar(?:es)?)\b
    | \btod[oa]s?_(?:\w+_){1,3}deben?\b | 使わないで | 使用しないで | 規約 | 命名規則 | 方針
"""
CONTRAST = (
    r"| \b(?:usa|utiliza)_.{1,50}\b(?:no|nunca|en_(?:vez|lugar)_de)\b | (?:では|じゃ)なく.{1,30}使"
)
UNIVERSAL = r"| \b(?:tod[oa]s|siempre|nunca|cualquier|ning[uú]n)\b | すべて | 全て"
WORK = r"""
    | \b(?: ramas? | pruebas? | comentarios? | documentaci[oó]n | dependencias? | librer[ií]as?
        | migraci\w+ | c[oó]digo | tipos | respuestas? | explicaci\w+ | res[uú]men\w* | comandos?
        | producci[oó]n )\b
    | コミット | プッシュ | ブランチ | テスト | コメント | ドキュメント | ライブラリ | コード
    | コマンド
    | インデント | 絵文字 | パッケージ | 変数名 | 型 | 本番
"""
ABOUT_THE_APP = r"""
    | \b(?:bot[oó]n|botones|pantallas?|p[aá]ginas?|usuarios?|clientes?|formularios?|men[uú]|clic
      |campos?
      |ventanas?|tablas?)\b
    | ボタン | 表示 | 画面 | ページ | ユーザー | クリック | メニュー | アイコン | ダイアログ
"""
WHAT_THE_APP_DOES = r"""
    | \b(?:mostr\w+|muestr\w+|aparec\w+|aparezca|visible|redirig\w+|pued[ae]n?|ver)\b | 表示 | 遷移
    | できるよう
"""
FOR_THE_MOMENT = r"""
    | \b(?:por_ahora|de_momento|por_el_momento|todav[ií]a|a[uú]n|esta_vez|(?<!de_)hoy|por_ejemplo)\b
    | 今回 | 今は | まだ | 一旦 | いったん | とりあえず | 今日は
"""
POINTING = r"""
    | \b(?:est[eao]s?|es[eao]s?|ahora|nada)\b(?!_(?:proyecto|repo))
    | [こそ](?:の(?!プロ|リポ)|れ(?!から)|こ)
"""
DESCRIPTION = r"""
    | \b(?:dice|dijo|seg[uú]n|quiz[aá]s?|tal_vez)\b | と書(?:いてあ|かれ) | と言われ | かもしれ
    | によると | (?:毎回|いつも).*(?:エラー|失敗|落ち|止ま|ので)
"""
QUESTION = r"| (?:です|ます|でしょう|ません|の)か[。]?$ | かな[。]?$"

WITHDRAWAL = r"""
    | \bya_no_(?:hace_falta|es_necesario|necesit\w+|tienes_que|hay_que|usamos|aplica)\b
    | \b(?:ya|ahora_s[ií])_puedes\b(?=_(?:usar|volver)) | \bpuedes_volver_a\b
    | \b(?:olvida|olv[ií]date_de|ignora)_(?:(?:la|esa|mi)_(?:regla|norma|instrucci[oó]n)
      |lo_que_(?:te_)?dije)
    | (?:もう|今後は?|これからは).*(?:なくて(?:も)?(?:いい|良い|よい|大丈夫)|必要は?(?:ない
      |ありません)|ても(?:いい|良い|OK))
    | (?:ルール|指示)は.{0,4}(?:忘れて|無視して|取り消|撤回|廃止)
"""
CHANGE = r"""
    | \b(?:ahora_usamos|(?:cambiamos|migramos|nos_pasamos|hemos_(?:cambiado|migrado))_a)\b
    | に(?:移行|切り替え|乗り換え)し?ました
"""
