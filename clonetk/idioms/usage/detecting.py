"""`detect`: whether each use of an idiom is literal or figurative, and fitting a head to tell."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from clonetk.core import DataError, UsageError, counted, digest, excerpt, log, progress, signature
from clonetk.core.settings import called_with
from clonetk.idioms.heads import DetectArguments, encoder_for
from clonetk.idioms.sets import sentence_digest
from clonetk.idioms.splits import split_named
from clonetk.idioms.usage.head import HEADS, Fit, Head, Sums, fit, load_sums, probe_of
from clonetk.records import SPAN_FIX, SPLITS, BadRows, checked, extended, parts, reject, where
from clonetk.records.schemas.examples import (
    FIGURATIVE,
    LITERAL,
    USAGES,
    DetectionRecord,
    UseRecord,
    idiom_of,
)
from clonetk.records.upgrade import signed_settings
from clonetk.scoring.usage import detected_only, has_predicted_label
from clonetk.text.languages import detect_language, language_code, language_of

_FIRST_BATCH, _LARGEST_BATCH = 32, 1024
_STRETCH = 32
"""The language is told from so many sentences at a time, since an input may hold several."""
_STRAY_SHARE = 0.1
_FEW_USES = 50
_LABELS_FIX = "`clonetk mask --keep-literal` and `clonetk tally` write records with a usage."
_SPANS_FIX = (
    "`clonetk find CORPUS` writes them for a list of expressions, and `clonetk mask "
    "--keep-literal` for a data set."
)

_Uses = list[Mapping[str, Any]]


@called_with(DetectArguments)
def detect(asked: DetectArguments) -> Iterator[DetectionRecord]:
    """Add `predicted_usage` and `figurative_probability` to records with a `sentence` and a `span`.

    `model` is a folder that `learn` wrote; by default, the English head that comes with clonetk.
    With `learn`, a head is fitted at once on the records' `usage` and saved in `out`, and there are
    no records to read. It goes on from `model`, if that is given.
    """
    language = None if asked.language is None else language_code(asked.language)
    usable = _usable(asked.records, asked.bad)
    if not asked.learn:
        if asked.out is not None or asked.force:
            raise UsageError("--out and --force are for --learn", "Records go to stdout.")
        head = Head.load(HEADS.shipped if asked.model is None else asked.model)
        uses = _with_leaks_marked(_in_split(usable, asked.split or "all"), head, asked.keep_leaks)
        return _detections(_in_its_language(_batches(uses), head, language), head, asked)
    if asked.out is None:
        raise UsageError("--learn needs --out", "Name a folder for the head.")
    if asked.only is not None:
        raise UsageError("--only does nothing with --learn", "Leave it out.")
    _learn_head(usable, Path(asked.out), language, asked)
    return iter(())


def _detections(
    batches: Iterable[_Uses], head: Head, asked: DetectArguments
) -> Iterator[DetectionRecord]:
    digest, only = head.digest, asked.only
    signed = signature(head=digest, only=only, keep_leaks=asked.keep_leaks or None)
    counts: Counter[str] = Counter()
    reader = None
    with progress("Detecting") as advance:
        for batch in batches:
            reader = reader or head.load_encoder(asked.encoder, asked.device)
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
                    # What another head chose hides none of this one's mistakes.
                    earlier_head = signed_settings(record, "detection_signature").get("head")
                    kept = only or (detected_only(record) if earlier_head == digest else None)
                    if kept or "detected_only" in record:
                        found["detected_only"] = kept
                    if has_predicted_label(record) or (only and _is_unlabelled_example(record)):
                        found["label_predicted"] = True
                    yield extended(record, found)
            advance(len(batch))
    if not counts:
        fix = "Give occurrences or examples, and check --split."
        raise DataError("there are no records to judge", fix)
    log.info(
        "%s",
        f"{counted(counts.total(), 'use')}: {counts[FIGURATIVE]:,} figurative, "
        f"{counts[LITERAL]:,} literal." + (f" Wrote the {only} ones." if only else ""),
    )


def _usable(
    records: Iterable[Mapping[str, Any]], bad: BadRows | None
) -> Iterator[Mapping[str, Any]]:
    """The records that have a `sentence`, and a `span` that holds some of its words."""
    for record in records:
        try:
            if missing := [field for field in ("sentence", "span") if field not in record]:
                cause = f"the record has no {' or '.join(map(excerpt, missing))}"
                raise DataError(cause, _SPANS_FIX, where(record))
            if parts(record)[1].isspace():
                raise DataError("the span holds only spaces", SPAN_FIX, where(record))
        except DataError as error:
            reject(bad, error, record)
        else:
            yield record


def _split_of(record: Mapping[str, Any]) -> str | None:
    """Train, dev, test, a name of the user's own, or None if the record has no split."""
    try:
        return split_named(record.get("split"))
    except DataError:
        return str(record["split"])


