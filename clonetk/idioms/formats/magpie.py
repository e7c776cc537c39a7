"""MAGPIE (Haagsma, Bos and Nissim 2020): sentences in `context`, and a pair of offsets a word."""

from collections.abc import Mapping
from typing import Any

from clonetk.core.errors import DataError
from clonetk.core.strings import excerpt
from clonetk.idioms.spans import whole_number


def flatten(record: Mapping[str, Any], context: str, offsets: str | None) -> dict[str, Any]:
    """The record with its middle sentence in `context`, and one `span` in place of its offsets."""
    flat = dict(record)
    sentences = flat[context]
    if len(sentences) % 2 == 0:
        cause = f"the context has {len(sentences)} sentences, so none is the middle one"
        raise DataError(cause, "MAGPIE gives five.")
    flat[context] = sentences[len(sentences) // 2]
    if pairs := flat.pop(offsets, None) if offsets else None:
        try:
            starts, ends = zip(*pairs, strict=True)
            flat["span"] = (min(map(whole_number, starts)), max(map(whole_number, ends)))
        except (TypeError, ValueError):
            cause = f"the offsets {excerpt(pairs)} are not pairs of numbers"
            raise DataError(cause, "Write them as [[start, end], ...].") from None
    # In anyone else's data "f" may well mean figurative.
    if flat.get("label") in ("f", "F"):
        flat["label"] = "false extraction"
    return flat
