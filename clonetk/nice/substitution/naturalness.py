"""Leave-one-out substitutions, and equations 1 to 3 of the NICE paper."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from clonetk.core import counted, log
from clonetk.corpus.arrays import FIRST_WORD, Phrases
from clonetk.corpus.index import Index
from clonetk.nice.expressions import Entry, first_few
from clonetk.nice.matching import Matcher, Matches
from clonetk.nice.mining.neighbours import nearest_words, substitution_counts
from clonetk.nice.substitution.word_kinds import WordKinds
from clonetk.records import extended
from clonetk.records.schemas.expressions import MeasureRecord
from clonetk.text.patterns.notation import is_plain

Phrase = tuple[int, ...]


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
        nearest = nearest_words(
            packed.words, index["vectors"], index["vector_rows"], index.word_counts, k
        )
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
    tokens = index.tokens
    uses = Counter(
        tuple(tokens[first : last + 1].tolist())
        for first, last in zip(matches.first.tolist(), matches.last.tolist(), strict=True)
    )
    return uses.most_common(1)[0][0]


def _commonest_form(entry: Entry, index: Index, matcher: Matcher) -> Entry:
    found = matcher.matches(entry)
    if not found:
        # The pattern's own text is no token of any index, so it is counted 0 times.
        record = extended(entry.record, MeasureRecord(measured_form=None))
        return entry._replace(record=record, forms=(f"({entry.record['expression']})",))
    phrase = commonest_phrase(index, found)
    record = extended(entry.record, MeasureRecord(measured_form=index.spell(phrase)))
    return entry._replace(record=record, forms=tuple(index.vocabulary[word] for word in phrase))
