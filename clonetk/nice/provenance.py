"""Whether an index is still a record's, and which fields stay true when it is counted again."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import cache
from typing import Any

from clonetk.core import DataError, signature
from clonetk.corpus.index import Index
from clonetk.corpus.settings import CorpusOptions
from clonetk.records import Record, where
from clonetk.records.schemas.expressions import Dropped, ExpressionRecord, without
from clonetk.records.upgrade import signed_settings


def without_stale_measures(
    record: ExpressionRecord, index: Index, is_plain_count: bool = True
) -> Record:
    """A record less what clonetk measured in some other text. A user's own fields all stay.

    The new count is plain if it is of the exact words, in the whole of `index`.
    """
    if not signed_settings(record) or (is_plain_count and _was_plain_count(record, index)):
        return dict(record)
    return without(record, Dropped.BY_RECOUNT)


def refuse_if_replaced(index: Index, records: Iterable[Mapping[str, Any]], fix: str) -> None:
    """Refuse records that name this index's folder, but were made from another text."""
    is_here = cache(lambda folder: os.path.realpath(folder) == os.path.realpath(index.folder))
    for record in records:
        signed, folder = signed_settings(record), record.get("index")
        if not folder or "corpus" not in signed or not is_here(str(folder)):
            continue
        current = index.options
        part, conditions = signed.get("where", ""), current.get("where", ())
        # `measure` may have counted in a part of what the index holds.
        is_same_part = part == ",".join(conditions).partition("|")[0] or (
            "per_million" in record and all(f",{each}," in f",{part}," for each in conditions)
        )
        is_same_column = signed.get("text_column") == current.get("text_column")
        if not (signed["corpus"] == index.manifest["corpus"] and is_same_part and is_same_column):
            cause = f"the index in {folder} is of another corpus than the record: it was replaced"
            raise DataError(cause, fix, where(record))


def _was_plain_count(record: ExpressionRecord, index: Index) -> bool:
    """Whether the record's signature tells of such a count, in the same text."""
    signed, manifest = signed_settings(record), index.manifest
    if "by" in signed or signed.get("inflect") == "yes":
        return False
    part = ",".join(index.options.get("where", ()))
    if signed.get("corpus") != manifest["corpus"] or signed.get("where", "") != part:
        return False
    current = {"lines": manifest["lines"], **index.options}
    names = {option.name for option in fields(CorpusOptions)} - {"where", "language"}
    shared = sorted(names & signed.keys())
    # As signatures, so that a number or a truth value is compared as the record spells it.
    then, now = ({name: values.get(name) for name in shared} for values in (signed, current))
    return signature(**then) == signature(**now)
