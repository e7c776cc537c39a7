"""`find`: the sentences of a corpus in which expressions occur."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from clonetk.core import DataError, UsageError, counted, fold, log, signature, track
from clonetk.core.settings import called_with
from clonetk.corpus.arrays import PAUSE
from clonetk.corpus.index import Index, Occurrence
from clonetk.nice.examples import Examples
from clonetk.nice.expressions import Entry, expression_id, first_few
from clonetk.nice.indexes import Search, corpus_language, reading_settings
from clonetk.nice.matching import Matches
from clonetk.nice.settings import FindArguments
from clonetk.records import Record, extended
from clonetk.records.schemas.expressions import (
    Dropped,
    ExpressionRecord,
    OccurrenceRecord,
    TranslationRecord,
    without,
)

# A record with any of these describes one sentence, so its fields are not true of the others.
_SENTENCE_FIELDS = {
    "sentence",
    "context",
    "text",
    "span",
    "gaps",
    "offsets",
    "label",
    "split",
    "target",
}
_RESERVED = {
    *_SENTENCE_FIELDS,
    *TranslationRecord.__optional_keys__,
    *("task", "idiom", "input", "usage", "prediction", "group", "rank", "index"),
}


@called_with(FindArguments)
def find(asked: FindArguments) -> Iterator[OccurrenceRecord]:
    """The occurrences of each expression in corpus order: all, or `per_expression` at random.

    With `best`, so many of the best examples of each, best first.
    Only sentences of `min_words` to `max_words` words are taken (0 for no limit). With no `corpus`,
    they come from the folder `index`, or else from the index that the records name.
    """
    search = Search(asked, "find", asked.english)
    index, sample = search.index, asked.per_expression
    stamp = signature(
        **reading_settings(index, asked),
        per_expression=sample,
        best=asked.best or None,
        context=asked.context or None,
        **search.matching_settings(),
        min_words=asked.min_words,
        max_words=asked.max_words,
        seed=asked.seed if sample else None,
    )
    if asked.context:
        _refuse_missing_passages(index)
    examples = Examples(index, corpus_language(index, asked.language)) if asked.best else None
    written: Counter[int] = Counter()
    unfit = 0
    for number, entry in enumerate(track(search.entries, "finding")):
        matches = search.matcher.matches(entry)
        matches = matches[search.keeps(matches.first)]
        usable = _usable(index, matches, asked.min_words, asked.max_words)
        unfit += len(matches) - len(usable)
        if 0 < sample < len(usable):
            rng = np.random.default_rng([asked.seed, int(expression_id(entry.key), 16)])
            usable = usable[np.sort(rng.permutation(len(usable))[:sample])]
        usable, scores = examples.best(usable, asked.best) if examples else (usable, [])
        for occurrence in occurrences_of(search, entry, usable, asked.context, stamp):
            if scores:
                occurrence["example_score"] = scores[written[number]]
            written[number] += 1
            yield occurrence
    _summarise([entry.record for entry in search.entries], written, unfit, asked)


def _usable(index: Index, matches: Matches, least: int, most: int) -> Matches:
    """The matches whose sentence is of the length asked for."""
    words = index.sentence_lengths(index.sentence_numbers(matches.first))
    fits = words >= least
    if most:
        fits &= words <= most
    return matches[fits]


def occurrences_of(
    search: Search, entry: Entry, matches: Matches, context: int = 0, stamp: str = ""
) -> Iterator[OccurrenceRecord]:
    """A record for each match, with `context` sentences on each side, and a signature."""
    index, copied, name = search.index, _copied_fields(entry.record), expression_id(entry.key)
    columns = (matches.first, matches.last, matches.fillers, matches.gaps)
    for first, last, fillers, gaps in zip(*(column.tolist() for column in columns), strict=True):
        found = _in_its_sentence(index, first, last)
        occurrence = OccurrenceRecord(
            id=f"{name}-{first}",
            sentence=found.sentence,
            span=list(found.span),
            source=index.source_of(found.document),
        )
        if found.line is not None:
            occurrence["line"] = found.line
        if fillers:
            occurrence["fillers"] = [_filler(index, *filler) for filler in fillers]
        if gaps := [_gap(index, first, *gap) for gap in gaps if gap[0] >= 0]:
            occurrence["gaps"] = gaps
        if context:
            occurrence |= _neighbours(index, first, last, found.document, context)
        occurrence |= OccurrenceRecord(expression_id=entry.record["id"], signature=stamp)
        yield with_metadata(extended(copied, occurrence), index.metadata_at(first))


def _in_its_sentence(index: Index, first: int, last: int) -> Occurrence:
    """Run-on text is stored in pieces, which are joined where a match runs across them."""
    if found := index.occurrence(first, last - first + 1):
        return found
    head, tail = index.occurrence(first, 1), index.occurrence(last, 1)
    assert head and tail
    low, high = index.sentence_numbers(np.array([first, last])).tolist()
    sentence = " ".join(map(index.sentence, range(low, high + 1)))
    end = len(sentence) - len(tail.sentence) + tail.span[1]
    return head._replace(sentence=sentence, span=(head.span[0], end))


def _neighbours(index: Index, first: int, last: int, document: int, most: int) -> OccurrenceRecord:
    """The sentences on each side of a match's own, as far as its document goes."""
    start, end = index.stretches.document_edges[document : document + 2]
    lowest, low, high, highest = index.sentence_numbers(np.array([start, first, last, end - 1]))
    return OccurrenceRecord(
        before=list(map(index.sentence, range(max(int(low) - most, lowest), low))),
        after=list(map(index.sentence, range(high + 1, min(int(high) + most, highest) + 1))),
    )


