"""Filling a glossary's entries from a corpus, with what `measure` and `find --best` would give."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

from clonetk.core import UsageError, counted, fold, log, signature, track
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
from clonetk.report.export.settings import MOST_EXAMPLES, MOST_LISTED, ExportArguments

Groups = dict[str, list[Mapping[str, Any]]]
"""The records of each expression."""

_LEAST_TOGETHER = 2
_SPELLINGS_READ = 5
_DOCUMENTS_SAMPLED = 1000
_COUNTED = {
    "exact": "Only the exact words are counted.",
    "inflect": "Other forms of the words are counted too.",
    "loose": "Inflected, interrupted and passive uses are counted too.",
}


def looked_up(groups: Groups, asked: ExportArguments) -> tuple[Groups, dict[str, Any]]:
    """New records for each expression, and what the page says of them all."""
    earlier = _settings_of(record for own in groups.values() for record in own)
    listed = [record for own in groups.values() for record in _to_search(own)]
    inflect, loose = asked.inflect or "inflect" in earlier, asked.loose or "loose" in earlier
    options = asdict(asked.only(CorpusOptions))
    search = Search(
        SearchArguments(listed, asked.text, inflect=inflect, loose=loose, bad=asked.bad, **options),
        "export",
    )
    index, language = search.index, corpus_language(search.index, asked.language)
    # A corpus that has an index is never opened, so `Output` cannot know it for an input.
    inputs = filter(None, [*index.manifest["sources"], asked.metadata])
    if asked.out and os.path.realpath(asked.out) in map(os.path.realpath, inputs):
        raise UsageError("--out names one of the inputs", "Name another file.", str(asked.out))
    by, width = _division(index, asked, earlier)
    whole = Subcorpora(index, None, None)
    parts = Subcorpora(index, by, None, width) if by else None
    near, examples = Collocations(search, whole), Examples(index, language)
    filled: Groups = {}
    missing = []
    for entry in track(search.entries, "looking up"):
        name, matches = entry.record["expression"], search.matcher.matches(entry)
        records = filled[name] = list(map(_opinions, groups[name]))
        records.append({**whole.frequencies(matches.first)[0], **_forms(index, matches)})
        if not len(matches):
            missing.append(entry.record)
            continue
        records += parts.frequencies(matches.first) if parts else []
        collocates = near.collocates(matches, DEFAULT_WINDOW)
        records += islice((c for c in collocates if c["count"] >= _LEAST_TOGETHER), MOST_LISTED)
        records += near.fillers(matches)
        records += occurrences_of(search, entry, examples.best(matches, MOST_EXAMPLES)[0])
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


def _settings_of(records: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """How `measure` or `find` was asked to count these, which the glossary then does too."""
    stamps = dict.fromkeys(str(record.get("signature")) for record in records)
    parts = (part.partition(":") for stamp in stamps for part in stamp.split("|"))
    return {name: value for name, _, value in parts if value != "no"}


def _opinions(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """The fields that hold in any corpus."""
    names = ("type", "definition", "accepted", "votes", "judges", "comments")
    return {name: record[name] for name in names if name in record}


def _division(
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
    for tokens in sorted(starts, key=lambda tokens: -len(starts[tokens]))[:MOST_LISTED]:
        uses = (index.occurrence(first, len(tokens)) for first in starts[tokens][:_SPELLINGS_READ])
        written = (use.sentence[slice(*use.span)] for use in uses if use)
        fewest = min(written, key=lambda text: sum(map(str.isupper, text)), default="")
        forms.append(fewest or index.spell(tokens))
        counts.append(len(starts[tokens]))
    return {"forms": forms, "form_counts": counts}
