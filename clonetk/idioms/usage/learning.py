"""Fitting a head on labelled uses, or adding them to one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from clonetk.core import DataError, UsageError, counted, log, progress
from clonetk.core.files import PathLike
from clonetk.core.folders import MANIFEST, read_manifest
from clonetk.idioms.usage.head import FORMAT, KIND, Head, load_sums, probe_of
from clonetk.idioms.usage.reading import is_in_split, usable
from clonetk.idioms.usage.ridge import Fit, Sums, fit
from clonetk.records import BadRows, checked, parts, reject
from clonetk.records.schemas.usage import FIGURATIVE, USAGES, UseRecord
from clonetk.text.languages import detect_language

ENCODER = "FacebookAI/roberta-base"
_STEP = 1024
_FEW_USES = 50
_LABELS_FIX = "`clonetk mask --keep-literal` and `clonetk tally` write records with a usage."


def learn_head(
    records: Iterable[Mapping[str, Any]],
    out: Path,
    model: PathLike | None,
    encoder: str | None,
    split: str | None,
    force: bool,
    device: str,
    bad: BadRows | None,
) -> None:
    """Save in `out` a head fitted on the records, and on all that the head `model` has learnt."""
    _check_out(out, model, force)
    earlier = None if model is None else Head.load(model)
    sums = None if model is None else load_sums(model)
    uses = _in_split(_labelled(records, bad), split)
    if sums is None and (lacking := set(USAGES) - {use["usage"] for use in uses}):
        raise DataError(f"no use is {lacking.pop()}, and a head needs both kinds", _LABELS_FIX)
    head, sums = fitted(uses, earlier, sums, encoder, device)
    head.save(out, sums)
    literal, figurative = map(int, sums.counts)
    log.info(
        "%s",
        f"Learnt {counted(len(uses), 'use')}. The head in {out} now has {figurative:,} figurative "
        f"and {literal:,} literal ones.",
    )
    if min(sums.counts) < _FEW_USES and head.language == "en" and not head.start.any():
        log.warning("That is few. With --model english, they would adjust the shipped head.")


def fitted(
    uses: Sequence[UseRecord],
    earlier: Head | None = None,
    sums: Sums | None = None,
    encoder: str | None = None,
    device: str = "auto",
) -> tuple[Head, Sums]:
    """A head and its sums. An `earlier` head without `sums` gives the weights to start from."""
    from clonetk.models.span_encoder import SpanEncoder

    language = detect_language(" ".join(sorted(use["sentence"] for use in uses)))
    name = encoder or (earlier.encoder if earlier else ENCODER)
    if name == ENCODER and language not in (None, "en"):
        log.warning(
            "The text seems to be in %s, and %s knows only English. Fit a new head with an "
            "--encoder for that language, such as FacebookAI/xlm-roberta-base.",
            language,
            name,
        )
    if Path(name).is_dir():
        name = str(Path(name).resolve())
    if earlier is None:
        reader = SpanEncoder(name, device)
        probe = probe_of(reader)
        zeros = np.zeros_like(probe)
        head = Head("", name, language, probe, zeros, Fit(zeros, 0, 0, 0))
    else:
        reader = earlier.load_encoder(name, device)
        head = replace(earlier, encoder=name)
        if sums is None:
            head.start = earlier.fit.weights
        if language not in (None, earlier.language):
            head.language = None
    sums = sums or Sums.empty(len(head.probe))
    with progress("Learning", len(uses)) as advance:
        for first in range(0, len(uses), _STEP):
            batch = uses[first : first + _STEP]
            is_figurative = np.array([use["usage"] == FIGURATIVE for use in batch])
            sums.add(reader.encode(list(map(parts, batch))), is_figurative)
            advance(len(batch))
    return replace(head, fit=fit(sums, head.start)), sums


def _check_out(out: Path, model: PathLike | None, force: bool) -> None:
    """Refuse a folder that must not be overwritten, before any time is spent."""
    if not out.exists():
        return
    if not out.is_dir() or (any(out.iterdir()) and not (out / MANIFEST).exists()):
        raise UsageError("it exists, and is not a head", "Name another --out.", str(out))
    is_added_to = model is not None and Path(model).resolve() == out.resolve()
    if read_manifest(out, KIND, FORMAT) and not (force or is_added_to):
        fix = f"Give --model {out} to add to it, --force to replace it, or another --out."
        raise UsageError("it already holds a head", fix, str(out))


def _labelled(records: Iterable[Mapping[str, Any]], bad: BadRows | None) -> list[UseRecord]:
    uses, unlabelled = [], 0
    for record in usable(records, bad):
        try:
            use = checked(record, UseRecord)
        except DataError as error:
            reject(bad, error, record)
            continue
        if use.get("usage") is None:
            unlabelled += 1
        else:
            uses.append(use)
    if not uses:
        raise DataError('no record has a "usage"', _LABELS_FIX)
    if unlabelled:
        log.warning('Left out %s with no "usage".', counted(unlabelled, "record"))
    return uses


def _in_split(uses: list[UseRecord], split: str | None) -> list[UseRecord]:
    """By default, dev and test uses are held out, unless there are no others."""
    chosen = [use for use in uses if is_in_split(use, split or "train")]
    if not chosen and split is None:
        log.warning("No use is in the train split, so dev and test uses are learnt.")
        return uses
    if not chosen:
        raise DataError(f"no use is in the {split} split", "Give another --split, or all.")
    if others := len(uses) - len(chosen):
        log.info("Held out %s of other splits; --split all learns them.", counted(others, "use"))
    return chosen
