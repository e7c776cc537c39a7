"""The dictionary forms of words, and the other forms that they take.

English comes from lemminflect, and other languages from simplemma. `lemmas` is what the dictionary
says. `readings` adds the spellings and short forms that the locator accepts, and `verb_readings`
the verbs that only a known idiom makes likely.
"""

import re
from collections.abc import Container
from functools import lru_cache

import regex

from clonetk.text.folding import folded
from clonetk.text.function_words import (
    AUXILIARIES,
    FUNCTION_WORDS,
    OBJECTS,
    OWNERS,
    SELVES,
    grammar_of,
)
from clonetk.text.languages import UNINFLECTED, is_english
from clonetk.text.tags import german_verbs
from clonetk.text.tokens import normalise

_LONGEST_WORD = 40
_DICTIONARY_NAMES = {"hr": "hbs", "sr": "hbs", "bs": "hbs", "no": "nb", "fil": "tl"}
# simplemma gives one reading, and prefers a noun or an adjective: "cassé" stays "cassé". These
# regular endings add the verb, if the dictionary has it.
_IBERIAN = (("ad[oa]s?|as?", "ar"), ("id[oa]s?|es?", "er"), ("id[oa]s?|es?", "ir"))
_VERB_ENDINGS = {
    "fr": (("ée?s?|es?|ant", "er"), ("[iu]e?s?", "ir"), ("ue?s?", "re")),
    "it": (("at[oaie]|a", "are"), ("ut[oaie]", "ere"), ("it[oaie]", "ire")),
    "es": _IBERIAN,
    "pt": _IBERIAN,
}
# Dictionaries cite a reflexive verb with "se", which stands for the other persons too.
_REFLEXIVES = {
    "fr": ("se", {"me", "te", "nous", "vous"}),
    "it": ("si", {"mi", "ti", "ci", "vi"}),
    "es": ("se", {"me", "te", "nos", "os"}),
    "de": ("sich", {"mich", "mir", "dich", "dir", "uns", "euch"}),
    "pt": ("se", {"me", "te", "nos", "vos"}),
    "nl": ("zich", {"me", "mij", "je", "ons"}),
}
# A verb with a pronoun written onto it, and how its dictionary form then ends: "darme" is a form
# of "darse", and "darle" one of "dar".
_JOINED_PRONOUNS = {
    "es": ((r"(\w+(?:r|ndo))(?:[mts]e|n?os)", "se"), (r"(\w+(?:r|ndo))l[eoa]s?", "")),
    "it": ((r"(\w+(?:r|ndo))[mtscv]i", "si"), (r"(\w+(?:r|ndo))gli", "e")),
    "pt": ((r"(\w+)-(?:[mts]e|[nv]os)", "-se"),),
}
# Dictionaries cite a possessive in the third person.
_CITED_OWNERS = {
    "fr": "son sa ses",
    "es": "su sus",
    "it": "suo sua suoi sue",
    "pt": "seu sua seus suas",
    "de": "sein seine seinen seinem seiner seines",
    "nl": "zijn",
}
# The shape of a German strong verb's past or participle, which simplemma may take for a noun.
_STRONG_FORM = re.compile(
    r"(?:\w{0,6}ge|be|ver|er|ent|zer)?[^aeiouäöü]{0,4}[aeiouäöü]{1,2}[^aeiouäöü]{1,4}(?:en?)?"
)
INFINITIVE_ENDINGS = {
    "fr": ("er", "ir", "re"),
    "de": ("en", "ern", "eln", "tun"),
    "pt": ("ar", "er", "ir", "ôr"),
    "es": ("ar", "er", "ir", "ír"),
    "it": ("are", "ere", "ire"),
}
# An unknown word is guessed at only if it looks inflected.
_ENDINGS = {"NOUN": ("s",), "VERB": ("s", "ed", "ing"), "ADJ": ("er", "est")}
# lemminflect gives the lemmas of these, but does not list them among the forms.
_UNLISTED_PARTICIPLES = {"lie": "lain", "prove": "proven", "shave": "shaven", "thrive": "thriven"}
_SHORT_FORMS = {
    "n't": "not",
    "ca": "can",
    "wo": "will",
    "'ll": "will",
    "'d": "would",
    "'ve": "have",
    "'re": "be",
    "'m": "be",
    "'s": "be",
    "&": "and",
    "n": "and",
    "upon": "on",
    "em": "them",
    "ya": "you",
}
_BRITISH = regex.compile(r"(?<=\w{3})(?:our|ise|ence)$|(?<=\w{2}[bt])re$|^grey$")
_AMERICAN = {"our": "or", "ise": "ize", "ence": "ense", "re": "er", "grey": "gray"}
# An apostrophe parts words, so these are what is left of an elided one.
_ELIDED = {"fr": {"l": "le", "d": "de", "qu": "que"}, "it": {"l": "il", "d": "di"}}
# Past forms of common verbs that simplemma takes for a noun, an adjective or another verb.
_PAST_FORMS = {
    "fr": """mirent:mettre mise:mettre mises:mettre prise:prendre prises:prendre vue:voir vit:voir
        vécu:vivre ouvert:ouvrir couvert:couvrir écrit:écrire joint:joindre assis:asseoir""",
    "es": """puesto:poner dado:dar hecho:hacer dicho:decir roto:romper visto:ver escrito:escribir
        cubierto:cubrir caído:caer vino:venir""",
    "it": """detto:dire perso:perdere perse:perdere aperto:aprire scritto:scrivere prese:prendere
        presa:prendere presi:prendere rese:rendere messa:mettere messi:mettere messe:mettere
        chiuse:chiudere corse:correre""",
    "pt": "feito:fazer feita:fazer posto:pôr posta:pôr aberto:abrir pago:pagar",
    "de": "wußte:wissen wußten:wissen that:tun thaten:tun gethan:tun",
}
# Other such forms, which would mislead a search.
_HOMOGRAPHS = {
    "fr": """sommes:être vit:vivre mort:mourir morte:mourir suis:suivre sort:sortir part:partir
        court:courir fond:fondre rit:rire lève:lever lit:lire avions:avoir auras:avoir fût:être
        faits:faire portions:porter tenant:tenir passions:passer mets:mettre""",
    "es": """haz:hacer muerto:morir fue:ir fueron:ir cuenta:contar tomo:tomar tiro:tirar sal:salir
        suelta:soltar como:comer fui:ir""",
    "it": "stato:stare corso:correre",
    "pt": "foi:ir",
    "de": """brach:brechen verloren:verlieren gebissen:beissen gefallen:fallen gestanden:stehen
        verdorben:verderben gefahren:fahren stand:stehen fällt:fallen""",
}
_FRENCH_PRONOUNS = regex.compile(
    r"(?:-(?:t|ils?|elles?|on|je|tu|[nv]ous|moi|toi|lui|leur|les?|la|ce|y|en))+$"
)
# The pronouns that are written onto an infinitive or a gerund: "tomarle".
_ENCLITICS = {"es": "me|te|se|nos|os|les?", "it": "mi|ti|si|ci|vi|gli"}
# The prefixes that a finite verb leaves behind, and that a participle's "ge" follows: "abgegeben".
_SEPARABLE_PREFIXES = {
    "de": """(?:her|hin|dar)(?:ab|an|auf|aus|ein|über|um|unter|vor|zu)|zusammen|entgegen|zurück
        |voraus|vorbei|nieder|davon|durch|fort|fest|nach|auf|aus|bei|ein|her|hin|los|mit|vor|weg
        |ab|an|um|zu|zurecht|wieder|unter|über|statt|teil|preis|wahr|frei|heim|hoch|still|tot""",
    "nl": """achter|samen|terug|binnen|door|neer|over|vast|voor|aan|bij|los|mee|toe|uit|weg
        |af|in|na|om|op""",
}


