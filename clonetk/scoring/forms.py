"""Whether an answer is some form of the right idiom, which is what `idiom_accuracy` counts.

Outside English, words match by their lemmas, as in `find --inflect`. Inflecting a verb may also
add words, as "a posé" does to "poser", or move it, as "bricht das Eis" does to "das Eis brechen".
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from clonetk.text.lemmas import lemmas
from clonetk.text.patterns.locate import is_form_of
from clonetk.text.patterns.terms import LONGEST_IDIOM, pattern_of
from clonetk.text.patterns.words import AUXILIARIES, words_of

Readings = frozenset[str]


class Grammar(NamedTuple):
    """Words are parted by spaces. `infinitive` and `enclitics` are patterns for a word's end.

    `auxiliaries` are lemmas. `clitics` are the pronouns and particles that stand beside a verb.
    """

    infinitive: str = "(?!)"
    auxiliaries: str = ""
    clitics: str = ""
    possessives: str = ""
    negations: str = ""
    enclitics: str = "(?!)"
    moves_verbs: bool = False


GRAMMARS = {
    "fr": Grammar(
        "er|ir|re",
        "avoir être",
        "me m te t se s nous vous lui leur moi toi",
        "mon ma mes ton ta tes son sa ses notre nos votre vos leur leurs",
        "ne n pas jamais",
    ),
    "es": Grammar(
        "[aeií]r(?:se)?",
        "haber estar ser",
        "me te se nos os le les",
        "mi mis tu tus su sus nuestro nuestra nuestros nuestras vuestro vuestra vuestros vuestras",
        "no nunca",
        "me|te|se|nos|os|les?",
    ),
    "it": Grammar(
        "[aeir]re|rsi",
        "avere essere stare venire",
        "mi m ti t si s ci vi gli",
        "mio mia miei mie tuo tua tuoi tue suo sua suoi sue nostro nostra vostro vostra loro",
        "non mai",
        "mi|ti|si|ci|vi|gli",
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
        " ".join(
            stem + ending
            for stem in ("mein", "dein", "sein", "ihr", "unser", "eur")
            for ending in ("", "e", "em", "en", "er", "es")
        ),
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
# An apostrophe parts words, so these are what is left of an elided one.
_ELIDED = {"fr": {"l": "le", "d": "de", "qu": "que"}, "it": {"l": "il", "d": "di"}}
# Forms of common verbs that simplemma takes for a noun, an adjective or another verb.
_HOMOGRAPHS = {
    "fr": """sommes:être mirent:mettre mise:mettre mises:mettre prise:prendre prises:prendre
        vue:voir vit:voir vit:vivre vécu:vivre mort:mourir morte:mourir ouvert:ouvrir
        couvert:couvrir suis:suivre sort:sortir part:partir court:courir fond:fondre rit:rire
        écrit:écrire joint:joindre assis:asseoir lève:lever lit:lire avions:avoir auras:avoir
        fût:être faits:faire portions:porter tenant:tenir passions:passer mets:mettre""",
    "es": """puesto:poner dado:dar hecho:hacer haz:hacer dicho:decir roto:romper visto:ver
        muerto:morir escrito:escribir cubierto:cubrir fue:ir fueron:ir caído:caer cuenta:contar
        vino:venir tomo:tomar tiro:tirar sal:salir suelta:soltar como:comer fui:ir""",
    "it": "detto:dire stato:stare perso:perdere aperto:aprire corso:correre scritto:scrivere",
    "pt": "feito:fazer posto:pôr aberto:abrir foi:ir pago:pagar",
    "de": """brach:brechen verloren:verlieren gebissen:beissen gefallen:fallen gestanden:stehen
        verdorben:verderben gefahren:fahren stand:stehen fällt:fallen""",
}
_POSSESSIVE, _CLITIC, _NOUN = "<possessive>", "<clitic>", "<noun>"


@lru_cache(maxsize=2**15)
def is_form(answer: str, idiom: str | None, target: str, language: str) -> bool:
    """Whether the answer is a form of the idiom, or of the target, and nothing more.

    >>> is_form("ait posé un lapin", "poser un lapin", "pose un lapin", "fr")
    True
    >>> is_form("a mangé un lapin", "poser un lapin", "pose un lapin", "fr")
    False
    """
    if language == "en":
        return any(is_form_of(each, idiom, target) for each in _english_readings(answer))
    grammar = GRAMMARS.get(language, Grammar())
    said, cited, known = (_readings(text, language) for text in (answer, idiom or "", target))
    if max(map(len, (said, cited, known))) > LONGEST_IDIOM:
        return False
    # A task that shares no word with its target is a mere label.
    models = (
        [known, cited]
        if any(word & other - {_NOUN} for word in cited for other in known)
        else [known]
    )
    if all(_is_negated(said, grammar) != _is_negated(model, grammar) for model in models):
        return False
    is_inflection = any(_inflects(said, model, grammar) for model in models)
    # The locator also reads an idiom's slots, brackets and choices.
    return is_inflection or is_form_of(answer, idiom, target, language)


def _english_readings(phrase: str) -> Iterator[str]:
    """The phrase, and then without each auxiliary before its verb: "has been breaking the ice"."""
    yield phrase
    for word, following in pairwise(words_of(phrase)[:LONGEST_IDIOM]):
        if word.form not in AUXILIARIES:
            return
        if pattern_of(rest := phrase[following.start :]).verbal:
            yield rest


def _readings(phrase: str, language: str) -> list[Readings]:
    return [
        _word_readings(word.form, language)
        | ({_NOUN} if language == "de" and word.start and phrase[word.start].isupper() else set())
        for word in words_of(phrase, language)
    ]


@lru_cache(maxsize=2**16)
def _word_readings(form: str, language: str) -> Readings:
    """A word's lemmas. All persons of a possessive share one, and so do those of a clitic."""
    grammar = GRAMMARS.get(language, Grammar())
    found = {form, *lemmas(_ELIDED.get(language, {}).get(form, form), language)}
    found.update(re.findall(rf"\b{re.escape(form)}:(\w+)", _HOMOGRAPHS.get(language, "")))
    if grammar.moves_verbs and (participle := re.fullmatch(r"(\w{2,}?)(ge\w{3,})", form)):
        found.update(participle[1] + verb for verb in _word_readings(participle[2], language))
    for word in tuple(found):
        if verb := re.fullmatch(rf"(\w\w+(?:r|ndo))(?:{grammar.enclitics})", word):
            found |= lemmas(verb[1], language) | lemmas(f"{verb[1]}e", language)
    if form in grammar.possessives.split():
        # The lemma of "seinen" is spelled as the verb "sein" is.
        found = {form, _POSSESSIVE}
    if form in grammar.clitics.split():
        found.add(_CLITIC)
    return frozenset(found)


