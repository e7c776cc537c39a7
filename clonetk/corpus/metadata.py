"""What is known of documents: the table of `--metadata` adds to it, and `--where` picks by it."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

from clonetk.core import DataError, UsageError, counted, excerpt, fold, log
from clonetk.core.files import PathLike, open_input
from clonetk.corpus.formats.reading import Document
from clonetk.corpus.formats.rows import as_metadata
from clonetk.records import Row, records_of
from clonetk.records.tables import NoHeaderError, read_table

FILE = "file"
"""The key under which every document has its file's name."""

_SHOWN = 20
_folded = lru_cache(maxsize=1024)(fold)
_FILE_KEYS = ("file", "filename", "file_name", "path", "document")
_ID_KEYS = ("id", "doc_id", "document_id", "text_id", "xml:id", "xmlid", "doc")
_FIX = 'Call the column of file names "file", or that of the documents\' ids "id".'


def file_names(name: str, folder: str = "") -> list[str]:
    """What a user may call a file, from its whole path down to its name without suffixes.

    A relative name counts from `folder`, or else from the working folder.

    >>> file_names("/texts/a.txt")
    ['/texts/a.txt', '/texts/a', 'texts/a.txt', 'texts/a', 'a.txt', 'a']
    """
    parts = PurePath(_normal(os.path.abspath(os.path.join(folder, name)))).parts
    names = []
    for start in range(len(parts)):
        names.append((path := PurePath(*parts[start:])).as_posix())
        while path.suffix[1:].isalnum() and not path.suffix[1:].isdigit():
            names.append((path := path.with_suffix("")).as_posix())
    return names


def overlaid(metadata: Mapping[str, str], over: Mapping[str, str]) -> dict[str, str]:
    """Both together. A key that both have, in whatever case, is taken from `over`."""
    replaced = set(map(_folded, over))
    kept = {key: value for key, value in metadata.items() if _folded(key) not in replaced}
    return kept | dict(over)


class MetadataTable:
    """Rows by file name, by document id, or by both where a file holds several documents."""

    def __init__(self, path: PathLike, folder: str = "") -> None:
        """A relative path counts from `folder`, or else from the working folder."""
        self._name = os.fspath(path)
        self._rows: dict[str, dict[str, dict[str, str]]] = {}
        self._matched = self._unmatched = 0
        self._first_unmatched = ""
        for row in _table_rows(self._name, folder):
            fields = as_metadata(row)
            file_key, id_key = _key_in(fields, _FILE_KEYS), _key_in(fields, _ID_KEYS)
            if not file_key and not id_key:
                raise DataError("the row names no file and no document", _FIX, row.where)
            file, document = _normal(fields.pop(file_key, "")), fields.get(id_key, "")
            if self._rows.setdefault(file, {}).setdefault(document, fields) != fields:
                cause = f"{excerpt(document or file)} has an earlier row, which differs"
                raise DataError(cause, "Keep one row for each.", row.where)
        # Where each file has one row, an id is only one more column.
        self._needs_id = any(len(rows) > 1 for rows in self._rows.values())

    def added_to(self, metadata: Mapping[str, str], names: list[str]) -> Mapping[str, str]:
        """A document's metadata with its row's, which wins. `names` are its file's."""
        document = metadata.get(_key_in(metadata, _ID_KEYS), "")
        row = self._row(document, names)
        if row is None:
            self._unmatched += 1
            self._first_unmatched = self._first_unmatched or document or names[-1]
            return metadata
        self._matched += 1
        return overlaid(metadata, row)

    def totals(self) -> tuple[int, int, str]:
        return self._matched, self._unmatched, self._first_unmatched

    def add(self, totals: tuple[int, int, str]) -> None:
        """Count the later documents that another copy of the table has seen."""
        matched, unmatched, first = totals
        self._matched += matched
        self._unmatched += unmatched
        self._first_unmatched = self._first_unmatched or first

    def report(self) -> None:
        first = excerpt(self._first_unmatched)
        if self._unmatched and not self._matched:
            raise DataError(f"no row matches any document, such as {first}", _FIX, self._name)
        if self._unmatched:
            total = counted(self._matched + self._unmatched, "document")
            message = "%s has no row for %s of %s, first %s."
            log.warning(message, self._name, f"{self._unmatched:,}", total, first)

    def _row(self, document: str, names: list[str]) -> dict[str, str] | None:
        for name in names:
            if rows := self._rows.get(name):
                if len(rows) == 1 and not (document and self._needs_id):
                    return next(iter(rows.values()))
                return rows.get(document) or rows.get("")
        by_id = self._rows.get("", {})
        return next((by_id[key] for key in (document, *names) if key in by_id), None)


