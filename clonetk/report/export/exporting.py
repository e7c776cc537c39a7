"""`export`: choosing the format, and where it is written."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from clonetk.core import UsageError, excerpt
from clonetk.core.files import COMPRESSED_SUFFIXES, PathLike
from clonetk.core.outputs import Output, is_remembered, remember
from clonetk.report.export.dataset import write_dataset
from clonetk.report.export.markup import MARKUPS, marked_up


def export(
    records: Iterable[Mapping[str, Any]],
    *,
    to: str,
    out: PathLike | None = None,
    force: bool = False,
) -> str | None:
    """Write occurrences as "cupt", "bio" or "xml", or examples as a "dataset" folder.

    Without `out`, marked-up text is returned. An earlier export at `out` is replaced; any other
    file, or an edited one, only with `force`.
    """
    if to != "dataset" and to not in MARKUPS:
        raise UsageError(f"{excerpt(to)} is not one of {', '.join(MARKUPS)}, dataset")
    path = None if out is None else Path(out)
    if to == "dataset":
        if path is None:
            raise UsageError("a data set is a folder", "Name it with --out DIR.")
        write_dataset(records, path, force)
        return None
    if path is None:
        return marked_up(records, to)
    if path.suffix in COMPRESSED_SUFFIXES:
        raise UsageError("--out is not compressed", "Leave it out, and pipe into gzip.", str(path))
    with Output(path, is_remembered, force) as output:
        content = marked_up(records, to).encode()
        remember(content)
        output.write(content)
    return None
