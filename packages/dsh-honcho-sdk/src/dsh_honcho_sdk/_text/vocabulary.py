"""The word lists that the tokenizer and the ranker use."""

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
    "为什么|什么|怎么样?|如何|请问|麻烦[你您]|帮我|告诉我|但是|因为|所以|如果|然后|已经|或者|以及"
    "|而且|还是|是否|能否|能不能|有没有|关于|哪[个里些]?|[我你他她它咱]们?"
    "|[这那][个些里]?|一下|可以|[的了吗呢吧啊呀是请您]"
)
JAPANESE_STOP_WORDS = (
    "^(?:はい|うん|ええ|いいえ|なるほど)$|^続けて"
    "|ありがとう|ございま(?:す|した)|よろしく|お(?:願|ねが)い(?:いた)?|お疲れ(?:様|さま)|すみません"
    "|(?:了解|承知)(?:です|しました)|[わ分]かりました|こんにちは|こんばんは|おはよう|教えて"
    "|(?:して)?(?:ください|下さい)|について|という|ところ|[こそあど]れ|[こそど]の|どう(?:やって|して)?"
    "|なぜ|でしょう|でした|です|(?:し|され|でき|あり|なり)?(?:てい)?ま(?:した|しょう|す)"
    "|(?:し|され)て(?:いる|いた)?|する|した(?:い)?|される|ため|こと|を"
    # A particle that has no other hiragana next to it cannot be part of a word.
    "|(?<![ぁ-ん])(?:から|まで|より|[はがにでとのもへやかねよ]){1,2}(?![ぁ-ん])"
)
KOREAN_STOP_WORDS = (
    "^(?:감사(?:합니다|해요|드립니다)|고맙습니다|고마워요?|안녕(?:하세요|하십니까)?|수고하.*|죄송.*"
    "|네|응|아니요|좋아요|좋습니다|계속(?:해.*)?"
    "|부탁.*|알겠.*|알려.*|그리고|그러나|하지만|그래서|그런데|대해서?|대한|위해|어떻게|무엇.?|어떤"
    "|뭐.{0,2}|[이그저]것.?|(?:우리|저희)[는가의]?|[나저]는|[내제]가|[이그저좀왜및수것은가에의로와과])$"
    # Verb endings, and the particles that follow a noun.
    "|(?:[합입됩습]니[다까]|[했됐었았였겠있]습니[다까]|[했됐었았](?:다|어요?|나요)|[한된]다"
    "|[하되인]나요|인가요|[해돼예에어]요|해?주세요|하세요|해줘|하[고는기여면]|에서는?|으로|에게|[을를는]"
    "|(?<=..)[은이가에의로와과])$"
)
"""Patterns for function words and courtesy phrases. Each is applied to a run of its script."""

MARKERS = {
    "english": (
        "the and that with this you are what how why when should from not does",
        "is of to",
    ),
    "german": (
        "das und ist nicht ein eine einen wir ich mir für über auf wird werden wurde sind auch"
        " wie warum welche welchen bitte etwas nach bei von zum zur oder kann haben sich dem",
        "der die den mit war was im zu es um aus hat nur alle",
    ),
    "french": (
        "les une est sont nous vous je pas pour avec dans sur qui cette pourquoi quel quelle quels"
        " mais aux être fait été c'est qu'est-ce à où chaque",
        "le la de des du un et en que ce il ne au se ou comment moi",
    ),
    "spanish": (
        "una está están qué cómo cuál para por pero cuando dónde esto esta también más muy hay"
        " sobre algo puedes tiene cada",
        "el la los las de del en que un es se con y al lo su como",
    ),
    "portuguese": (
        "uma não são está você para por mais isso quando qual também é foi pelo pela ao às sobre"
        " algo cada",
        "o os de da dos das em que um se com na como e",
    ),
    "italian": (
        "che della delle degli nella nel sono è una gli questo questa perché anche alla sul sulla"
        " abbiamo quale cosa ogni",
        "il la le di del un e con per non si lo da",
    ),
    "dutch": (
        "het een niet zijn wij ik voor wordt worden naar ook maar hoe welke waarom deze bij iets",
        "de en van op dat die met te er om",
    ),
    "swedish": (
        "och är att inte för på ett jag hur varför vilken ska från har också något",
        "en det som med av till vi om den vad",
    ),
    "polish": (
        "się nie są że dla przez czy jak dlaczego oraz tylko który która żeby coś",
        "w z na po od co jest",
    ),
    "czech": (
        "že jsou jsem není jak proč když nebo také ještě který která které při už být jako něco",
        "je se na v z s k o pro ale co tak od po za",
    ),
    "turkish": ("bir için ile değil nasıl neden hangi çok daha olarak nedir", "ve bu mi mı ne"),
}
"""For each language, two lists of frequent function words that identify it.

Words in the first list are unambiguous. Those in the second also occur in English or in code.
"""