@lru_cache(maxsize=2**16)
def lemmas(word: str, language: str | None = None) -> frozenset[str]:
    """Every reading of a word, in lower case, the word itself included.

    No tagger chooses among them, so two words are forms of one another when their sets meet.
    No language means English. In a language without a dictionary, a word is its only reading.

    >>> sorted(lemmas("Lay")), sorted(lemmas("goalposts"))
    (['lay', 'lie'], ['goalpost', 'goalposts'])
    >>> sorted(lemmas("cassé", "fr"))
    ['casser', 'cassé']
    """
    if not is_english(language):
        return _simplemma_lemmas(word, str(language))
    import lemminflect

    plain = normalise(word)
    found = list(english_lemmas(plain))
    if not found and plain.isascii() and plain.isalpha() and 3 < len(plain) <= _LONGEST_WORD:
        for part, endings in _ENDINGS.items():
            if plain.endswith(endings):
                found += lemminflect.getAllLemmasOOV(plain, part).get(part, ())
    return frozenset([plain, *found])


@lru_cache(maxsize=2**16)
def readings(form: str, language: str | None = None) -> frozenset[str]:
    """A word's lemmas, in both British and American spelling, and in full if it is contracted."""
    if not is_english(language):
        return lemmas(form, language) | _missed_verbs(form, str(language)) | {folded(form)}
    if form in _SHORT_FORMS:
        return frozenset((form, _SHORT_FORMS[form]))
    if form in FUNCTION_WORDS:
        return frozenset((form,))
    found = lemmas(form)
    if form.endswith("in") and len(form) > 4 and not word_classes(form):  # spillin'
        found |= lemmas(form + "g")
    return found | {_BRITISH.sub(lambda ending: _AMERICAN[ending[0]], lemma) for lemma in found}


