"""`detect --learn`: fitting a head on labelled uses, or adding them to one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from clonetk.core import DataError, counted, digest, excerpt, log, progress
from clonetk.idioms.heads import ENGLISH_ENCODER, MULTILINGUAL_ENCODER, DetectArguments, encoder_for
from clonetk.idioms.sets import sentence_digest
from clonetk.idioms.splits import split_named
from clonetk.idioms.usage.head import HEADS, Fit, Head, Sums, fit, load_sums, probe_of
from clonetk.records import SPLITS, BadRows, checked, parts, reject, where
from clonetk.records.schemas.examples import FIGURATIVE, USAGES, UseRecord, idiom_of
from clonetk.scoring.usage import has_predicted_label
from clonetk.text.languages import detect_language, language_of

STRETCH = 32
"""The language is told from so many sentences at a time, since an input may hold several."""
_STRAY_SHARE = 0.1
_STEP = 1024
_FEW_USES = 50
_LABELS_FIX = "`clonetk mask --keep-literal` and `clonetk tally` write records with a usage."


def learn_head(
    records: Iterable[Mapping[str, Any]], out: Path, language: str | None, asked: DetectArguments
) -> None:
    """Save in `out` a head fitted on the records, and on all that the head `model` has learnt."""
    with HEADS.claimed(out, asked.force, asked.model, can_add=True):
        earlier = None if asked.model is None else Head.load(asked.model)
        sums = None if asked.model is None else load_sums(asked.model)
        uses = _labelled(_to_learn(list(records), asked.split, asked.keep_leaks), asked.bad)
        uses = _not_yet_learnt(uses, earlier.learnt[:, 1].tolist() if earlier and sums else [])
        if sums is None and (lacking := set(USAGES) - {use["usage"] for use in uses}):
            raise DataError(f"no use is {lacking.pop()}, and a head needs both kinds", _LABELS_FIX)
        head, sums = fitted(uses, earlier, sums, asked.encoder, asked.device, language)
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
    language: str | None = None,
) -> tuple[Head, Sums]:
    """A head and its sums. An `earlier` head without `sums` gives the weights to start from."""
    from clonetk.models.loading import pick_device
    from clonetk.models.span_encoder import SpanEncoder

    by_idiom = sorted((str(idiom_of(use)), use["sentence"]) for use in uses)
    languages = {language} if language else languages_of([sentence for _, sentence in by_idiom])
    if earlier:
        require_language(earlier, languages)
    name = encoder_for(languages, encoder or (earlier.encoder if earlier else None))
    if earlier is None:
        reader = SpanEncoder(name, device)
        probe = probe_of(reader)
        zeros = np.zeros_like(probe)
        only_language = min(languages) if len(languages) == 1 else None
        head = Head("", name, only_language, probe, zeros, Fit(zeros, 0, 0, 0))
    else:
        reader = earlier.load_encoder(name, device)
        head = replace(earlier, encoder=name)
        if sums is None:
            # Its sentences still count as seen, but its uses are in no sums.
            head.start, head.learnt = earlier.fit.weights, earlier.learnt * [1, 0]
        if languages - {earlier.language}:
            head.language = None
    sums = sums or Sums.empty(len(head.probe))
    # Apple's GPUs have no float64.
    gpu = place if (place := pick_device(device)).type == "cuda" else None
    with progress("Learning", len(uses)) as advance:
        for first in range(0, len(uses), _STEP):
            batch = uses[first : first + _STEP]
            is_figurative = np.array([use["usage"] == FIGURATIVE for use in batch])
            sums.add(reader.encode(list(map(parts, batch))), is_figurative, gpu)
            advance(len(batch))
    digests = [(sentence_digest(use["sentence"]), _use_digest(use)) for use in uses]
    head.learnt = np.unique(np.vstack([head.learnt, *digests]), axis=0)
    return replace(head, fit=fit(sums, head.start, gpu)), sums


def require_language(head: Head, languages: set[str]) -> None:
    """Refuse text in another language than the head's, unless it has the multilingual encoder."""
    known = head.language or ("en" if head.encoder == ENGLISH_ENCODER else None)
    if known and head.encoder != MULTILINGUAL_ENCODER and (others := languages - {known}):
        cause = f"the text is in {min(others)}, and the head {excerpt(head.name)} is for {known}"
        fix = (
            "Fit a new head on labelled uses with `clonetk detect --learn --out DIR`, and name "
            f"it with --model. To take the text as {known} all the same, give --language {known}."
        )
        raise DataError(cause, fix)


