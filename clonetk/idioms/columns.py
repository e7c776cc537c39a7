"""Which column of a data set holds what."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from clonetk.core import excerpt, fold

# Each role's usual headers, after `fold`. Of several in one file, the earliest here is taken.
_HEADERS = {
    "sentence": ("sentence", "sentences", "text", "context", "example", "passage", "utterance"),
    "idiom": ("idiom", "idioms", "expression", "mwe", "verb_noun", "vnc", "pie", "phrase", "task"),
    "label": (
        *("label", "labels", "usage", "sense", "annotation", "class"),
        *("idiomatic", "is_idiomatic", "figurative", "is_figurative", "is_idiom"),
        *("is_literal", "literal"),
    ),
    "id": ("id",),
    "split": ("split", "partition"),
    "span": ("span",),
    "start": ("start", "span_start", "char_start"),
    "end": ("end", "span_end", "char_end"),
}


@dataclass(frozen=True)
class Columns:
    """The name of the column or field for each role. None leaves it to the usual headers.

    `label="none"` says that the data has no labels.
    """

    sentence: str | None = None
    idiom: str | None = None
    label: str | None = None
    id: str | None = None
    split: str | None = None
    span: str | None = None
    start: str | None = None
    end: str | None = None

    @property
    def has_no_labels(self) -> bool:
        return self.label is not None and fold(self.label) == "none"

    def among(self, headers: Iterable[str]) -> dict[str, str]:
        """Each role that one of `headers` fills, with that header as written."""
        free = {fold(header): header for header in headers}
        found = {}
        for role, name in self._named().items():
            if fold(name) in free:
                found[role] = free.pop(fold(name))
        for role, usual in _HEADERS.items():
            # An example that `mask` wrote may still carry the `expression` it was made from.
            if role == "idiom" and {"task", "figurative_uses"} <= free.keys():
                usual = ("task",)
            # The `usage` that `mask` or `tally` wrote is newer than any other label.
            if role == "label" and free.keys() & {"figurative_uses", "figurative_votes"}:
                usual = ("usage", *usual)
            if getattr(self, role) is None and (key := next((h for h in usual if h in free), None)):
                found[role] = free.pop(key)
        if "span" in found or not {"start", "end"} <= found.keys():
            unasked = {"start", "end"} - self._named().keys()
            found = {role: header for role, header in found.items() if role not in unasked}
        return found

    def lacking(self, headers: Iterable[str]) -> list[str]:
        """The roles that are needed or were asked for, and that none of `headers` fills."""
        found = self.among(headers)
        needed = ["sentence", "idiom", *self._named()]
        if self.has_no_labels:
            needed.remove("label")
        if "start" in needed or "end" in needed:
            needed += ["start", "end"]
        return [role for role in dict.fromkeys(needed) if role not in found]

    def advice(self, roles: Sequence[str]) -> str:
        """How to supply columns that are lacking."""
        named = self._named()
        if wrong := [f"--{role}-column {excerpt(named[role])}" for role in roles if role in named]:
            return f"Check {' and '.join(wrong)}."
        flags = " and ".join(f"--{role}-column" for role in roles)
        return f"Say where the {' and the '.join(roles)} can be found with {flags}."

    def _named(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if name is not None}
