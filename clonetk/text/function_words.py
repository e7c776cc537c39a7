"""The one list of function words, by language and by the part that they play in a phrase.

`CLOSED_CLASSES` has those of English, French and German. The sets that the rules for English name
are drawn from it. `GRAMMARS` has what matching needs in six other languages.
"""

import re
from collections.abc import Mapping
from enum import StrEnum


class WordClass(StrEnum):
    """Each value is one letter, so that a phrase's classes can be matched as a string."""

    PREPOSITION = "p"
    PARTICLE = "r"  # A preposition that also stands without an object: "up", "over".
    SUBORDINATOR = "c"
    COORDINATOR = "k"
    ARTICLE = "d"
    POSSESSIVE = "w"
    DETERMINER = "q"  # One that also stands without a noun: "this", "all".
    SPEAKER = "i"  # A subject pronoun of the first or second person.
    SUBJECT = "s"  # One of the third person.
    IMPERSONAL = "t"
    OBJECT = "o"
    REFLEXIVE = "f"
    QUESTION = "h"
    COPULA = "b"
    AUXILIARY = "x"
    ADVERB = "a"
    VERB = "v"
    OPEN = "n"  # Any other word.


_ENGLISH = {
    WordClass.PREPOSITION: """of to in for with at by from on into onto upon under against between
        without like within among amongst towards toward during beyond beside despite per unto via
        beneath amid throughout after""",
    WordClass.PARTICLE: """up down out off over away back around round about through aside along
        across behind above below before apart forth forward""",
    WordClass.SUBORDINATOR: """that as if than though although because while whilst when whether
        unless until till since lest except whereas""",
    WordClass.COORDINATOR: "and or but nor",
    WordClass.ARTICLE: "a an the every",
    WordClass.POSSESSIVE: "my your his her its our their thy one's",
    WordClass.DETERMINER: """this these those all some any no each both either neither such another
        many few several one""",
    WordClass.SPEAKER: """i you we thou ye i'm i'll i've i'd you're you'll you've you'd we're we'll
        we've we'd let's""",
    WordClass.SUBJECT: """he she they he's she's they're he'd she'd they'd he'll she'll they'll
        they've""",
    WordClass.IMPERSONAL: "it it's it'll that's there's here's",
    WordClass.OBJECT: "me him us them thee",
    WordClass.REFLEXIVE: """myself yourself himself herself itself ourselves yourselves themselves
        oneself""",
    WordClass.QUESTION: "what how why who whom whose which where what's who's how's where's",
    WordClass.COPULA: "be is are was were am been being isn't aren't wasn't weren't ain't",
    WordClass.AUXILIARY: """have has had having do does did will would can could shall should may
        might must ought cannot don't doesn't didn't haven't hasn't hadn't won't wouldn't can't
        couldn't shan't shouldn't mustn't""",
    WordClass.ADVERB: """not so too very just even only also still yet now then here there ever
        never always once again more most less much rather quite well far long soon almost already
        instead enough""",
}
_FRENCH = {
    WordClass.PREPOSITION: """de à en dans par pour sur avec sans sous chez vers entre contre dès
        depuis pendant parmi malgré selon envers jusque hors outre au aux du des après avant""",
    WordClass.PARTICLE: "devant derrière dessus dessous",
    WordClass.SUBORDINATOR: "que si comme quand lorsque puisque quoique où",
    WordClass.COORDINATOR: "et ou mais ni car",
    WordClass.ARTICLE: "le la les l' un une cet cette ces chaque",
    WordClass.POSSESSIVE: "mon ma mes ton ta tes son sa ses notre nos votre vos leur leurs",
    WordClass.DETERMINER: """ce cela ça ceci tout toute tous toutes quelque quelques aucun aucune
        tel telle demi demie""",
    WordClass.SPEAKER: "je tu nous vous",
    WordClass.SUBJECT: "elle ils elles",
    WordClass.IMPERSONAL: "il on",
    WordClass.OBJECT: "moi toi lui eux y",
    WordClass.REFLEXIVE: "me te se",
    WordClass.QUESTION: "qui quoi dont quel quelle quels quelles comment pourquoi lequel laquelle",
    WordClass.COPULA: """être suis es est sommes êtes sont étais était étions étiez étaient fut
        furent fût sera serai seront serait seraient soit été étant""",
    WordClass.AUXILIARY: """avoir ai as a avons avez ont avais avait avions aviez avaient eut eurent
        eût aura aurai aurais aurait auraient ait eu ayant""",
    WordClass.ADVERB: """ne pas plus moins très trop bien aussi ainsi alors encore déjà même tant
        autant puis donc ici là jamais toujours peu assez plutôt non""",
}
_GERMAN = {
    WordClass.PREPOSITION: """in im ins an am ans auf aufs aus bei beim mit nach von vom zu zum zur
        für gegen ohne um unter über vor durch hinter neben zwischen seit trotz wegen bis außer
        in's an's auf's um's ums fürs für's""",
    WordClass.PARTICLE: "ab hin her weg zurück fort",
    WordClass.SUBORDINATOR: """dass daß als wie wenn ob weil obwohl während bevor nachdem damit
        indem""",
    WordClass.COORDINATOR: "und oder aber sondern denn",
    WordClass.ARTICLE: "der die das den dem des ein eine einen einem einer eines",
    WordClass.POSSESSIVE: """mein meine meinen meinem meiner meines dein deine deinen deinem deiner
        deines seine seinen seinem seiner seines ihre ihren ihrem ihrer ihres unser unsere unseren
        unserem unserer euer eure""",
    WordClass.DETERMINER: """dies diese dieser diesen diesem dieses alle allem allen aller alles
        kein keine keinen keinem keiner jede jeder jeden jedem jedes""",
    WordClass.SPEAKER: "ich du wir ihr",
    WordClass.SUBJECT: "er sie man jemand niemand",
    WordClass.IMPERSONAL: "es",
    WordClass.OBJECT: "ihn ihm ihnen mir dir",
    WordClass.REFLEXIVE: "sich mich dich uns euch",
    WordClass.QUESTION: "was wer wen wem wo warum welche welcher welches denen deren dessen",
    WordClass.COPULA: "sein bin bist ist sind seid war waren wäre sei gewesen",
    WordClass.AUXILIARY: """haben habe hast hat habt hatte hatten hätte werden werde wirst wird
        wurde wurden würde worden kann können konnte könnte muss muß müssen musste mußte soll sollen
        sollte will wollen wollte darf mag""",
    WordClass.ADVERB: """nicht so sehr auch nur noch schon doch ja nun dann da hier dort immer nie
        wieder mehr ganz gar eben erst wohl""",
}

