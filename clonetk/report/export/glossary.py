"""A glossary: one page with an entry for each expression.

An entry is made from all the records of its expression: those of `mine-nice`, `tally`, `measure`
and `find`. Where there is a corpus or an index, such records are made afresh from it.
"""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import chain, islice, repeat
from typing import Any

from clonetk.core import DataError, UsageError, counted, fold, log, signature, track
from clonetk.corpus.index import Index
from clonetk.corpus.metadata import FILE
from clonetk.corpus.settings import CorpusOptions
from clonetk.nice.collocations import DEFAULT_WINDOW, Collocations
from clonetk.nice.examples import Examples
from clonetk.nice.expressions import first_few
from clonetk.nice.finding import occurrences_of
from clonetk.nice.indexes import Search, corpus_language, reading_settings
from clonetk.nice.matching import Matches
from clonetk.nice.settings import SearchArguments
from clonetk.nice.subcorpora import Subcorpora
from clonetk.records import checked
from clonetk.records.grouping import group_by, grouped
from clonetk.records.rows import located
from clonetk.records.schemas.expressions import ExpressionRecord
from clonetk.records.upgrade import signed_settings
from clonetk.report.export.marks import mark_of
from clonetk.report.export.page import pieces, rendered
from clonetk.report.settings import ExportArguments
from clonetk.text.tokens import normalise_phrase

MOST_ENTRIES = 10_000

_MOST_LISTED = 10
"""Of an entry's forms, collocates, fillers and parts."""
_MOST_EXAMPLES = 3
_MOST_BARS = 24
_LEAST_TOGETHER = 2
_SPELLINGS_READ = 5
_DOCUMENTS_SAMPLED = 1000
_NUMBERS = ("count", "per_million", "documents", "log_dice", "example_score", "votes", "judges")
_JUDGED_FIELDS = ("type", "definition", "accepted", "votes", "judges", "comments")
"""The fields that hold in any corpus."""
_KINDS = ("span", "collocate", "filler", "subcorpus")
_VERDICTS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_COUNTED = {
    "exact": "Each is counted only in the forms that were listed.",
    "inflect": "Other forms of the words are counted too.",
    "loose": "Inflected, interrupted and passive uses are counted too.",
}

Records = Sequence[Mapping[str, Any]]
Groups = dict[str, list[Mapping[str, Any]]]
"""The records of each expression."""


def glossary(records: Records, asked: ExportArguments) -> str:
    groups: Groups = defaultdict(list)
    for record in records:
        name = checked(record, ExpressionRecord, "expression")["expression"]
        groups[normalise_phrase(name)].append(record)
    if len(groups) > MOST_ENTRIES:
        cause = f"there are {len(groups):,} expressions, and a page holds at most {MOST_ENTRIES:,}"
        raise DataError(cause, "Take the first with `head`, or make several pages.")
    about: dict[str, Any] = {}
    if asked.text or _are_indexed(records):
        groups, about = _looked_up(groups, asked)
    elif asked.has_search_flags:
        raise UsageError("--inflect, --loose, --by and --bin need a corpus", "Give --text CORPUS.")
    entries = [_entry(name, own) for name, own in groups.items()]
    log.info("Wrote a glossary of %s.", counted(len(entries), "expression"))
    return rendered("glossary", title=asked.title or "Glossary", entries=entries, **about)


def _are_indexed(records: Records) -> bool:
    """Whether all name one index that is still there, and none was measured in a part of it."""
    folder, *others = {str(record.get("index") or "") for record in records}
    is_part = any("per_million" in each and "where" in signed_settings(each) for each in records)
    if others or is_part or not folder:
        return False
    if not os.path.isdir(folder):
        log.warning("%s is gone, so entries show what records hold. --text adds the rest.", folder)
    return os.path.isdir(folder)


