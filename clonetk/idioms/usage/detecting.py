"""`detect`: whether each use of an idiom is literal or figurative."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from clonetk.core import DataError, UsageError, counted, excerpt, log, progress, signature
from clonetk.core.files import PathLike
from clonetk.idioms.usage.head import Head, shipped_folder
from clonetk.idioms.usage.learning import learn_head
from clonetk.idioms.usage.reading import is_in_split, usable
from clonetk.records import SPLITS, BadRows, extended, parts
from clonetk.records.schemas.usage import FIGURATIVE, LITERAL, USAGES, DetectionRecord
from clonetk.text.languages import detect_language

_FIRST_BATCH, _LARGEST_BATCH = 32, 1024

_Uses = list[Mapping[str, Any]]


def detect(
    records: Iterable[Mapping[str, Any]],
    *,
    model: PathLike | None = None,
    only: str | None = None,
    split: str | None = None,
    learn: bool = False,
    out: PathLike | None = None,
    encoder: str | None = None,
    force: bool = False,
    device: str = "auto",
    bad: BadRows | None = None,
) -> Iterator[DetectionRecord]:
    """Add `predicted_usage` and `figurative_probability` to records with a `sentence` and a `span`.

    `model` is a folder that `learn` wrote; by default, the English head that comes with clonetk.
    With `learn`, a head is fitted at once on the records' `usage` and saved in `out`, and there are
    no records to read. It goes on from `model`, if that is given.
    """
    if only not in (None, *USAGES):
        raise UsageError(f"--only cannot be {excerpt(only)}", "Give figurative or literal.")
    if split not in (None, "all", *SPLITS):
        raise UsageError(f"--split cannot be {excerpt(split)}", "Give train, dev, test or all.")
    if not learn:
        if out is not None or force:
            raise UsageError("--out and --force are for --learn", "Records go to stdout.")
        head = Head.load(shipped_folder() if model is None else model)
        batches = _batches(_chosen(usable(records, bad), split or "all"))
        return _detections(batches, head, only, encoder, device)
    if out is None:
        raise UsageError("--learn needs --out", "Name a folder for the head.")
    if only is not None:
        raise UsageError("--only does nothing with --learn", "Leave it out.")
    learn_head(records, Path(out), model, encoder, split, force, device, bad)
    return iter(())


def _detections(
    batches: Iterable[_Uses], head: Head, only: str | None, encoder: str | None, device: str
) -> Iterator[DetectionRecord]:
    signed = signature(head=head.digest, only=only)
    counts: Counter[str] = Counter()
    reader, has_warned = None, False
    with progress("Detecting") as advance:
        for batch in batches:
            has_warned = has_warned or _warn_of_language(batch, head)
            reader = reader or head.load_encoder(encoder, device)
            vectors = reader.encode(list(map(parts, batch)))
            for record, exact in zip(batch, head.fit.probabilities(vectors).tolist(), strict=True):
                probability = round(exact, 6)
                usage = FIGURATIVE if probability >= 0.5 else LITERAL
                counts[usage] += 1
                if only in (None, usage):
                    found = DetectionRecord(
                        predicted_usage=usage,
                        figurative_probability=probability,
                        detector=head.name,
                        detection_signature=signed,
                    )
                    yield extended(record, found)
            advance(len(batch))
    if not counts:
        fix = "Give occurrences or examples, and check --split if you gave it."
        raise DataError("there are no records to judge", fix)
    log.info(
        "%s",
        f"{counted(counts.total(), 'use')}: {counts[FIGURATIVE]:,} figurative, "
        f"{counts[LITERAL]:,} literal." + (f" Wrote the {only} ones." if only else ""),
    )


def _chosen(records: Iterable[Mapping[str, Any]], split: str) -> Iterator[Mapping[str, Any]]:
    others = 0
    for record in records:
        if is_in_split(record, split):
            yield record
        else:
            others += 1
    if others:
        log.info("Left out %s of other splits.", counted(others, "record"))


def _batches(records: Iterator[Mapping[str, Any]]) -> Iterator[_Uses]:
    """Small batches at first, for early output; then large ones, which are encoded faster."""
    size = _FIRST_BATCH
    while batch := list(islice(records, size)):
        yield batch
        size = min(2 * size, _LARGEST_BATCH)


def _warn_of_language(batch: _Uses, head: Head) -> bool:
    """Whether the batch seems to be in a language that the head was not fitted on."""
    if head.language is None:
        return False
    language = detect_language(" ".join(record["sentence"] for record in batch))
    if language in (None, head.language):
        return False
    log.warning(
        "The text seems to be in %s, and the head was fitted on %s, so its answers may mean "
        "little. `detect --learn --encoder NAME` fits one for another language.",
        language,
        head.language,
    )
    return True