CLOSED_CLASSES: dict[str, dict[str, WordClass]] = {
    language: {word: word_class for word_class, words in lists.items() for word in words.split()}
    for language, lists in {"en": _ENGLISH, "fr": _FRENCH, "de": _GERMAN}.items()
}
"""By language, the one class that each function word is given."""

GERMAN_DETERMINERS = frozenset(
    word
    for word, own in CLOSED_CLASSES["de"].items()
    if own in (WordClass.ARTICLE, WordClass.POSSESSIVE, WordClass.DETERMINER)
    or (own == WordClass.PREPOSITION and re.fullmatch("(i|a|vo|bei|zu)m|zur|.*[nfmr]'?s", word))
)
"""The words that show a noun to follow. Some hold a preposition too: "im", "zur", "aufs"."""

INFINITIVE_MARKS = {"en": "to", "fr": "de", "de": "zu"}


def _english(*classes: WordClass) -> frozenset[str]:
    """The words of these classes. The locator cuts a contraction in two, so it has none."""
    return frozenset(
        word for word, own in CLOSED_CLASSES["en"].items() if own in classes and "'" not in word
    )


# A word has one class above, so a set adds those that also play its part: "her" is an object as
# well as a possessive.

# An idiom may lose or change its article, but not the "every" of "every now and then".
ARTICLES = _english(WordClass.ARTICLE) - {"every"}
DETERMINERS = _english(WordClass.DETERMINER)
POSSESSIVES = _english(WordClass.POSSESSIVE) | {"whose", "'s"}
ARTICLES_AND_POSSESSIVES = ARTICLES | POSSESSIVES
REFLEXIVES = _english(WordClass.REFLEXIVE) | {"thyself"}
SUBJECTS = _english(WordClass.SPEAKER, WordClass.SUBJECT) - {"you"}
"""Pronouns that can only be subjects."""
OBJECT_PRONOUNS = (_english(WordClass.OBJECT) - {"thee"}) | {"you", "her"}
PRONOUNS = SUBJECTS | OBJECT_PRONOUNS | _english(WordClass.OBJECT, WordClass.IMPERSONAL)
PARTICLES = _english(WordClass.PARTICLE) | {"in", "on"}
PREPOSITIONS = _english(WordClass.PREPOSITION, WordClass.PARTICLE)
_RELATIVES = {"which", "who", "where"}
CONJUNCTIONS = _english(WordClass.COORDINATOR, WordClass.SUBORDINATOR) | _RELATIVES | {"so"}
AUXILIARIES = (
    (_english(WordClass.COPULA, WordClass.AUXILIARY) - {"cannot"})
    | {"get", "gets", "got", "getting"}
    | {"'s", "'re", "'m", "'ve", "'d", "'ll"}
)
"""None of them negates."""
FUNCTION_WORDS = ARTICLES_AND_POSSESSIVES | PRONOUNS | PREPOSITIONS | CONJUNCTIONS
COMMON_WORDS = FUNCTION_WORDS | AUXILIARIES | {"go", "come", "all", "one", "not", "no", "there"}
"""Words too common to tell an idiom from its surroundings."""
CONTRACTED = frozenset(word[:-2] for word in CLOSED_CLASSES["en"] if word.endswith("'s")) - {"one"}
"""Words after which "'s" marks no owner."""