def _looked_up(groups: Groups, asked: ExportArguments) -> tuple[Groups, dict[str, Any]]:
    """New records for each expression, and what the page says of them all."""
    # What `measure` or `find` was asked to count, the glossary counts too.
    signed = (signed_settings(record).items() for own in groups.values() for record in own)
    earlier = {name: value for name, value in chain.from_iterable(signed) if value != "no"}
    listed = [record for own in groups.values() for record in _to_search(own)]
    options = asdict(asked.only(CorpusOptions))
    options["inflect"] = asked.inflect or "inflect" in earlier
    options["loose"] = asked.loose or "loose" in earlier
    search = Search(SearchArguments(listed, asked.text, bad=asked.bad, **options), "export --text")
    index, language = search.index, corpus_language(search.index, asked.language)
    # A corpus that has an index is never opened, so `Output` cannot know it for an input.
    inputs = filter(None, [*index.manifest["sources"], asked.metadata])
    if asked.out and os.path.realpath(asked.out) in map(os.path.realpath, inputs):
        raise UsageError("--out names one of the inputs", "Name another file.", str(asked.out))
    by, width = _spread_key(index, asked, earlier)
    whole = Subcorpora(index, None, None)
    parts = Subcorpora(index, by, None, width) if by else None
    near, examples = Collocations(search, whole), Examples(index, language)
    filled: Groups = {}
    missing = []
    for entry in track(search.entries, "looking up"):
        name, matches = entry.record["expression"], search.matcher.matches(entry)
        records = filled[name] = [
            {key: each[key] for key in _JUDGED_FIELDS if key in each} for each in groups[name]
        ]
        records.append({**whole.frequencies(matches.first)[0], **_forms(index, matches)})
        if not len(matches):
            missing.append(entry.record)
            continue
        records += parts.frequencies(matches.first) if parts else []
        collocates = near.collocates(matches, DEFAULT_WINDOW)
        records += islice((c for c in collocates if c["count"] >= _LEAST_TOGETHER), _MOST_LISTED)
        records += near.fillers(matches)
        records += occurrences_of(search, entry, examples.best(matches, _MOST_EXAMPLES)[0])
    if missing:
        log.warning(
            "The corpus lacks %s: %s", counted(len(missing), "expression"), first_few(missing)
        )
    size = f"{counted(whole.words[0], 'word')} of {counted(index.document_count, 'document')}"
    settings = reading_settings(index, asked) | search.matching_settings()
    return filled, {
        "language": language,
        "summary": f" in {size}. {_COUNTED[search.strictness]}",
        "signature": signature(**settings, by=by, bin=width),
    }


def _to_search(records: Sequence[Mapping[str, Any]]) -> Iterable[Mapping[str, Any]]:
    """One record of an expression, or one for each set of forms that goes by its name."""
    distinct = {str(each.get("forms")): each for each in records if "span" not in each}
    return distinct.values() or records[:1]


