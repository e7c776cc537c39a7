"""The one list of function words, by language and by the part that they play in a phrase.

`CLOSED_CLASSES` has those of English, French and German. The sets that the rules of matching name
are drawn from it. `GRAMMARS` has the few that tell a form of an idiom, in six languages.
"""

import re
from enum import StrEnum
from typing import NamedTuple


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


class Grammar(NamedTuple):
    """The words that come and go as a verbal idiom is inflected, parted by spaces.

    `auxiliaries` are lemmas. `clitics` are the pronouns and particles that stand beside a verb.
    `infinitive` is a pattern for a word's end.
    """

    infinitive: str = "(?!)"
    auxiliaries: str = ""
    clitics: str = ""
    possessives: str = ""
    negations: str = ""
    moves_verbs: bool = False


GRAMMARS = {
    "fr": Grammar(
        "er|ir|re",
        "avoir être",
        "me m te t se s nous vous lui leur moi toi",
        _FRENCH[WordClass.POSSESSIVE],
        "ne n pas jamais",
    ),
    "es": Grammar(
        "[aeií]r(?:se)?",
        "haber estar ser",
        "me te se nos os le les",
        "mi mis tu tus su sus nuestro nuestra nuestros nuestras vuestro vuestra vuestros vuestras",
        "no nunca",
    ),
    "it": Grammar(
        "[aeir]re|rsi",
        "avere essere stare venire",
        "mi m ti t si s ci vi gli",
        "mio mia miei mie tuo tua tuoi tue suo sua suoi sue nostro nostra vostro vostra loro",
        "non mai",
    ),
    "pt": Grammar(
        "[aeiô]r",
        "ter haver estar ser",
        "me te se nos vos lhe lhes",
        "meu minha meus minhas teu tua teus tuas seu sua seus suas nosso nossa nossos nossas",
        "não nunca",
    ),
    "de": Grammar(
        "e[lr]?n|tun|sein",
        "haben sein werden",
        "zu sich mich mir dich dir uns euch ihm ihr ihnen",
        f"{_GERMAN[WordClass.POSSESSIVE]} sein ihr unseres eurem euren eurer eures",
        "nicht nie kein keine keinem keinen keiner",
        moves_verbs=True,
    ),
    "nl": Grammar(
        "en|aan|zijn",
        "hebben zijn worden",
        "te zich me je ons",
        "mijn jouw je zijn haar ons onze hun uw",
        "niet nooit geen",
        moves_verbs=True,
    ),
}