MORE_STOP_WORDS = {
    "german": "beim gibt mal wurden",
    "french": "plaît",
    "spanish": "favor",
    "portuguese": "favor",
    "italian": "favore",
    "greek": "ο η το οι τα του της των τον την και να θα με σε για από που είναι ένα μια στο τι",
    "russian": "привет здравствуйте благодарю отлично понятно ладно ок давай продолжай пока",
}
"""Function words and courtesies that the library's lists lack."""

CONTENT_WORDS = {
    "german": "nicht kein keine keinen ohne weg",
    "french": """pas sans avant après deux début droite essai état force haut mot nom nouveau parole
        personne personnes pièce plein point sujet valeur voie""",
    "spanish": """no nunca sin siempre antes después dos tres cuatro cinco seis siete ocho cuenta
        ejemplo estado estados fin largo lugar mayor modo nuevo nueva parte primero segundo último
        tiempo total trabajo uso valor""",
    "portuguese": """não sem antes depois dois caminho corrente desligado direita estado fim horas
        iniciar inicio ligado nome novo parte segundo tempo tipo trabalho último valor""",
    "italian": """non mai senza sempre dopo due tre quattro cinque sette otto nove doppio fine
        lavoro nome nuovo ora persone primo secondo stato stati ultimo""",
    "dutch": "niet geen zonder altijd",
    "swedish": "inte",
    "czech": "není",
    "polish": "nie nigdy bez zawsze dwa jeden nowe roku",
    "turkish": "değil iki üç dört yedi sekiz dokuz yirmi otuz elli",
    "russian": """не ні нельзя никогда ніколи без всегда завжди время времени час часу год года день
        имя ім'я люди человек начала процентов один два две три четыре пять шесть семь восемь девять
        десять первый второй третий""",
    "arabic": "لا لم لن عدم دون عدد الوقت يوم اطار اعادة",
    "hindi": "नहीं न दो वर्ग घर",
}
"""Words that are indexed although they are on a stop list: negations, numbers and common nouns."""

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
    danke dankeschön vielen dank hallo tschüss ja nein gut guten weiter genau passt klar prima
    merci beaucoup bonjour salut oui parfait d'accord continuez gracias muchas hola adiós sí vale
    perfecto listo bueno buenos dale genial sigue continúa procede adelante excelente veo
    obrigado obrigada olá valeu perfeito
    grazie mille ciao perfetto bene bedankt dankjewel tack hej dziękuję dzięki cześć
    děkuji díky ahoj teşekkürler tamam
"""
"""Small talk. A prompt that has only these words gets no automatic recall.

Japanese, Korean and Russian small talk is in those languages' stop words instead.
"""

COMMONPLACE = """
    add change check code create dont error explain file fix function get give help implement kind
    know let lets like make many mention need new not recently run say script show tell test thing
    think try type update use want way work write
    nicht kein keine pas não non niet inte nie
    agrega agregar archivo arregla arreglar cambia cambiar cambio código crea crear implementa
    implementar necesito problema quiero revisa revisar el la lo
    一个 帮忙 代码 文件 函数 问题 添加 修改 实现 测试 需要 使用
"""
"""Words that any request may contain. A match on one counts for less, even if it is rare."""