def _spread_key(
    index: Index, asked: ExportArguments, earlier: Mapping[str, str]
) -> tuple[str | None, int | None]:
    """The key and bin of the spread: as asked, or as measured, or by year, or else by file."""
    if asked.by or asked.bin:
        return asked.by or earlier.get("by", "year"), asked.bin
    if "by" in earlier:
        return earlier["by"], int(earlier.get("bin", 0)) or None
    documents = range(0, index.document_count, index.document_count // _DOCUMENTS_SAMPLED + 1)
    fields = (field for document in documents for field in index.metadata(document).items())
    years = {int(value) for key, value in fields if fold(key) == "year" and value.isdecimal()}
    if len(years) > 1:
        span = max(years) - min(years)
        return "year", 1 if span < 12 else 10 if span < 150 else 50 if span < 750 else 100
    return FILE if len(index.manifest["sources"]) > 1 else None, None


def _forms(index: Index, matches: Matches) -> dict[str, Sequence[object]]:
    """The commonest wordings, each in the spelling of a use that has few capitals."""
    starts = defaultdict(list)
    for first, last in zip(matches.first.tolist(), matches.last.tolist(), strict=True):
        starts[tuple(index.tokens[first : last + 1].tolist())].append(first)
    forms, counts = [], []
    for tokens in sorted(starts, key=lambda tokens: -len(starts[tokens]))[:_MOST_LISTED]:
        uses = (index.occurrence(first, len(tokens)) for first in starts[tokens][:_SPELLINGS_READ])
        written = (use.sentence[slice(*use.span)] for use in uses if use)
        fewest = min(written, key=lambda text: sum(map(str.isupper, text)), default="")
        forms.append(fewest or index.spell(tokens))
        counts.append(len(starts[tokens]))
    return {"forms": forms, "form_counts": counts}


def _entry(name: str, records: Records) -> dict[str, Any]:
    kinds: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    known: dict[str, Any] = {}
    for given in records:
        record = located({**given, **{key: _number(given.get(key)) for key in _NUMBERS}}, given)
        record["accepted"] = _VERDICTS.get(str(given.get("accepted")).lower())
        kinds[next((kind for kind in _KINDS if kind in record), "")].append(record)
        if "span" not in record:  # An occurrence's other fields may be its document's.
            known |= {key: value for key, value in record.items() if value is not None}
    # A count is shown with the rate of its own record, and never with another's.
    totals = [record for record in kinds[""] if record["count"] is not None]
    pooled = next((record for record in reversed(kinds[""]) if "form_counts" in record), known)
    counts = map(_number, _as_list(pooled.get("form_counts")))
    forms = zip(_as_list(pooled.get("forms")), chain(counts, repeat(None)), strict=False)
    return {
        "name": name,
        "known": known,
        "comments": _as_list(known.get("comments")),
        "total": totals[-1] if totals else None,
        "forms": [{"form": form, "count": count} for form, count in forms][:_MOST_LISTED],
        "spreads": list(map(_spread, grouped(kinds["subcorpus"], "signature"))),
        "collocates": _best(kinds["collocate"], "log_dice")[:_MOST_LISTED],
        "slots": _slots(kinds["filler"]),
        "examples": [
            (list(pieces(use["sentence"], {0: mark_of(use)})), _citation(use))
            for use in _best(kinds["span"], "example_score")[:_MOST_EXAMPLES]
        ],
    }


def _number(value: Any) -> float | None:
    """A table's cells are text, and a user's own list may hold anything under these names."""
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _best(records: Iterable[Mapping[str, Any]], field: str) -> Records:
    return sorted(records, key=lambda record: (record[field] is None, -(record[field] or 0)))


def _slots(fillers: Records) -> list[Records]:
    """The commonest fillers of each slot. The two slots of "X by X" are one."""
    slots = group_by(fillers, lambda filler: str(filler.get("slot")))
    tops = (_best(own, "count")[:_MOST_LISTED] for own in slots.values())
    return list({str([(row["filler"], row["count"]) for row in top]): top for top in tops}.values())


def _spread(parts: Records) -> dict[str, Any]:
    """Parts that are numbers, such as years, are drawn in order. Of others the top are listed."""
    parts = [part for part in parts if part["per_million"] is not None]
    names = [str(part["subcorpus"]) for part in parts if part["subcorpus"] is not None]
    is_drawn = 1 < len(names) <= _MOST_BARS and all(name[:1].isdigit() for name in names)
    used = _best((part for part in parts if part["per_million"]), "per_million")
    return {"parts": parts, "used": used, "top": used[:_MOST_LISTED], "is_drawn": is_drawn}


def _citation(use: Mapping[str, Any]) -> str:
    """The author, without dates or other names in brackets, and the work."""
    title = use.get("title") or os.path.basename(str(use.get("source") or ""))
    author = re.sub(r" [(\[].*?[)\]]", "", str(use.get("author") or ""))
    return ", ".join(map(str, filter(None, [author, title, use.get("year")])))
