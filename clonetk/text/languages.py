"""Naming a language, and telling which one a text is in."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from clonetk.core import UsageError, excerpt

UNDETERMINED = "und"
"""The code for a language that is not known, and so has no lemmas."""
UNINFLECTED = ("zh", "th", "lo", "km", "my", "vi")
"""Languages whose words have one form, and so need no lemmas."""

_SAMPLES, _SAMPLE_LENGTH = 20, 500
_NO_LANGUAGE = "zxx"
_LEAST_PROBABILITY = 0.5
_ODDS_AGAINST_ENGLISH = 100
"""A few words prove little: "By my word!" is three times as likely to be Afrikaans."""


def language_code(name: str) -> str:
    """The ISO 639 code of a language that is given by its code or its name.

    >>> language_code("French"), language_code("pt_BR"), language_code("deu")
    ('fr', 'pt', 'de')
    """
    import langcodes

    try:
        known = langcodes.tag_is_valid(name.strip())
        code = (langcodes.get if known else langcodes.find)(name.strip()).language
    except LookupError:
        code = None
    if not code:
        fix = "Give a code such as fr, or a name such as French."
        raise UsageError(f"there is no language {excerpt(name)}", fix)
    return code


@lru_cache(maxsize=256)
def known_language(name: str) -> str | None:
    """The `language_code`, or None, since a record's field of that name may mean something else."""
    try:
        return language_code(name)
    except UsageError:
        return None


def is_english(language: str | None) -> bool:
    """Text in no known language is taken for English."""
    return language in (None, "en")


def detect_language(text: str) -> str | None:
    """The code of the language that most of a text is in, or None if it cannot be told."""
    code, probability = _identifier().classify(_sample(text))
    return code if code != _NO_LANGUAGE and probability >= _LEAST_PROBABILITY else None


def language_of(sentences: Iterable[str]) -> str | None:
    """The language of a set of sentences, whatever their order."""
    return detect_language(" ".join(sorted(set(sentences))))


def language_or_english(sentences: Iterable[str]) -> str:
    """Their language if it is plainly not English, and else "en"."""
    ranked = _identifier().rank(_sample(" ".join(sorted(set(sentences)))))
    code, probability = ranked[0]
    least = max(_LEAST_PROBABILITY, _ODDS_AGAINST_ENGLISH * dict(ranked)["en"])
    return str(code) if code != _NO_LANGUAGE and probability >= least else "en"


def _sample(text: str) -> str:
    """Stretches from all over a long text, so that a preface or a licence does not decide."""
    if len(text) <= _SAMPLES * _SAMPLE_LENGTH:
        return text
    starts = range(0, len(text), len(text) // _SAMPLES)
    return " ".join(text[start : start + _SAMPLE_LENGTH] for start in starts)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # Three-letter codes name varieties, such as Nigerian Pidgin, that draw short texts away.
    identifier.set_languages([_NO_LANGUAGE, *(c for c in identifier.labels if len(c) == 2)])
    return identifier