def conditions(where: Iterable[str]) -> dict[str, set[str]]:
    """The values that each key may have."""
    wanted: dict[str, set[str]] = {}
    for condition in where:
        key, _, value = condition.partition("=")
        if not key.strip() or not value.strip():
            fix = "Write KEY=VALUE, such as author=Austen."
            raise UsageError(f"--where cannot be {excerpt(condition)}", fix)
        wanted.setdefault(fold(key), set()).add(_comparable(value))
    return wanted


class Selection:
    """Keeps the text that has, for every key, one of the values. Case does not count."""

    def __init__(self, where: Iterable[str]) -> None:
        self._wanted = conditions(where)
        self._unmet = {key: set(values) for key, values in self._wanted.items()}
        self._keys = {FILE}
        self._values: dict[str, set[str]] = {key: set() for key in self._wanted}
        self._kept = self._seen = 0

    def keeps(self, metadata: Mapping[str, str], names: list[str]) -> bool:
        """`names` are what the document's file may be called."""
        self._keys.update(metadata)
        fields = {_folded(key): value for key, value in metadata.items()}
        is_kept = True
        for key, wanted in self._wanted.items():
            values = [fields[key], *fields[key].split("; ")] if key in fields else []
            if key == FILE:
                values = [*values, *reversed(names)]
            if values and len(self._values[key]) <= _SHOWN:
                self._values[key].add(values[0])
            met = wanted.intersection(map(_comparable, values))
            self._unmet[key] -= met
            is_kept = is_kept and bool(met)
        return is_kept

    def narrowed(self, document: Document, names: list[str]) -> Document | None:
        """A document with only the passages that are kept, or None if none is. It is counted."""

        @lru_cache(maxsize=1024)
        def keeps(own: tuple[tuple[str, str], ...]) -> bool:
            return self.keeps(overlaid(document.metadata, dict(own)), names)

        passages = (p for p in document.passages if keeps(tuple(p.metadata.items())))
        first = next(passages, None)
        is_empty = not keeps.cache_info().misses
        is_kept = first is not None or (is_empty and keeps(()))
        self.count(1, is_kept)
        kept = chain([first] if first else [], passages)
        return document._replace(passages=kept) if is_kept else None

    def count(self, seen: int, kept: int) -> None:
        """Count documents, and those of which any part is kept."""
        self._seen += seen
        self._kept += kept

    def totals(self) -> dict[str, Any]:
        return {
            "unmet": {key: sorted(values) for key, values in self._unmet.items()},
            "values": {key: sorted(values) for key, values in self._values.items()},
            "keys": sorted(self._keys),
            "kept": self._kept,
            "seen": self._seen,
        }

    def add(self, totals: Mapping[str, Any]) -> None:
        """Count the documents that another selection with these conditions has seen."""
        for key in self._wanted:
            self._unmet[key].intersection_update(totals["unmet"][key])
            self._values[key].update(totals["values"][key])
        self._keys.update(totals["keys"])
        self.count(totals["seen"], totals["kept"])

    def report(self) -> None:
        """Say how much was kept. A condition that no document met is probably mistyped."""
        for key, unmet in self._unmet.items():
            if not self._values[key]:
                cause = f"--where: no document has the key {excerpt(key)}"
                raise DataError(cause, f"The keys are {_listed(self._keys)}.")
            if unmet:
                cause = f"--where: no document's {key} is {excerpt(min(unmet))}"
                raise DataError(cause, f"Its values are {_listed(self._values[key])}.")
        if not self._kept:
            fix = "Different keys must all hold; leave one out."
            raise DataError("--where: no document meets all the conditions", fix)
        log.info("--where keeps %s of %s.", f"{self._kept:,}", counted(self._seen, "document"))


def _table_rows(name: str, folder: str) -> Iterator[Row]:
    with open_input(Path(folder, name)) as source:
        source.name = name
        if source.is_json:
            yield from records_of(source)
            return
        try:
            yield from read_table(source, lambda cells: bool({*cells} & {*_FILE_KEYS, *_ID_KEYS}))
        except NoHeaderError as error:
            raise DataError(error.cause, _FIX, error.where) from None


def _key_in(fields: Mapping[str, str], wanted: tuple[str, ...]) -> str:
    """The field that has the earliest of the wanted names, or ""."""
    folded = {fold(key): key for key in fields}
    return next((folded[name] for name in wanted if name in folded), "")


def _normal(name: str) -> str:
    """A path as any system writes it: macOS decomposes accents, and Windows has backslashes."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def _comparable(value: str) -> str:
    plain = " ".join(unicodedata.normalize("NFC", value).casefold().split())
    # pandas writes 1850 as 1850.0 in a column that has gaps.
    return whole if (whole := plain.removesuffix(".0")).isdigit() else plain


def _listed(names: set[str]) -> str:
    shown = ", ".join(excerpt(name, 100) for name in sorted(names)[:_SHOWN])
    return f"{shown} and more" if len(names) > _SHOWN else shown