@lru_cache(maxsize=2**16)
def headwords(word: str, language: str | None) -> frozenset[str]:
    """The lemmas that a word may have. It is among them only if it can be a lemma itself.

    >>> sorted(headwords("took", "en")), sorted(headwords("saw", "en"))
    (['take'], ['saw', 'see'])
    """
    if is_english(language):
        listed = () if word in FUNCTION_WORDS else english_lemmas(word)
        return frozenset(map(str.lower, listed)) or readings(word)
    if language == "fr" and not is_known(word, "fr"):
        word = _FRENCH_PRONOUNS.sub("", word)  # "dit-il"
    found = frozenset(map(folded, readings(word, language)))
    if language != "de":
        return found
    spellings = (word, word.capitalize())
    is_lemma = any(is_known(w, "de") and usual_lemma(w, "de") == w for w in spellings)
    return found if is_lemma else found - {folded(word)} or found


def dictionary_form(word: str, language: str) -> str:
    """One lemma for a word out of context, in lower case. A German noun needs its capital.

    Of an English word's several lemmas, simplemma's is taken: "holding" is "hold", "left" stays.

    >>> dictionary_form("shook", "en"), dictionary_form("left", "en"), dictionary_form("yeux", "fr")
    ('shake', 'left', 'oeil')
    """
    if is_english(language):
        found = english_lemmas(word.lower())
        if len(found) > 1:
            found &= {usual_lemma(word.lower(), "en")}
        return normalise(found.pop() if found else word)
    if len(word) > _LONGEST_WORD or not has_lemmas(language):
        return normalise(word, language)
    return normalise(usual_lemma(word, language), language)


def _missed_verbs(form: str, language: str) -> set[str]:
    """The verbs that simplemma does not give: "beißen" for "gebissen", "darse" for "darme"."""
    if language == "de" and _STRONG_FORM.fullmatch(form) and is_known(form, "de"):
        return {folded(normalise(verb)) for verb in german_verbs(form)}
    found = set()
    for pattern, ending in _JOINED_PRONOUNS.get(language, ()):
        if verb := re.fullmatch(pattern, form):
            stem = verb[1].replace("ándo", "ando").replace("éndo", "endo")
            infinitives = (lemma.removesuffix("e") for lemma in lemmas(stem, language))
            found |= {lemma + ending for lemma in infinitives if lemma.endswith("r")}
    return found


def past_forms(verb: str, language: str | None) -> frozenset[str]:
    """The past forms of an infinitive whose `readings` lack it: "prese" for "prendere"."""
    listed = _PAST_FORMS.get(language or "", "")
    return frozenset(re.findall(rf"(\w+):{re.escape(verb)}\b", listed))


def separated(verb: str, language: str) -> tuple[str, str] | None:
    """The prefix and the simple verb, if this is the infinitive of a separable one.

    >>> separated("abgeben", "de"), separated("beißen", "de")
    (('ab', 'geben'), None)
    """
    prefixes = _SEPARABLE_PREFIXES.get(language, "(?!)")
    parts = re.fullmatch(rf"({prefixes})(\w\w+n)", verb, re.VERBOSE)
    return (parts[1], parts[2]) if parts and is_known(parts[2], language) else None


def other_persons(form: str, language: str | None) -> frozenset[str]:
    """Outside English, the possessives that a dictionary's "sa" or "seinen" stands for."""
    if form not in _CITED_OWNERS.get(language or "", "").split():
        return frozenset()
    return grammar_of(language).possessives


