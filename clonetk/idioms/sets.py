"""Checks on a set of examples as a whole: that all of it is there, and that its splits are apart.

Every example carries the `set_id` and `set_size` of the set that it was written in, so any later
step can tell that some are missing, even where several sets were joined.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from clonetk.core import counted, log
from clonetk.records import SPLITS, where

SET_FIELDS = ("set_size", "set_id")
BOOKKEEPING_FIELDS = (*SET_FIELDS, "stream_seed", "stream_order")
"""They say where examples came from, and have no effect on what is learned from them."""


class SetId:
    """Makes the name of a set from its examples, in whatever order they are added."""

    def __init__(self) -> None:
        self._sum = 0

    def add(self, task: str, split: str, sentence: object, span: object) -> None:
        text = f"{task}\0{split}\0{sentence}\0{span}".encode(errors="surrogatepass")
        self._sum += int.from_bytes(hashlib.blake2b(text, digest_size=6).digest())

    def __str__(self) -> str:
        # The letter keeps pandas and spreadsheets from reading the name as a number.
        return f"s{self._sum % 2**48:012x}"


def missing_examples(records: Iterable[Mapping[str, Any]]) -> int:
    """How many examples the records' sets lack, with a warning if they lack any.

    Records that name no set, such as those of release 0.1.0, count as whole.
    """
    found: Counter[tuple[str, int]] = Counter()
    for record in records:
        name, size = record.get("set_id"), record.get("set_size")
        # pandas writes 450 as 450.0.
        if isinstance(name, str) and isinstance(size, int | float) and size % 1 == 0:
            found[name, int(size)] += 1
    missing = sum(max(size - count, 0) for (_, size), count in found.items())
    if missing:
        log.warning(
            "The set is incomplete: it lacks %s of its %s. An earlier command was cut short, or "
            "rows were filtered out. If that was meant, `clonetk mask` makes the rest a whole set.",
            f"{missing:,}",
            counted(sum(size for _, size in found), "example"),
        )
    return missing


def warn_of_leaks(
    training: Iterable[Mapping[str, Any]], held_out: Sequence[Mapping[str, Any]]
) -> int:
    """How many held-out examples have a training example's sentence, with a warning if any do.

    Case, spacing and punctuation are ignored, as they are when a split is drawn: a model that has
    learned "Time will tell." has seen the answer to "‘Time will tell!’".
    """
    from clonetk.idioms.splits import sentence_key

    seen = {hash(sentence_key(row["sentence"])) for row in training if "sentence" in row}
    leaks = [r for r in held_out if "sentence" in r and hash(sentence_key(r["sentence"])) in seen]
    if leaks:
        sizes = Counter(row["split"] for row in leaks)
        log.warning(
            "The training data also holds the sentence of %s (%s), which flatters the scores; "
            "the first is %s. `clonetk mask --resplit` keeps them apart.",
            counted(len(leaks), "held-out example"),
            ", ".join(f"{sizes[split]:,} {split}" for split in SPLITS if sizes[split]),
            where(leaks[0]),
        )
    return len(leaks)