def _refuse_missing_passages(index: Index) -> None:
    """An index that holds only one speaker's turns lacks the sentences between them."""
    keys = {fold(condition.partition("=")[0]) for condition in index.options.get("where", ())}
    for stretch, document in enumerate(index.stretches.documents.tolist() if keys else ()):
        own = index.stretches.metadata(stretch).items() - index.metadata(document).items()
        if any(fold(key) in keys for key, _ in own):
            cause = "--where has left out parts of documents, which --context would need"
            raise UsageError(cause, "Search the whole corpus, and choose records by their fields.")


def _filler(index: Index, first: int, last: int) -> str:
    found = _in_its_sentence(index, first, last) if first >= 0 else None
    return found.sentence[slice(*found.span)] if found else ""


def _gap(index: Index, match: int, first: int, last: int) -> list[int]:
    """All but the spaces between the words on either side of a gap, in its match's sentence."""
    start = _in_its_sentence(index, match, first - 1).span[1]
    after = last + 1 + int(index.tokens[last + 1] == PAUSE)
    following, whole = _in_its_sentence(index, after, after), _in_its_sentence(index, match, after)
    text = whole.sentence[start : whole.span[1] - (following.span[1] - following.span[0])]
    return [start + len(text) - len(text.lstrip()), start + len(text.rstrip())]


def with_metadata(record: OccurrenceRecord, metadata: Mapping[str, str]) -> OccurrenceRecord:
    """A key that is taken, or that the next command would act on, gets the prefix `document_`."""
    fields: Record = dict(record)
    for key, value in metadata.items():
        name = f"document_{key}" if fold(key) in _RESERVED else key
        while name in fields:
            name = f"document_{name}"
        fields[name] = value
    return extended(fields, OccurrenceRecord())


def _copied_fields(record: ExpressionRecord) -> Record:
    """The fields that each occurrence repeats. Only clonetk's own records have a signature."""
    fields = without(record, Dropped.BY_FIND) if "signature" in record else dict(record)
    if _SENTENCE_FIELDS.intersection(map(fold, fields)):
        return {"expression": record["expression"]}
    return fields


def _summarise(
    given: list[ExpressionRecord], written: Counter[int], unfit: int, asked: FindArguments
) -> None:
    passed = f"{counted(unfit, 'occurrence')} in sentences too short or too long"
    if not written:
        cause = f"there are only {passed}" if unfit else f"the corpus lacks {first_few(given)}"
        wider = "" if asked.loose else f", or try {'--loose' if asked.inflect else '--inflect'}"
        fix = "Change --min-words or --max-words." if unfit else f"Check the list{wider}."
        raise DataError(cause, fix)
    found = f"{counted(written.total(), 'occurrence')} of {counted(len(written), 'expression')}"
    log.info("Wrote %s.%s", found, f" Passed over {passed}." if unfit else "")
    wanted = asked.per_expression or asked.best
    if few := sum(count < wanted for count in written.values()):
        log.info("There were fewer than %d for %s.", wanted, counted(few, "expression"))
    if missing := [item for number, item in enumerate(given) if number not in written]:
        log.warning(
            "Found none for %s: %s", counted(len(missing), "expression"), first_few(missing)
        )