def _inflects(said: list[Readings], model: list[Readings], grammar: Grammar) -> bool:
    """Whether `said` has the model's words in order, and besides them only what its verb needs."""
    verbs = [word for word in model if _is_verb(word, grammar)]
    if verbs:
        model = _without_helpers(model, verbs, grammar)
    moving = [word for word in model if grammar.moves_verbs and word in verbs]
    fixed = [word for word in model if word not in moving]
    for words in (said, *(_with_particle_joined(said) if moving else ())):
        rest = _left_over(words, fixed)
        for verb in moving:
            rest = None if rest is None else _left_over(rest, [verb])
        if model and rest is not None and all(verbs and _is_helper(w, grammar) for w in rest):
            return True
    return False


def _without_helpers(
    phrase: list[Readings], verbs: list[Readings], grammar: Grammar
) -> list[Readings]:
    """The phrase less the auxiliaries and clitics at its start.

    An auxiliary that is the idiom's own verb stays, as in "avoir le cafard" and "a eu le cafard".
    """
    is_own = [not _is_helper(word, grammar) or _POSSESSIVE in word for word in phrase]
    start = is_own.index(True) if True in is_own else 0
    own_verb = [word for word in phrase[:start] if word in verbs][-1:]
    # A participle follows its auxiliary at once, or else ends the phrase.
    following = phrase[-1] if grammar.moves_verbs else phrase[start]
    has_participle = following in verbs
    return phrase[start:] if has_participle else own_verb + phrase[start:]


def _with_particle_joined(words: list[Readings]) -> list[list[Readings]]:
    """The readings of "gab den Löffel ab" in which the last word is the prefix of another."""
    *others, last = words or [frozenset()]
    return [
        [*others[:at], frozenset(p + lemma for p in last for lemma in word), *others[at + 1 :]]
        for at, word in enumerate(others)
    ]


def _left_over(words: Sequence[Readings], wanted: Sequence[Readings]) -> list[Readings] | None:
    """The other words, if the wanted ones are all among them in order."""
    rest, found = [], 0
    for word in words:
        if found < len(wanted) and word & wanted[found] - {_NOUN}:
            found += 1
        else:
            rest.append(word)
    return rest if found == len(wanted) else None


def _is_verb(word: Readings, grammar: Grammar) -> bool:
    """Whether a reading ends as an infinitive does. So do some nouns, which costs little."""
    if _is_auxiliary(word, grammar):
        return True
    if not word.isdisjoint((_CLITIC, _POSSESSIVE, _NOUN)):
        return False
    return any(re.search(rf"\w(?:{grammar.infinitive})$", reading) for reading in word)


def _is_auxiliary(word: Readings, grammar: Grammar) -> bool:
    return not word.isdisjoint(grammar.auxiliaries.split())


def _is_helper(word: Readings, grammar: Grammar) -> bool:
    return _CLITIC in word or _is_auxiliary(word, grammar)


def _is_negated(phrase: list[Readings], grammar: Grammar) -> bool:
    return any(not word.isdisjoint(grammar.negations.split()) for word in phrase)