@lru_cache(maxsize=2**16)
def verb_readings(form: str, language: str) -> frozenset[str]:
    """A word's lemmas outside English, and any verb that it could be a form of.

    These would mislead a search, which would take "à part" for a form of "partir".

    >>> "abgeben" in verb_readings("abgegeben", "de"), "tomar" in verb_readings("tomarle", "es")
    (True, True)
    """
    found = {form, *lemmas(_ELIDED.get(language, {}).get(form, form), language)}
    for listed in (_PAST_FORMS, _HOMOGRAPHS):
        found.update(re.findall(rf"\b{re.escape(form)}:(\w+)", listed.get(language, "")))
    participle = re.fullmatch(r"(\w{2,}?)(ge\w{3,})", form)
    if participle and language in _SEPARABLE_PREFIXES:
        found.update(participle[1] + verb for verb in verb_readings(participle[2], language))
    for word in tuple(found) if language in _ENCLITICS else ():
        if verb := re.fullmatch(rf"(\w\w+(?:r|ndo))(?:{_ENCLITICS[language]})", word):
            found |= lemmas(verb[1], language) | lemmas(f"{verb[1]}e", language)
    return frozenset(found)


def other_forms(word: str, attested: Container[str] = ()) -> set[str]:
    """A word, its inflections, and for a pronoun the same one of any other person.

    lemminflect's tables lack some forms, such as "leaped" and "chickened". Guessing at those is
    slow, so only the spellings that are `attested` are tried.

    >>> sorted(other_forms("took") - {"took"})
    ['take', 'taken', 'takes', 'taking']
    """
    import lemminflect

    # "her" is in two classes and stands for both. "you" may be a subject, so it stands for none.
    classes = [forms for forms in (OWNERS, OBJECTS, SELVES) if word in forms and word != "you"]
    if classes:
        return set().union(*classes)
    # Degree changes an expression: "at best" has no form "at good".
    readings = lemminflect.getAllLemmas(word)
    graded = {lemma for part in ("ADJ", "ADV") for lemma in readings.get(part, ())} - {word}
    forms = set(lemmas(word) - graded)
    for lemma in lemmas(word) - graded:
        for tag, inflected in lemminflect.getAllInflections(lemma).items():
            if not tag.startswith(("JJ", "RB")):
                forms.update(map(str.lower, inflected))
        # "can" may be a noun, but "could" has no form "cans".
        if lemma == word or word not in AUXILIARIES:
            tried = [form for form in possible_forms(lemma) - forms if form in attested]
            forms.update(form for form in tried if _is_inflection(form, lemma))
    return forms


def _is_inflection(form: str, lemma: str) -> bool:
    """Whether a form is that noun's or verb's, unlike "willing", "Harding" and "Bing"."""
    import lemminflect

    if listed := lemminflect.getAllLemmas(form):
        parts = ("NOUN",) if lemma in AUXILIARIES else ("NOUN", "VERB")
        return any(lemma in listed.get(part, ()) for part in parts)
    if lemma in FUNCTION_WORDS or lemma in AUXILIARIES:
        return False
    classes = word_classes(lemma)
    is_regular = form == f"{lemma}s" or re.search("(?:[sxzhoi]es|ed|ing)$", form) is not None
    can_inflect = not classes or bool(classes & {"NOUN", "VERB"})
    return is_regular and can_inflect and lemma in lemmas(form)


def possible_forms(lemma: str) -> set[str]:
    """Every spelling that might be a form of a lemma, and many that are no words."""
    import lemminflect

    forms = {short for short, full in _SHORT_FORMS.items() if full == lemma}
    for base in spellings(lemma):
        forms.update(*lemminflect.getAllInflections(base).values(), [base])
        forms.add(_UNLISTED_PARTICIPLES.get(base, base))
        for stem in (base, base[:-1], base + base[-1:], base[:-1] + "i"):
            forms.update(stem + ending for ending in ("s", "es", "ed", "ing", "in", "er", "est"))
    return forms


def spellings(word: str) -> set[str]:
    """A word, and how it would end in British spelling."""
    endings = [(ours, theirs) for theirs, ours in _AMERICAN.items() if word.endswith(ours)]
    return {word, *(word.removesuffix(ours) + theirs for ours, theirs in endings)}


