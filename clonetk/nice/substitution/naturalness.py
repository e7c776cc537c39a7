"""Leave-one-out substitutions, and the NICE paper's two measures of them.

Naturalness is its equations 1 to 3, and semantic shift its equation 4.
"""

from collections.abc import Sequence
from functools import cache, partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from clonetk.core import UsageError, counted, log
from clonetk.corpus.arrays import FIRST_WORD, Phrase, Phrases
from clonetk.corpus.index import Index
from clonetk.models.embedding import DEFAULT_MODEL, Embed
from clonetk.nice.expressions import Entry, first_few
from clonetk.nice.indexes import corpus_language
from clonetk.nice.matching import Matcher, Matches
from clonetk.nice.mining.neighbours import nearest_words, substitution_counts
from clonetk.nice.mining.vectors import Vectors
from clonetk.nice.substitution.word_kinds import WordKinds
from clonetk.records import extended
from clonetk.records.schemas.expressions import MeasureRecord
from clonetk.text.patterns.notation import is_plain

MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# As its model card lists them, with "no" for Norwegian beside "nb".
_ITS_LANGUAGES = """ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt
    lv mk mn mr ms my nb nl no pl pt ro ru sk sl sq sr sv th tr uk ur vi zh"""
_USUAL_LENGTHS = (5, 30)
_MOST_CHARACTERS = 400
NO_SHIFT = MeasureRecord(
    semantic_distance=None, semantic_similarity=None, semantic_excess=None, semantic_sentences=None
)


class Substitution(NamedTuple):
    """An expression with one word changed, and how often the corpus has it."""

    phrase: Phrase
    uses: int


def word_count(phrase: Phrase) -> int:
    return sum(token >= FIRST_WORD for token in phrase)


def substitutions(
    index: Index, phrases: Sequence[Phrase], k: int, kinds: WordKinds | None = None
) -> list[list[Substitution]]:
    """S_E for each phrase: each word replaced in turn by each of its `k` nearest neighbours.

    The commonest come first, and among equals the nearest. With `kinds`, which the paper does
    not use, the neighbours are the nearest words of the same kind.
    """
    packed = Phrases.of(phrases)
    if kinds:
        nearest = kinds.nearest(packed, k)
    else:
        nearest = nearest_words(index, packed.words, index.word_counts, k)
    counts = substitution_counts(index.ngrams, packed, nearest).tolist()
    neighbours = nearest.tolist()
    found = []
    for phrase, start in zip(phrases, packed.edges.tolist(), strict=False):
        own = [
            Substitution((*phrase[:at], word, *phrase[at + 1 :]), counts[start + at][rank])
            for rank in range(k)
            for at in range(len(phrase))
            if (word := neighbours[start + at][rank]) >= 0
        ]
        found.append(sorted(own, key=lambda substitution: -substitution.uses))
    return found


def naturalness(count: int, counts: Sequence[int], words: int) -> MeasureRecord:
    """Sub_N per word, CR and MR from an expression's count and those of its substitutions.

    >>> naturalness(10, [6, 2, 0, 0], words=2)
    {'naturalness': 2.0, 'count_ratio': 0.8, 'match_ratio': 0.5}
    """
    if not count or not counts:
        return MeasureRecord(naturalness=None, count_ratio=None, match_ratio=None)
    cr = sum(counts) / count
    mr = sum(min(1, uses) for uses in counts) / len(counts)
    return MeasureRecord(naturalness=count * cr * mr / words, count_ratio=cr, match_ratio=mr)


def as_phrases(entries: Sequence[Entry], index: Index) -> list[Entry]:
    """The entries, with `forms` as the index cuts them.

    Substitution needs definite words, so a pattern is measured by its commonest form in the
    corpus, which its record names as `measured_form`.
    """
    matcher = Matcher(index)
    phrases = [
        entry._replace(forms=index.forms(entry.record["expression"]))
        if is_plain(entry.parts)
        else _commonest_form(entry, index, matcher)
        for entry in entries
    ]
    if patterns := [entry.record for entry in entries if not is_plain(entry.parts)]:
        log.info(
            'Measured %s by the commonest form; see "measured_form": %s',
            counted(len(patterns), "pattern"),
            first_few(patterns),
        )
    return phrases


def commonest_phrase(index: Index, matches: Matches) -> Phrase:
    """The tokens that the matches most often are. There must be a match."""
    return matches.phrases(index).most_common(1)[0][0]


