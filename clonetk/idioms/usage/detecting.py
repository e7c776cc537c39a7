"""`detect`: whether each use of an idiom is literal or figurative."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from clonetk.core import DataError, UsageError, counted, excerpt, log, progress, signature
from clonetk.core.files import PathLike
from clonetk.idioms.usage.head import Head, shipped_folder
from clonetk.idioms.usage.learning import learn_head, require_language
from clonetk.idioms.usage.reading import STRETCH, languages_of, sentence_digest, split_of, usable
from clonetk.records import SPLITS, BadRows, extended, parts
from clonetk.records.schemas.usage import (
    FIGURATIVE,
    LITERAL,
    USAGES,
    DetectionRecord,
    detected_only,
    has_predicted_label,
)
from clonetk.text.languages import language_code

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
    language: str | None = None,
    keep_leaks: bool = False,
    force: bool = False,
    device: str = "auto",
    bad: BadRows | None = None,
) -> Iterator[DetectionRecord]:
    """Add `predicted_usage` and `figurative_probability` to records with a `sentence` and a `span`.

    `model` is a folder that `learn` wrote; by default, the English head that comes with clonetk.
    With `learn`, a head is fitted at once on the records' `usage` and saved in `out`, and there are
    no records to read. It goes on from `model`, if that is given. `language` is that of the text,
    which is otherwise detected. `keep_leaks` lets one sentence be both learnt and tested on.
    """
    if only not in (None, *USAGES):
        raise UsageError(f"--only cannot be {excerpt(only)}", "Give figurative or literal.")
    if split not in (None, "all", *SPLITS):
        raise UsageError(f"--split cannot be {excerpt(split)}", "Give train, dev, test or all.")
    language = None if language is None else language_code(language)
    if not learn:
        if out is not None or force:
            raise UsageError("--out and --force are for --learn", "Records go to stdout.")
        head = Head.load(shipped_folder() if model is None else model)
        uses = _chosen(usable(records, bad), split or "all", head, keep_leaks)
        batches = _in_its_language(_batches(uses), head, language)
        return _detections(batches, head, only, encoder, device)
    if out is None:
        raise UsageError("--learn needs --out", "Name a folder for the head.")
    if only is not None:
        raise UsageError("--only does nothing with --learn", "Leave it out.")
    learn_head(records, Path(out), model, encoder, language, split, keep_leaks, force, device, bad)
    return iter(())


def _detections(
    batches: Iterable[_Uses], head: Head, only: str | None, encoder: str | None, device: str
) -> Iterator[DetectionRecord]:
    signed = signature(head=head.digest, only=only)
    counts: Counter[str] = Counter()
    reader = None
    with progress("Detecting") as advance:
        for batch in batches:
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
                    if kept := only or detected_only(record):
                        found["detected_only"] = kept
                    if has_predicted_label(record):
                        found["label_predicted"] = True
                    yield extended(record, found)
            advance(len(batch))
    if not counts:
        fix = "Give occurrences or examples, and check --split and --keep-leaks."
        raise DataError("there are no records to judge", fix)
    log.info(
        "%s",
        f"{counted(counts.total(), 'use')}: {counts[FIGURATIVE]:,} figurative, "
        f"{counts[LITERAL]:,} literal." + (f" Wrote the {only} ones." if only else ""),
    )


def _chosen(
    records: Iterable[Mapping[str, Any]], split: str, head: Head, keep_leaks: bool
) -> Iterator[Mapping[str, Any]]:
    """The records of the split, less those that would test the head on a sentence it has learnt."""
    learnt = set() if keep_leaks else set(head.learnt[:, 0].tolist())
    others = leaks = 0
    for record in records:
        own = split_of(record) or split
        is_a_test = own in ("dev", "test") and record.get("usage") and not record.get("kept_leak")
        if split not in ("all", own):
            others += 1
        elif is_a_test and sentence_digest(record) in learnt:
            leaks += 1
        else:
            yield record
    if others:
        log.info("Left out %s of other splits.", counted(others, "record"))
    if leaks:
        dropped = counted(leaks, "held-out use")
        log.info("Dropped %s whose sentence the head has learnt. --keep-leaks keeps them.", dropped)


def _batches(records: Iterator[Mapping[str, Any]]) -> Iterator[_Uses]:
    """Small batches at first, for early output; then large ones, which are encoded faster."""
    size = _FIRST_BATCH
    while batch := list(islice(records, size)):
        yield batch
        size = min(2 * size, _LARGEST_BATCH)


def _in_its_language(batches: Iterable[_Uses], head: Head, language: str | None) -> Iterator[_Uses]:
    sentences: list[str] = []
    seen = {head.language}
    for batch in batches:
        # A short last batch is told together with the end of the one before.
        sentences += [record["sentence"] for record in batch]
        sentences = sentences[-max(len(batch), STRETCH) :]
        languages = {language} if language else languages_of(sentences)
        require_language(head, languages)
        if head.language and (new := languages - seen):
            log.warning("The head was fitted on %s, and is applied to %s.", head.language, min(new))
        seen |= languages
        yield batch
