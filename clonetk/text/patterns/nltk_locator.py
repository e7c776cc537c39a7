"""Finding a verb-noun idiom as CLoNE does (section 3.2): with NLTK's tagger and WordNet."""

from functools import cache
from typing import Any

from clonetk.core import DataError, UsageError, excerpt
from clonetk.text.patterns.terms import pattern_of, words_of


def locate(sentence: str, idiom: str, language: str | None = None) -> tuple[int, int] | None:
    """From the verb to the noun, of the nearest two. Words that are tagged as such come first."""
    if language not in (None, "en"):
        raise UsageError("--locator nltk knows only English", "Use --locator rules.")
    orders = pattern_of(idiom).orders
    if not orders or len(orders[0].terms) != 2 or any(term.query for term in orders[0].terms):
        cause = f"--locator nltk finds a verb and a noun, which {excerpt(idiom)} is not"
        raise DataError(cause, "Use --locator rules.")
    tagger, lemmatise = _tools()
    words = words_of(sentence)
    tags = [tag for _, tag in tagger.tag([sentence[word.start : word.end] for word in words])]

    def places(form: str, part: str) -> list[tuple[bool, int]]:
        wanted = {form, lemmatise(form, part)}
        return [
            (not tags[at].startswith(part.upper()), at)
            for at, word in enumerate(words)
            if word.form in wanted or lemmatise(word.form, part) in wanted
        ]

    verb, noun = orders[0].terms
    nouns = places(noun.form, "n")
    pairs = [
        (not_verb + not_noun, abs(v - n), min(v, n), max(v, n))
        for not_verb, v in places(verb.form, "v")
        for not_noun, n in nouns
        if v != n
    ]
    if not pairs:
        return None
    *_, first, last = min(pairs)
    return words[first].start, words[last].end


@cache
def _tools() -> tuple[Any, Any]:
    from nltk.stem import WordNetLemmatizer
    from nltk.tag import PerceptronTagger

    try:
        lemmatise = WordNetLemmatizer().lemmatize
        lemmatise("beans", "n")
        return PerceptronTagger(), lemmatise
    except LookupError as error:
        cause = "NLTK's WordNet or tagger is missing"
        fix = "Run `python -m nltk.downloader wordnet averaged_perceptron_tagger_eng`"
        if "writable by" in str(error):
            cause = "NLTK refuses its data because other accounts can write to it"
            fix = "Make the nltk_data folder private with `chmod -R go-w`"
        raise UsageError(cause, f"{fix}, or use --locator rules.") from None
