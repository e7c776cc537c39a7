"""Naming the expressions of a file that does not: each is its lemmas."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from clonetk.idioms.formats.reading import Reading
from clonetk.idioms.formats.tagged.sentences import Word

_SENTENCES_SAMPLED = 200


def task_names(
    expressions: Sequence[Sequence[Word]], texts: Sequence[str], reading: Reading
) -> list[str]:
    """A name for each expression. The same lemmas in any order are one, as PARSEME counts them.

    So "make a decision" and "a decision was made" are one task, in the commoner order.
    """
    from clonetk.corpus.formats.tokens import spaced
    from clonetk.text.languages import detect_language

    language = reading.language
    if language is None and not all(word.lemma for words in expressions for word in words):
        language = detect_language(" ".join(texts[:: len(texts) // _SENTENCES_SAMPLED + 1]))
    keys = []
    orders: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for words in expressions:
        lemmas = [
            word.lemma or _lemma(word.form, language or "en", is_first=place == 0)
            for place, word in enumerate(words)
        ]
        keys.append(tuple(sorted(lemma.casefold() for lemma in lemmas)))
        orders[keys[-1]][spaced(lemmas).replace(" - ", "-")] += 1
    for key, names in orders.items():
        reading.task_names.setdefault(key, max(sorted(names), key=names.__getitem__))
    return [reading.task_names[key] for key in keys]


def _lemma(form: str, language: str, is_first: bool) -> str:
    from clonetk.text.lemmas import lemmas
    from clonetk.text.tokens import normalise

    if language == "en":
        return _english_lemma(form, is_first)
    # The readings always include the word itself. Of the others, a verb's is the longest.
    word = normalise(form, language)
    return max(sorted(lemmas(word, language) - {word}), key=len, default=word)


def _english_lemma(form: str, is_first: bool) -> str:
    """An idiom's first word is a verb if it can be, and a later one a noun."""
    import lemminflect

    from clonetk.text.lemmas import infinitive, word_classes
    from clonetk.text.tokens import normalise

    word = normalise(form)
    if word.startswith("'"):
        return word
    classes = word_classes(word)
    if "VERB" in classes and (is_first or classes <= {"VERB", "AUX"}):
        return infinitive(word, "en") or word
    return str(next(iter(lemminflect.getAllLemmas(word, "NOUN").get("NOUN", ())), word))