@lru_cache(maxsize=2**16)
def word_classes(word: str) -> frozenset[str]:
    """Which of NOUN, VERB, AUX, ADJ and ADV a word can be; none if the tables lack it."""
    import lemminflect

    return frozenset(lemminflect.getAllLemmas(normalise(word)))


@lru_cache(maxsize=2**16)
def infinitive(word: str, language: str) -> str | None:
    """The infinitive of a word that can be a verb, in English or by `INFINITIVE_ENDINGS`.

    >>> infinitive("took", "en"), infinitive("prit", "fr"), infinitive("nahm", "de")
    ('take', 'prendre', 'nehmen')
    """
    if language == "en":
        import lemminflect

        return next(iter(lemminflect.getAllLemmas(word, "VERB").get("VERB", ())), None)
    endings = INFINITIVE_ENDINGS[language]
    if language == "de":
        verb = usual_lemma(word := respelled(word), language)
        if not (verb.islower() and verb.endswith(endings)):  # "stand" and "griff" are nouns too.
            missed = _missed_verbs(word, language)
            verb = missed.pop() if len(missed) == 1 else verb
        # Only a verb has a present participle, which "oben" and "selten" lack.
        has_participle = is_known(f"{verb}d", language) or verb.endswith("tun")
        is_verb = verb.islower() and verb.endswith(endings) and has_participle
        return normalise(verb) if is_verb else None
    # A Portuguese verb keeps its pronoun: "dirigiu-se" is a form of "dirigir-se".
    word, *pronoun = word.partition("-") if language == "pt" else (word,)
    # Only in French do the word's uses show whether a doubtful reading is a verb.
    doubtful = sorted(lemmas(word, language) - {word}) if language == "fr" else []
    for verb in (usual_lemma(word, language), *doubtful) if word else ():
        if verb.islower() and verb.endswith(endings) and is_known(verb, language):
            return "".join([normalise(verb), *pronoun])
    return None


def respelled(word: str) -> str:
    """A German word in lower case as it is spelled since 1901, if the dictionary has that.

    >>> respelled("that"), respelled("enthalten")
    ('tat', 'enthalten')
    """
    modern = word.replace("th", "t").replace("ey", "ei").replace("niß", "nis")
    return modern if modern != word and is_known(modern, "de") else word


def english_lemmas(word: str) -> set[str]:
    """The lemmas that lemminflect lists for a word, with no guess at one that it lacks."""
    import lemminflect

    return set().union(*lemminflect.getAllLemmas(word).values())


def usual_lemma(word: str, language: str) -> str:
    """The one lemma that simplemma gives, in its own case."""
    import simplemma

    return simplemma.lemmatize(word, _DICTIONARY_NAMES.get(language, language))


def has_lemmas(language: str) -> bool:
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return _DICTIONARY_NAMES.get(language, language) in SUPPORTED_LANGUAGES


def knows_forms(language: str) -> bool:
    """Whether all forms of a word can be found: by a dictionary, or because it has only one."""
    return language == "en" or language in UNINFLECTED or has_lemmas(language)


def is_known(word: str, language: str) -> bool:
    """Whether the dictionary of a language that has one holds a word."""
    import simplemma

    return simplemma.is_known(word, _DICTIONARY_NAMES.get(language, language))


def _simplemma_lemmas(word: str, language: str) -> frozenset[str]:
    plain = normalise(word)
    if not plain or len(plain) > _LONGEST_WORD or not has_lemmas(language):
        return frozenset([plain])
    # German tells "Fliegen" (flies) from "fliegen" (to fly) by the capital, which is lost here.
    spellings = (plain, plain.capitalize()) if language in ("de", "lb") else (plain,)
    found = {usual_lemma(spelling, language) for spelling in spellings}
    for ending, infinitive in _VERB_ENDINGS.get(language, ()):
        verb, changes = re.subn(rf"(?<=\w\w\w)(?:{ending})$", infinitive, plain)
        if changes and is_known(verb, language) and usual_lemma(verb, language) == verb:
            found.add(verb)
    if language in _REFLEXIVES and plain in _REFLEXIVES[language][1]:
        found.add(_REFLEXIVES[language][0])
    # The German dictionary has both "beissen" and "beißen".
    return frozenset([plain, *(folded(normalise(lemma)) for lemma in found)])
