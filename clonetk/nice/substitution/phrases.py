"""The run of words by which each expression is measured."""

from collections import Counter
from collections.abc import Sequence

from clonetk.core import counted, log
from clonetk.corpus.index import Index
from clonetk.nice.expressions import Entry, first_few
from clonetk.nice.matching import Matcher, Matches
from clonetk.records import extended
from clonetk.records.schemas.expressions import MeasureRecord
from clonetk.text.patterns.notation import is_plain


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


def commonest_phrase(index: Index, matches: Matches) -> tuple[int, ...]:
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
