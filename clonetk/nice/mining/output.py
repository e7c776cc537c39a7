"""Which of an index's candidates `mine-nice` writes, in what order, and what it says of them."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from clonetk.core import DataError, UsageError, counted, digest, log, signature, track
from clonetk.corpus.arrays import Floats, Longs, Mask
from clonetk.corpus.index import Index
from clonetk.corpus.settings import CorpusOptions
from clonetk.nice.expressions import Expressions, checked_entries, expression_id
from clonetk.nice.indexes import reading_settings
from clonetk.nice.mining.candidates import Candidates, Phrase, unpacked
from clonetk.nice.mining.filters import CATEGORIES, Filters
from clonetk.nice.mining.like import Likeness, Words, like_scores
from clonetk.nice.mining.ranking import DEFAULT_RANKING, RANKINGS, SIGNALS, with_signals
from clonetk.nice.mining.types import FORMULA, TYPES
from clonetk.records import extended
from clonetk.records.schemas.expressions import ExpressionRecord
from clonetk.text.tokens import phrase_forms

# MERGED rows:
# A table's candidates as records, and as what `like_scores` reads.

_SLOT = "X"


def candidate_record(
    index: Index,
    table: Candidates,
    number: int,
    score: float,
    category: str | None,
    with_forms: bool,
) -> ExpressionRecord:
    """A candidate's record, with its `rank` still to be set."""
    expression = table.citations.get(number) or index.spell(table.phrases.phrase(number))
    is_frame = _SLOT in expression.split(" ")
    key = checked_entries([expression])[0].key if is_frame else phrase_forms(expression)
    record = ExpressionRecord(
        id=expression_id(key),
        expression=expression,
        rank=0,
        score=_json_number("score", score),
        type=TYPES[table.arrays["type"][number]],
    )
    values = {name: _json_number(name, table.arrays[name][number]) for name in SIGNALS}
    sentence = index.sentence_numbers(np.array([int(table.arrays["example"][number])]))
    last = ExpressionRecord(category=category, example=index.sentence(int(sentence[0])))
    if with_forms:
        forms = table.forms(number)
        last |= {"forms": list(map(index.spell, forms)), "form_counts": list(forms.values())}
    return extended({**record, **values}, last)


def likeness_to(
    examples: Expressions, index: Index, table: Candidates, default: Floats
) -> Likeness:
    """An example may name a pooled candidate by its citation form, or by any of its forms."""

    def spelled(phrase: Phrase) -> Words:
        return tuple([index.vocabulary[word] for word in phrase])

    words = list(map(spelled, unpacked(table.phrases)))
    forms = {}
    for number, citation in table.citations.items():
        if _SLOT in citation.split(" "):
            cut = [(w,) if w == _SLOT else index.forms(w) for w in citation.split(" ")]
            words[number] = sum(cut, ())
        else:
            words[number] = index.forms(citation)
            forms[number] = list(map(spelled, table.forms(number)))
    signals = {name: table.arrays[name] for name in (*SIGNALS, "type")}
    return like_scores(signals, words, default, examples, tokenise=index.forms, forms=forms)


def _json_number(name: str, value: float) -> float | None:
    if name.endswith("count"):
        return int(value)
    return None if math.isnan(value) else round(float(value), 6)


# MERGED output:
# Which of an index's candidates `mine-nice` writes, in what order, and what it says of them.

_LOOKUPS_MAPPED = 100


@dataclass(frozen=True)
class Choice:
    """The arguments of `mine_nice` that do not decide the index."""

    top: int
    rank: str
    keep_all: bool
    min_words: int
    type: str | None
    lemmas: bool
    idioms: set[tuple[str, ...]] | None
    examples: Expressions | None

    def __post_init__(self) -> None:
        if self.rank not in RANKINGS:
            fix = f"Give one of {', '.join(RANKINGS)}."
            raise UsageError(f"there is no ranking {self.rank!r}", fix)
        if self.type is not None and self.type not in TYPES:
            raise UsageError(f"there is no type {self.type!r}", f"Give one of {', '.join(TYPES)}.")