def _in_split(records: Iterable[Mapping[str, Any]], split: str) -> Iterator[Mapping[str, Any]]:
    others = 0
    for record in records:
        if split in ("all", _split_of(record) or split):
            yield record
        else:
            others += 1
    if others:
        log.info("Left out %s of other splits.", counted(others, "record"))


def _with_leaks_marked(
    records: Iterable[Mapping[str, Any]], head: Head, keep_leaks: bool
) -> Iterator[Mapping[str, Any]]:
    """Mark the records that would test the head on a sentence that it has learnt."""
    learnt = set() if keep_leaks else set(head.learnt[:, 0].tolist())
    for record in records:
        may_leak = _split_of(record) != "train" and not record.get("kept_leak")
        is_learnt = may_leak and sentence_digest(record["sentence"]) in learnt
        # An earlier head's mark says nothing of this one.
        if is_learnt or "sentence_learnt" in record:
            yield extended(record, DetectionRecord(sentence_learnt=is_learnt))
        else:
            yield record


def _is_unlabelled_example(record: Mapping[str, Any]) -> bool:
    """Whether `mask` made it from an occurrence or a row that nobody has labelled."""
    if "figurative_uses" not in record or "figurative_votes" in record:
        return False
    return not record["usage"] if "usage" in record else "expression_id" in record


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
        sentences = sentences[-max(len(batch), _STRETCH) :]
        languages = {language} if language else _languages_of(sentences)
        head.check_languages(languages)
        if head.language and (new := languages - seen):
            log.warning("The head was fitted on %s, and is applied to %s.", head.language, min(new))
        seen |= languages
        yield batch


def _languages_of(sentences: Sequence[str]) -> set[str]:
    """The language of each stretch. The last overlaps the one before, so that it is as long."""
    last = max(len(sentences) - _STRETCH, 0)
    stretches = (sentences[start : start + _STRETCH] for start in (*range(0, last, _STRETCH), last))
    return {language for stretch in stretches for language in _languages_in(stretch)}


def _languages_in(stretch: Sequence[str]) -> set[str]:
    """Its main language, and beside English any other that more than a stray sentence is in."""
    main = language_of(stretch)
    if main not in ("en", None):
        return {str(main)}
    counts = Counter(map(detect_language, set(stretch)))
    stray = max(1, _STRAY_SHARE * len(stretch))
    mixed_in = {code for code, count in counts.items() if count > stray}
    return set(filter(None, {main, *mixed_in}))


# `--learn`: fitting a head on labelled uses, or adding them to one.


def _learn_head(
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
    from clonetk.models.devices import pick_device
    from clonetk.models.span_encoder import SpanEncoder

    by_idiom = sorted((str(idiom_of(use)), use["sentence"]) for use in uses)
    languages = {language} if language else _languages_of([sentence for _, sentence in by_idiom])
    if earlier:
        earlier.check_languages(languages)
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
        for first in range(0, len(uses), _LARGEST_BATCH):
            batch = uses[first : first + _LARGEST_BATCH]
            is_figurative = np.array([use["usage"] == FIGURATIVE for use in batch])
            sums.add(reader.encode(list(map(parts, batch))), is_figurative, gpu)
            advance(len(batch))
    digests = [(sentence_digest(use["sentence"]), _use_digest(use)) for use in uses]
    head.learnt = np.unique(np.vstack([head.learnt, *digests]), axis=0)
    return replace(head, fit=fit(sums, head.start, gpu)), sums


def _to_learn(
    records: list[Mapping[str, Any]], split: str | None, keep_leaks: bool
) -> list[Mapping[str, Any]]:
    """The records of the split and those that have none, less the copies of held-out sentences."""
    if split == "all":
        return records
    chosen, held_out = [], set()
    for record in records:
        if (own := _split_of(record)) in (None, split or "train"):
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