def _commonest_form(entry: Entry, index: Index, matcher: Matcher) -> Entry:
    found = matcher.matches(entry)
    if not found:
        # The pattern's own text is no token of any index, so it is counted 0 times.
        record = extended(entry.record, MeasureRecord(measured_form=None))
        return entry._replace(record=record, forms=(f"({entry.record['expression']})",))
    phrase = commonest_phrase(index, found)
    record = extended(entry.record, MeasureRecord(measured_form=index.spell(phrase)))
    return entry._replace(record=record, forms=tuple(index.vocabulary[word] for word in phrase))


def default_model(index: Index, named: str | None, english: bool) -> str:
    """The embedding model for a corpus. `named` is its language, if the user gave that."""
    if english:
        return DEFAULT_MODEL
    language = corpus_language(index, named)
    if language and language not in _ITS_LANGUAGES.split():
        cause = f"no default embedding model knows the corpus's language, {language}"
        raise UsageError(cause, "Name one that does with --model, or give --no-semantic.")
    return MULTILINGUAL_MODEL


def semantic_shift(own: Vectors, others: Sequence[Vectors]) -> MeasureRecord:
    """The shift from an expression's sentences to each substitution's, given as unit vectors.

    The distance compares the means of equally many sentences on both sides. Means of few sentences
    lie further apart by chance alone, so beside it stands the excess, which does not depend on
    their number: the mean cosine between two of the expression's own sentences, less the mean
    cosine between one of its own and one of the substitution's.
    """
    others = [other for other in others if len(other)]
    if not len(own) or not others:
        return NO_SHIFT
    sizes = [min(len(own), len(other)) for other in others]
    similarity = fmean(
        _cosine(own[:size].mean(axis=0), other[:size].mean(axis=0))
        for size, other in zip(sizes, others, strict=True)
    )
    excess = None
    if len(own) > 1:
        within = (own @ own.T)[np.triu_indices(len(own), 1)].mean()
        excess = float(within) - fmean(float((own @ other.T).mean()) for other in others)
    return MeasureRecord(
        semantic_distance=1 - similarity,
        semantic_similarity=similarity,
        semantic_excess=excess,
        semantic_sentences=fmean(sizes),
    )


def measure_shifts(
    index: Index,
    families: Sequence[tuple[Phrase, Sequence[Phrase]]],
    embed: Embed,
    sentences: int,
    seed: int,
) -> list[MeasureRecord]:
    """The shift of each phrase to its attested substitutions. Each sentence is embedded once."""
    rows: dict[str, int] = {}
    sample = cache(partial(sample_sentences, index, most=sentences, seed=seed))

    def rows_of(texts: list[str]) -> list[int]:
        return [rows.setdefault(text, len(rows)) for text in texts]

    plan = []
    for phrase, attested in families:
        own = sample(phrase) if attested else []
        plan.append((rows_of(own), [rows_of(sample(other)[: len(own)]) for other in attested]))
    if not rows:
        return [NO_SHIFT] * len(plan)
    vectors = embed(list(rows))
    return [semantic_shift(vectors[own], [vectors[o] for o in others]) for own, others in plan]


def sample_sentences(index: Index, phrase: Phrase, most: int, seed: int) -> list[str]:
    """Distinct sentences that hold a phrase, at random, but those of a usual length first."""
    positions = np.random.default_rng([seed, *phrase]).permutation(index.ngrams.positions(phrase))
    positions = positions[: 50 * most]
    numbers = index.sentence_numbers(positions)
    lengths = index.sentence_lengths(numbers)
    unusual = (lengths < _USUAL_LENGTHS[0]) | (lengths > _USUAL_LENGTHS[1])
    texts: dict[int, str] = {}
    for at in np.argsort(unusual, kind="stable").tolist():
        if len(texts) == most:
            break
        if numbers[at] not in texts and (
            found := index.occurrence(int(positions[at]), len(phrase))
        ):
            text = _around(found.sentence, *found.span)
            if text not in texts.values():
                texts[numbers[at]] = text
    return list(texts.values())


def _around(sentence: str, start: int, end: int) -> str:
    """Models cut off a long sentence's end, where the phrase may be, so cut around it instead."""
    if len(sentence) <= _MOST_CHARACTERS:
        return sentence
    low = sentence.rfind(" ", 0, max(0, start - _MOST_CHARACTERS // 3)) + 1
    high = sentence.find(" ", end + _MOST_CHARACTERS // 3)
    return sentence[low:high] if high > 0 else sentence[low:]


def _cosine(one: Vectors, other: Vectors) -> float:
    return min(1.0, float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other))))
