"""Parts of speech from the taggers that HanTa bundles: C5 tags in English, and STTS in German."""

import math
from functools import cache, lru_cache
from pathlib import Path
from typing import Any


def tag(words: list[str], language: str = "en") -> list[str]:
    """The tag of each word of a sentence, or of a stretch of one."""
    tags: list[str] = _tagger(language).tag_sent([_plain(word) for word in words], taglevel=0)
    return tags


def tags_of(word: str, language: str) -> list[str]:
    """Every tag that a word can be given, however unlikely."""
    return [name for name, _ in _tagger(language).tag_word(_plain(word), cutoff=math.inf)]


@lru_cache(maxsize=2**16)
def lemma_as(word: str, name: str, language: str) -> str:
    """The lemma of a word that has this tag."""
    return str(_tagger(language).analyze(_plain(word), pos=name)[0])


@lru_cache(maxsize=2**17)
def possible_tags(word: str) -> frozenset[str]:
    """The tags that a word has with any likelihood, out of context."""
    return frozenset(name for name, _ in _tagger().tag_word(_plain(word), casesensitive=False))


def likeliest_tags(word: str) -> frozenset[str]:
    """A word's likeliest tag out of context, and any that is over a third as likely."""
    scored = _tagger().tag_word(_plain(word), casesensitive=False)
    return frozenset(name for name, log_p in scored if log_p > scored[0][1] - 1)


def _plain(word: str) -> str:
    """The tagger knows "I" only as a capital, and its time grows fast with a word's length."""
    return "I" if word == "i" else word[-24:]


@lru_cache(maxsize=2**16)
def is_german_name(word: str) -> bool:
    """Whether a German word with a capital is likelier a proper noun than anything else."""
    scored = _tagger("ger").tag_word(_plain(word).capitalize())
    return bool(scored) and scored[0][0] == "NE"


@lru_cache(maxsize=2**16)
def is_only_german_name(word: str) -> bool:
    """Whether the tagger knows a word, as it is written, for a proper noun and nothing else."""
    scored = _tagger("ger").tag_word(_plain(word))
    is_guess = not scored or scored[0][1] < -20
    return not is_guess and [name for name, _ in scored] == ["NE"]


@lru_cache(maxsize=2**16)
def german_class(word: str) -> str:
    """The likeliest STTS tag of a German word, as it is written."""
    scored = _tagger("ger").tag_word(_plain(word))
    return str(scored[0][0]) if scored else ""


def german_verbs(word: str) -> set[str]:
    """The verbs that a German word in lower case is likely to be a finite form or participle of."""
    tagger = _tagger("ger")
    scored = tagger.tag_word(word)
    likely = (name for name, log_p in scored if log_p > scored[0][1] - 2)
    return {tagger.analyze(word, pos=name)[0] for name in likely if name in ("VV(FIN)", "VV(PP)")}


def _tagger(language: str = "en") -> Any:
    return _loaded("ger" if language == "de" else language)


@cache
def _loaded(language: str) -> Any:
    from HanTa import HanoverTagger

    # The model is a pickle, and by its bare name HanTa would look in the working folder first.
    model = Path(HanoverTagger.__file__).with_name(f"morphmodel_{language}.pgz")
    tagger = HanoverTagger.HanoverTagger(str(model))
    # Most of the time would go on analysing the same rare words again.
    tagger.analyze_forward = lru_cache(maxsize=2**17)(tagger.analyze_forward)
    return tagger
