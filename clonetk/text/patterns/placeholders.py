"""What the dictionaries of six languages write for "someone" and "something".

English has its own rules, in `terms.py`. Each language here also has the function words that tell
a placeholder from the same word in a fixed phrase, as in "so etwas", and that tell what can fill
a slot at a pattern's edge.
"""

from typing import NamedTuple

from clonetk.text.function_words import CLOSED_CLASSES, GRAMMARS, WordClass
from clonetk.text.tokens import normalise

_CLITICS = {
    "fr": {"à": "me te se lui nous vous leur moi toi y qui auquel", "de": "en dont"},
    "es": {"a": "me te se le les lo la los las nos os quien"},
    "pt": {"a": "me te se lhe lhes nos vos quem", "em": "me te lhe lhes nos vos quem"},
    "it": {"a": "mi ti si gli le ci vi loro cui", "di": "ne cui"},
}


class Placeholders(NamedTuple):
    """`persons`, `things` and `owners` are words. The `short` ones are their abbreviations.

    `nominals` are the determiners, and the pronouns that can be objects. `fused` gives the words in
    which a preposition is joined to an article, and `clitics` those that may replace it and its
    object, as "lui" does in "lui tendre un piège".
    """

    persons: frozenset[str]
    things: frozenset[str]
    owners: frozenset[str]
    short: frozenset[str]
    short_owners: frozenset[str]
    articles: frozenset[str]
    nominals: frozenset[str]
    prepositions: frozenset[str]
    adverbs: frozenset[str]
    function_words: frozenset[str]
    fused: dict[str, frozenset[str]]
    clitics: dict[str, frozenset[str]]


def _words(*lists: str) -> frozenset[str]:
    """The words of these lists. "_" is a space, and "l'" also gives "l", as the locator cuts it."""
    words = [normalise(word).replace("_", " ") for each in lists for word in each.split()]
    return frozenset([*words, *(word.removesuffix("'") for word in words)])


def _closed(language: str, *classes: WordClass) -> str:
    return " ".join(word for word, own in CLOSED_CLASSES[language].items() if own in classes)


def _language(code: str, fused: dict[str, str], **lists: str) -> Placeholders:
    def of(*names: str) -> frozenset[str]:
        return _words(*(lists.get(name, "") for name in names))

    grammar = GRAMMARS[code]
    nominals = of("articles", "pronouns", "persons", "things") | _words(grammar.possessives)
    prepositions = of("prepositions") | _words(*fused, *fused.values())
    others = _words(grammar.auxiliaries, grammar.clitics, " ".join(CLOSED_CLASSES.get(code, ())))
    return Placeholders(
        persons=of("persons"),
        things=of("things"),
        owners=of("owners"),
        short=of("short"),
        short_owners=of("short_owners"),
        articles=of("articles"),
        nominals=nominals,
        prepositions=prepositions,
        adverbs=of("adverbs"),
        function_words=nominals | prepositions | others | of("adverbs", "others"),
        fused={normalise(plain): _words(joined) for plain, joined in fused.items()},
        clitics={word: _words(own) for word, own in _CLITICS.get(code, {}).items()},
    )


_PRONOUNS = (WordClass.DETERMINER, WordClass.OBJECT)

# An abbreviation may be written with or without a last full stop, unless it is listed with one.
PLACEHOLDERS = {
    "de": _language(
        "de",
        {"an": "am ans", "in": "im ins", "zu": "zum zur", "von": "vom", "bei": "beim"}
        | {"auf": "aufs", "für": "fürs", "um": "ums", "über": "übers", "durch": "durchs"},
        persons="jemand jemanden jemandem",
        things="etwas",
        owners="jemandes jemands",
        short="jd jdn jdm jn. jm. jmd jmdn jmdm j-d j-n j-m jem. etw",
        short_owners="jds jmds j-s",
        articles=_closed("de", WordClass.ARTICLE),
        pronouns=f"""{_closed("de", *_PRONOUNS, WordClass.REFLEXIVE)} sie es nichts niemand
            niemanden niemandem einander wen wem was""",
        prepositions=_closed("de", WordClass.PREPOSITION),
        adverbs=_closed("de", WordClass.ADVERB),
    ),
    "nl": _language(
        "nl",
        {},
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
    "fr": _language(
        "fr",
        {"à": "au aux", "de": "du des"},
        persons="quelqu'un",
        things="quelque_chose",
        short="qn qqn qq'un qqu'un qc qch qqc qqch qqchose",
        articles=f"{_closed('fr', WordClass.ARTICLE)} ce du des tout toute tous toutes",
        pronouns=f"""{_closed("fr", *_PRONOUNS)} elle elles nous vous rien personne chacun
            celui celle ceux celles plusieurs deux trois""",
        prepositions=_closed("fr", WordClass.PREPOSITION),
        adverbs=_closed("fr", WordClass.ADVERB),
        others="c d j n qu",
    ),
    "es": _language(
        "es",
        {"a": "al", "de": "del"},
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
    "pt": _language(
        "pt",
        {"a": "à ao às aos", "de": "do da dos das dele dela disso", "em": "no na nos nas num numa"}
        | {"por": "pelo pela pelos pelas"},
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
    "it": _language(
        "it",
        {
            plain: " ".join(stem + end for end in ("l", "llo", "lla", "ll'", "i", "gli", "lle"))
            for plain, stem in {"a": "a", "di": "de", "da": "da", "in": "ne", "su": "su"}.items()
        },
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

_ALL = PLACEHOLDERS.values()
SPELLED = frozenset(word for own in _ALL for word in own.persons | own.things | own.owners)
ABBREVIATED = frozenset(word for own in _ALL for word in own.short | own.short_owners)
OWNING = frozenset(word for own in _ALL for word in own.owners | own.short_owners)


def clitics_for(word: str, language: str | None) -> frozenset[str]:
    """The pronouns that may stand for a preposition and its object."""
    own = PLACEHOLDERS.get(language or "")
    return own.clitics.get(word, frozenset()) if own else frozenset()


def fused_forms(word: str, language: str | None) -> frozenset[str]:
    """What a preposition may become before a noun phrase: "à qn" stands for "au roi" too."""
    own = PLACEHOLDERS.get(language or "")
    return own.fused.get(word, frozenset()) if own else frozenset()