# Within each of these, one word may stand for another: "lose my temper", "lose one's temper".
OWNERS = (POSSESSIVES - {"thy", "whose", "'s"}) | {"one's", "someone's", "somebody's"}
OBJECTS = OBJECT_PRONOUNS | {"someone", "somebody"}
SELVES = _english(WordClass.REFLEXIVE)
GRADED = frozenset(("better", "best", "worse", "worst", "more", "most", "less", "least"))


class Grammar:
    """A language's function words, each list parted by spaces. A list that is left out is empty.

    These come and go as a verbal idiom is inflected: `auxiliaries`, which are lemmas; `clitics`,
    the pronouns and particles that stand beside a verb; `possessives` and `negations`.
    `infinitive` is a pattern for a word's end.

    Dictionaries write `persons`, `things` and `owners` for a slot, or the `short` ones. The other
    lists tell those from the same words in a fixed phrase, as in "so etwas", and tell what can
    fill a slot. `nominals` are the determiners, and the pronouns that can be objects.

    By preposition, `fused` gives the words in which it is joined to an article, so that "à qn"
    stands for "au roi" too. `replacing` gives the pronouns that may stand for it and its object,
    as "lui" does in "lui tendre un piège".
    """

    def __init__(
        self,
        infinitive: str = "(?!)",
        fused: Mapping[str, str] = {},
        replacing: Mapping[str, str] = {},
        **lists: str,
    ) -> None:
        def of(*names: str) -> frozenset[str]:
            return _words(*(lists.get(name, "") for name in names))

        self.infinitive = infinitive
        self.fused = {word: _words(own) for word, own in fused.items()}
        self.replacing = {word: _words(own) for word, own in replacing.items()}
        self.auxiliaries, self.clitics = of("auxiliaries"), of("clitics")
        self.possessives, self.negations = of("possessives"), of("negations")
        self.persons, self.owners = of("persons"), of("owners", "short_owners")
        self.placeholders = of("persons", "things", "owners")
        self.abbreviations = of("short", "short_owners")
        self.articles, self.adverbs = of("articles"), of("adverbs")
        self.nominals = of("articles", "possessives", "pronouns", "persons", "things")
        self.prepositions = of("prepositions") | _words(*fused, *fused.values())
        self.function_words = (
            self.nominals | self.prepositions | of("auxiliaries", "clitics", "adverbs", "others")
        )


