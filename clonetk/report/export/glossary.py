"""A glossary: one page with an entry for each expression.

An entry is made from all the records of its expression: those of `mine-nice`, `tally`, `measure`
and `find`. With a corpus, `looked_up` writes such records afresh.
"""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from typing import Any

from clonetk.core import DataError, counted, log
from clonetk.records import checked
from clonetk.records.rows import located
from clonetk.records.schemas.expressions import ExpressionRecord
from clonetk.report.export.marks import mark_of
from clonetk.report.export.page import pieces, rendered
from clonetk.report.export.settings import MOST_EXAMPLES, MOST_LISTED, ExportArguments
from clonetk.text.tokens import normalise_phrase

MOST_ENTRIES = 10_000

_MOST_BARS = 24
_NUMBERS = ("count", "per_million", "documents", "log_dice", "example_score", "votes", "judges")
_KINDS = ("span", "collocate", "filler", "subcorpus")
_VERDICTS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

Records = Sequence[Mapping[str, Any]]


def glossary(records: Records, asked: ExportArguments) -> str:
    groups: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for record in records:
        groups[
            normalise_phrase(checked(record, ExpressionRecord, "expression")["expression"])
        ].append(record)
    if len(groups) > MOST_ENTRIES:
        cause = f"there are {len(groups):,} expressions, and a page holds at most {MOST_ENTRIES:,}"
        raise DataError(cause, "Take the first with `head`, or make several pages.")
    about: dict[str, Any] = {}
    if asked.text:
        from clonetk.report.export.looking_up import looked_up

        groups, about = looked_up(groups, asked)
    entries = [_entry(name, own) for name, own in groups.items()]
    log.info("Wrote a glossary of %s.", counted(len(entries), "expression"))
    return rendered("glossary", title=asked.title or "Glossary", entries=entries, **about)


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
    spreads = defaultdict(list)
    for part in kinds["subcorpus"]:
        spreads[str(part.get("signature"))].append(part)
    return {
        "name": name,
        "known": known,
        "comments": _as_list(known.get("comments")),
        "total": totals[-1] if totals else None,
        "forms": [{"form": form, "count": count} for form, count in forms][:MOST_LISTED],
        "spreads": list(map(_spread, spreads.values())),
        "collocates": _best(kinds["collocate"], "log_dice")[:MOST_LISTED],
        "slots": _slots(kinds["filler"]),
        "examples": [
            (list(pieces(use["sentence"], {0: mark_of(use)})), _citation(use))
            for use in _best(kinds["span"], "example_score")[:MOST_EXAMPLES]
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
    slots = defaultdict(list)
    for filler in fillers:
        slots[str(filler.get("slot"))].append(filler)
    tops = (_best(own, "count")[:MOST_LISTED] for own in slots.values())
    return list({str([(row["filler"], row["count"]) for row in top]): top for top in tops}.values())


def _spread(parts: Records) -> dict[str, Any]:
    """Parts that are numbers, such as years, are drawn in order. Of others the top are listed."""
    parts = [part for part in parts if part["per_million"] is not None]
    names = [str(part["subcorpus"]) for part in parts if part["subcorpus"] is not None]
    is_drawn = 1 < len(names) <= _MOST_BARS and all(name[:1].isdigit() for name in names)
    used = _best((part for part in parts if part["per_million"]), "per_million")
    return {"parts": parts, "used": used, "top": used[:MOST_LISTED], "is_drawn": is_drawn}


def _citation(use: Mapping[str, Any]) -> str:
    """The author, without dates or other names in brackets, and the work."""
    title = use.get("title") or os.path.basename(str(use.get("source") or ""))
    author = re.sub(r" [(\[].*?[)\]]", "", str(use.get("author") or ""))
    return ", ".join(map(str, filter(None, [author, title, use.get("year")])))