def chosen_records(
    index: Index,
    table: Candidates,
    choice: Choice,
    options: CorpusOptions,
    english: bool,
    min_count: int,
) -> list[ExpressionRecord]:
    """The best candidates that pass the filters."""
    # The other rankings are the paper's and its baselines, which know only merged units.
    is_ranked = table.arrays["segmented_count"] >= (0 if choice.rank == DEFAULT_RANKING else 1)
    if not (total := int(is_ranked.sum())):
        fix = "Give more text, or lower --min-count or --theta."
        raise DataError("no candidate was found", fix)
    _warn_of_skipped_filters(index, english, choice.idioms is not None)
    table = Candidates(with_signals(index, table.arrays))
    scores, likeness = RANKINGS[choice.rank](table.arrays), None
    if choice.examples is not None:
        likeness = likeness_to(choice.examples, index, table, scores)
        scores, is_ranked = likeness.scores, is_ranked & ~likeness.is_example
    order = _in_order(table, scores, is_ranked, choice)
    left_out: Counter[str] = Counter()
    filters = Filters(index, choice.idioms or (), english)
    passing = _filtered(index, table, order, filters, choice, left_out)
    most = min(choice.top or len(order), len(order))
    records = [
        candidate_record(index, table, number, scores[number], category, choice.lemmas)
        for number, category in track(islice(passing, most), "filtering", most)
    ]
    if not records:
        wanted = f"is of the type {choice.type} and passed" if choice.type else "passed"
        cause = f"none of the {counted(total, 'candidate')} {wanted} the filters"
        raise DataError(cause, "Give --keep-all, a lower --min-words, or more text.")
    stamp = _signature(index, choice, options, english, likeness.digest if likeness else None)
    for place, record in enumerate(records, 1):
        record.update({"rank": place, "ranking": choice.rank, "index": str(index.folder)})
        record["signature"] = stamp
    words = int(index["mined_words"][0])
    _report_repeats(index, words)
    found = f"{counted(total, 'candidate')} used {min_count} times or more"
    _summarise(records, f"{found} in {counted(words, 'word')}", left_out)
    return records


def _in_order(table: Candidates, scores: Floats, is_ranked: Mask, choice: Choice) -> Longs:
    """The ranked candidates of the wanted length and type, best first."""
    is_wanted = is_ranked & (np.diff(table.phrases.edges) >= choice.min_words)
    if choice.type is not None:
        is_wanted &= table.arrays["type"] == TYPES.index(choice.type)
    order = np.lexsort((-table.arrays["count"], -scores))
    wanted: Longs = order[is_wanted[order]]
    return wanted


def _signature(
    index: Index, choice: Choice, options: CorpusOptions, english: bool, like: str | None
) -> str:
    return signature(
        corpus=index.manifest["corpus"],
        lines=options.lines,
        **reading_settings(index, options),
        **index.manifest["settings"],
        rank=choice.rank,
        keep_all=choice.keep_all,
        min_words=choice.min_words,
        type=choice.type,
        lemmas=choice.lemmas or None,
        like=like,
        english=english,
        idioms=digest(sorted(choice.idioms), 8) if choice.idioms else None,
    )


def _filtered(
    index: Index,
    table: Candidates,
    order: Longs,
    filters: Filters,
    choice: Choice,
    left_out: Counter[str],
) -> Iterator[tuple[int, str | None]]:
    """Each candidate's number and category. `left_out` counts the filtered ones."""
    for tried, number in enumerate(order.tolist()):
        if tried % _LOOKUPS_MAPPED == 0:
            index.shards.release()
        phrase, capitals = table.phrases.phrase(number), table.capitals(number).tolist()
        if choice.rank == DEFAULT_RANKING:
            is_formula = table.arrays["type"][number] == FORMULA
            category = filters.default_category(phrase, capitals, is_formula)
        else:
            category = filters.category(phrase, capitals)
        if category and not choice.keep_all:
            left_out[category] += 1
        else:
            yield number, category


def _warn_of_skipped_filters(index: Index, english: bool, has_idioms: bool) -> None:
    if not english:
        log.warning(
            "The corpus is not taken for English, so the English-only steps are off: nominal "
            "compounds and compound verbs are not filtered, and idioms match only as listed. "
            "--english turns them on."
        )
    if not index.is_cased:
        log.warning("The corpus is all in one case, so names cannot be told from other words.")
    if not has_idioms:
        log.info("Known idioms were not removed: --idioms FILE does that.")


def _report_repeats(index: Index, mined_words: int) -> None:
    total = int(index.word_counts.sum())
    if mined_words < total:
        log.info(
            "Set aside %s (%.1f%%) in %s repeated from an earlier document.",
            counted(total - mined_words, "word"),
            100 * (total - mined_words) / total,
            counted(len(index["repeated_spans"]), "passage"),
        )


def _summarise(records: list[ExpressionRecord], found: str, left_out: Counter[str]) -> None:
    passed = ", ".join(f"{left_out[name]:,} {name}" for name in CATEGORIES if left_out[name])
    log.info("Wrote %s of %s.%s", f"{len(records):,}", found, passed and f" Left out: {passed}.")
    if unknown := sum(record["distance"] is None for record in records):
        log.info(
            "`distance` is null for %s: never merged, or of words too rare to have vectors.",
            counted(unknown, "candidate"),
        )