def _words(*lists: str) -> frozenset[str]:
    """The words of these lists. "_" is a space, and "l'" also gives "l", as the locator cuts it."""
    words = [word.replace("_", " ") for each in lists for word in each.split()]
    return frozenset([*words, *(word.removesuffix("'") for word in words)])


# An abbreviation may be written with or without a last full stop, unless it is listed with one.
GRAMMARS = {
    "de": Grammar(
        infinitive="e[lr]?n|tun|sein",
        auxiliaries="haben sein werden",
        clitics="zu sich mich mir dich dir uns euch ihm ihr ihnen",
        possessives=f"{_GERMAN[WordClass.POSSESSIVE]} sein ihr unseres eurem euren eurer eures",
        negations="nicht nie kein keine keinem keinen keiner",
        persons="jemand jemanden jemandem",
        things="etwas",
        owners="jemandes jemands",
        short="jd jdn jdm jn. jm. jmd jmdn jmdm j-d j-n j-m jem. etw",
        short_owners="jds jmds j-s",
        articles=_GERMAN[WordClass.ARTICLE],
        pronouns=f"""{_GERMAN[WordClass.DETERMINER]} {_GERMAN[WordClass.OBJECT]} sie es nichts
            {_GERMAN[WordClass.REFLEXIVE]} niemand niemanden niemandem einander wen wem was""",
        prepositions=_GERMAN[WordClass.PREPOSITION],
        fused={"an": "am ans", "in": "im ins", "zu": "zum zur", "von": "vom", "bei": "beim"}
        | {"auf": "aufs", "für": "fürs", "um": "ums", "über": "übers", "durch": "durchs"},
        adverbs=_GERMAN[WordClass.ADVERB],
        others=" ".join(_GERMAN.values()),
    ),
    "nl": Grammar(
        infinitive="en|aan|zijn",
        auxiliaries="hebben zijn worden",
        clitics="te zich me je ons",
        possessives="mijn jouw je zijn haar ons onze hun uw",
        negations="niet nooit geen",
        persons="iemand",
        things="iets",
        owners="iemands",
        short="iem imd",
        short_owners="iems",
        articles="de het een",
        pronouns="""me mij je jou u hem haar ons jullie hen hun ze zich elkaar dit dat deze die
            alles iedereen niemand niets geen elk elke alle""",
        prepositions="aan bij door in met na naar om onder op over tegen tot uit van voor zonder",
        adverbs="niet nooit ook nog wel al toch maar zo weer eens even nu dan hier daar er heel",
        others="""en of als omdat want ik jij hij zij wij we men is ben bent was waren heb hebt
            heeft had hadden wordt werd zal zou zullen kan kon kunnen moet moeten wil mag""",
    ),
    "fr": Grammar(
        infinitive="er|ir|re",
        auxiliaries="avoir être",
        clitics="me m te t se s nous vous lui leur moi toi",
        possessives=_FRENCH[WordClass.POSSESSIVE],
        negations="ne n pas jamais",
        persons="quelqu'un",
        things="quelque_chose",
        short="qn qqn qq'un qqu'un qc qch qqc qqch qqchose",
        articles=f"{_FRENCH[WordClass.ARTICLE]} ce du des tout toute tous toutes",
        pronouns=f"""{_FRENCH[WordClass.DETERMINER]} {_FRENCH[WordClass.OBJECT]} elle elles nous
            vous rien personne chacun celui celle ceux celles plusieurs deux trois""",
        prepositions=_FRENCH[WordClass.PREPOSITION],
        fused={"à": "au aux", "de": "du des"},
        replacing={"à": "me te se lui nous vous leur moi toi y qui auquel", "de": "en dont"},
        adverbs=_FRENCH[WordClass.ADVERB],
        others=" ".join([*_FRENCH.values(), "c d j n qu"]),
    ),
    "es": Grammar(
        infinitive="[aeií]r(?:se)?",
        auxiliaries="haber estar ser",
        clitics="me te se nos os le les",
        possessives="""mi mis tu tus su sus nuestro nuestra nuestros nuestras vuestro vuestra
            vuestros vuestras""",
        negations="no nunca",
        fused={"a": "al", "de": "del"},
        replacing={"a": "me te se le les lo la los las nos os quien"},
        persons="alguien",
        things="algo",
        short="algn alg. algu.",
        articles="el la los las un una unos unas",
        pronouns="""mí ti él ella ellos ellas usted ustedes nosotros vosotros esto eso este esta
            estos estas ese esa esos esas aquel aquella todo toda todos todas nada nadie cada otro
            otra mucho mucha muchos muchas algún alguna ningún ninguna dos tres""",
        prepositions="ante bajo con contra desde en entre hacia hasta para por sin sobre tras",
        adverbs="no nunca ya muy más menos tan así también bien siempre aquí allí",
        others="y e o u ni pero que como si cuando porque lo yo es son era fue está ha han había",
    ),
    "pt": Grammar(
        infinitive="[aeiô]r",
        auxiliaries="ter haver estar ser",
        clitics="me te se nos vos lhe lhes",
        possessives="""meu minha meus minhas teu tua teus tuas seu sua seus suas nosso nossa nossos
            nossas""",
        negations="não nunca",
        fused={"a": "à ao às aos", "de": "do da dos das dele dela disso"}
        | {"em": "no na nos nas num numa", "por": "pelo pela pelos pelas"},
        replacing={"a": "me te se lhe lhes nos vos quem", "em": "me te lhe lhes nos vos quem"},
        persons="alguém",
        things="algo alguma_coisa",
        short="alg. algm",
        articles="o a os as um uma uns umas",
        pronouns="""mim ti ele ela eles elas você vocês nós isto isso este esta esse essa aquele
            aquela tudo todo toda todos todas nada ninguém cada outro outra muito muita muitos
            muitas algum alguma nenhum dois duas três""",
        prepositions="até com contra desde entre para sem sob sobre",
        adverbs="não nunca já mais menos tão assim também bem sempre aqui ali",
        others="e ou nem mas que como quando porque eu é são era foi está tem há",
    ),
    "it": Grammar(
        infinitive="[aeir]re|rsi",
        auxiliaries="avere essere stare venire",
        clitics="mi m ti t si s ci vi gli",
        possessives="""mio mia miei mie tuo tua tuoi tue suo sua suoi sue nostro nostra vostro
            vostra loro""",
        negations="non mai",
        fused={
            plain: " ".join(stem + end for end in ("l", "llo", "lla", "ll'", "i", "gli", "lle"))
            for plain, stem in {"a": "a", "di": "de", "da": "da", "in": "ne", "su": "su"}.items()
        },
        replacing={"a": "mi ti si gli le ci vi loro cui", "di": "ne cui"},
        persons="qualcuno",
        things="qualcosa qualche_cosa",
        short="qn qc qcn qcs qlc qlcn qlcs qlcu qlco qcno qcsa qlcno qlcsa",
        articles="il lo la l' i gli le un uno una un'",
        pronouns="""me te lui lei noi voi ciò questo questa questi queste quel quello quella quei
            quelle tutto tutta tutti tutte niente nulla nessuno ogni qualche molto molti molte due
            tre""",
        prepositions="ad con contro fra per senza sopra sotto tra verso",
        adverbs="non mai già più meno così anche bene sempre ancora qui là",
        others="c d e ed o né ma che come se quando perché io tu è sono era fu ha hanno aveva",
    ),
}
_NO_GRAMMAR = Grammar()


def grammar_of(language: str | None) -> Grammar:
    """A language that is not in `GRAMMARS`, as English is not, has empty lists."""
    return GRAMMARS.get(language or "", _NO_GRAMMAR)