def languages_of(sentences: Sequence[str]) -> set[str]:
    """The language of each stretch. The last overlaps the one before, so that it is as long."""
    last = max(len(sentences) - STRETCH, 0)
    stretches = (sentences[start : start + STRETCH] for start in (*range(0, last, STRETCH), last))
    return {language for stretch in stretches for language in _languages_in(stretch)}


def split_of(record: Mapping[str, Any]) -> str | None:
    """Train, dev, test, a name of the user's own, or None if the record has no split."""
    try:
        return split_named(record.get("split"))
    except DataError:
        return str(record["split"])


def _to_learn(
    records: list[Mapping[str, Any]], split: str | None, keep_leaks: bool
) -> list[Mapping[str, Any]]:
    """The records of the split and those that have none, less the copies of held-out sentences."""
    if split == "all":
        return records
    chosen, held_out = [], set()
    for record in records:
        if (own := split_of(record)) in (None, split or "train"):
            chosen.append(record)
        elif own not in SPLITS and split is None:
            cause = f"the split {excerpt(own)} is not train, dev or test, and may be held out"
            fix = "Give --split train to leave it out, or --split all to learn it."
            raise DataError(cause, fix, where(record))
        elif own != "train":
            held_out.add(sentence_digest(record["sentence"]))
    if records and not chosen:
        fix = "To learn uses of another split, name it with --split, or give --split all."
        raise DataError(f"no use is in the {split or 'train'} split", fix)
    if others := len(records) - len(chosen):
        log.info("Held out %s of other splits; --split all learns them.", counted(others, "use"))
    kept = [
        record
        for record in chosen
        if keep_leaks
        or record.get("kept_leak")
        or sentence_digest(record["sentence"]) not in held_out
    ]
    if copies := len(chosen) - len(kept):
        dropped = counted(copies, "use")
        log.info("Dropped %s whose sentence is held out. --keep-leaks keeps them.", dropped)
    return kept


def _labelled(records: Iterable[Mapping[str, Any]], bad: BadRows | None) -> list[UseRecord]:
    uses, unlabelled, predicted = [], 0, 0
    for record in records:
        try:
            use = checked(record, UseRecord)
        except DataError as error:
            reject(bad, error, record)
            continue
        if has_predicted_label(use):
            predicted += 1
        elif use.get("usage") is None:
            unlabelled += 1
        else:
            uses.append(use)
    if predicted and not uses:
        fix = "Have the uses labelled, with `clonetk sheet` and `clonetk tally`."
        raise DataError("every label is only an earlier prediction of `detect`", fix)
    if not uses:
        raise DataError('no record has a "usage"', _LABELS_FIX)
    if unlabelled:
        log.warning('Left out %s with no "usage".', counted(unlabelled, "record"))
    if predicted:
        log.info("Left out %s with a predicted label.", counted(predicted, "record"))
    return uses


def _not_yet_learnt(uses: list[UseRecord], learnt: Iterable[float]) -> list[UseRecord]:
    """Each use once, and none that is in the head's sums already."""
    known = set(learnt)
    new = [use for key, use in {_use_digest(use): use for use in uses}.items() if key not in known]
    if repeats := len(uses) - len(new):
        log.info("Passed over %s of a use that is learnt already.", counted(repeats, "repeat"))
    return new


def _use_digest(record: Mapping[str, Any]) -> int:
    return int(digest([*parts(record), record["usage"]], 12), 16)


def _languages_in(stretch: Sequence[str]) -> set[str]:
    """Its main language, and beside English any other that more than a stray sentence is in."""
    main = language_of(stretch)
    if main not in ("en", None):
        return {str(main)}
    counts = Counter(map(detect_language, set(stretch)))
    stray = max(1, _STRAY_SHARE * len(stretch))
    mixed_in = {code for code, count in counts.items() if count > stray}
    return set(filter(None, {main, *mixed_in}))
