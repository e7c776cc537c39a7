"""The part of a corpus that `--where` picks."""

import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from clonetk.core import DataError, UsageError, counted, excerpt, fold, log

FILE = "file"
"""The key under which every document has its file's name."""

_SHOWN = 20
_folded = lru_cache(maxsize=1024)(fold)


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
    """Keeps a document that has, for every key, one of the values. Case does not count."""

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
        self._seen += 1
        self._kept += is_kept
        return is_kept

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
        self._kept += totals["kept"]
        self._seen += totals["seen"]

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


def _comparable(value: str) -> str:
    plain = " ".join(unicodedata.normalize("NFC", value).casefold().split())
    # pandas writes 1850 as 1850.0 in a column that has gaps.
    return whole if (whole := plain.removesuffix(".0")).isdigit() else plain


def _listed(names: set[str]) -> str:
    shown = ", ".join(excerpt(name, 100) for name in sorted(names)[:_SHOWN])
    return f"{shown} and more" if len(names) > _SHOWN else shown
