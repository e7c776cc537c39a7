"""`detect`: whether each use of an idiom is literal or figurative."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from clonetk.core import DataError, UsageError, counted, digest, excerpt, log, progress, signature
from clonetk.core.files import PathLike
from clonetk.idioms.labels import split_named
from clonetk.idioms.sets import sentence_letters
from clonetk.idioms.usage.head import (
    Fit,
    Head,
    Sums,
    fit,
    head_folder,
    load_sums,
    probe_of,
    shipped_folder,
)
from clonetk.records import SPAN_FIX, SPLITS, BadRows, checked, extended, parts, reject, where
from clonetk.records.schemas.examples import (
    FIGURATIVE,
    LITERAL,
    USAGES,
    DetectionRecord,
    UseRecord,
    idiom_of,
)
from clonetk.scoring.usage import detected_only, has_predicted_label
from clonetk.text.languages import detect_language, language_code, language_of

# MERGED reading:
# Reading the records that `detect` is given.

ENGLISH_ENCODER, MULTILINGUAL_ENCODER = "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"
STRETCH = 32
"""The language is told from so many sentences at a time, since an input may hold several."""
_STRAY_SHARE = 0.1
_FIX = (
    "`clonetk find CORPUS` writes them for a list of expressions, and `clonetk mask "
    "--keep-literal` for a data set."
)


def usable(
    records: Iterable[Mapping[str, Any]], bad: BadRows | None
) -> Iterator[Mapping[str, Any]]:
    """The records that have a `sentence`, and a `span` that holds some of its words."""
    for record in records:
        try:
            if missing := [field for field in ("sentence", "span") if field not in record]:
                cause = f"the record has no {' or '.join(map(excerpt, missing))}"
                raise DataError(cause, _FIX, where(record))
            if parts(record)[1].isspace():
                raise DataError("the span holds only spaces", SPAN_FIX, where(record))
        except DataError as error:
            reject(bad, error, record)
        else:
            yield record


def split_of(record: Mapping[str, Any]) -> str | None:
    """Train, dev, test, a name of the user's own, or None if the record has no split."""
    try:
        return split_named(record.get("split"))
    except DataError:
        return str(record["split"])


def languages_of(sentences: Sequence[str]) -> set[str]:
    """The language of each stretch. The last overlaps the one before, so that it is as long."""
    last = max(len(sentences) - STRETCH, 0)
    stretches = (sentences[start : start + STRETCH] for start in (*range(0, last, STRETCH), last))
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


def sentence_digest(record: Mapping[str, Any]) -> int:
    """What a head remembers of a sentence that it has learnt: 48 bits, which fit in a float."""
    return int(digest(sentence_letters(record["sentence"]), 12), 16)


def use_digest(record: Mapping[str, Any]) -> int:
    return int(digest([*parts(record), record["usage"]], 12), 16)


# MERGED learning:
# Fitting a head on labelled uses, or adding them to one.

_STEP = 1024
_FEW_USES = 50
_LABELS_FIX = "`clonetk mask --keep-literal` and `clonetk tally` write records with a usage."


def learn_head(
    records: Iterable[Mapping[str, Any]],
    out: Path,
    model: PathLike | None,
    encoder: str | None,
    language: str | None,
    split: str | None,
    keep_leaks: bool,
    force: bool,
    device: str,
    bad: BadRows | None,
) -> None:
    """Save in `out` a head fitted on the records, and on all that the head `model` has learnt."""
    with head_folder(out, model, force):
        earlier = None if model is None else Head.load(model)
        sums = None if model is None else load_sums(model)
        uses = _labelled(_in_split_learning(list(usable(records, bad)), split, keep_leaks), bad)
        uses = _new(uses, earlier.learnt[:, 1].tolist() if earlier and sums else [])
        if sums is None and (lacking := set(USAGES) - {use["usage"] for use in uses}):
            raise DataError(f"no use is {lacking.pop()}, and a head needs both kinds", _LABELS_FIX)
        head, sums = fitted(uses, earlier, sums, encoder, device, language)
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
    from clonetk.models.span_encoder import SpanEncoder

    by_idiom = sorted((str(idiom_of(use)), use["sentence"]) for use in uses)
    languages = {language} if language else languages_of([sentence for _, sentence in by_idiom])
    name = encoder or (MULTILINGUAL_ENCODER if languages - {"en"} else ENGLISH_ENCODER)
    if earlier:
        require_language(earlier, languages)
        name = encoder or earlier.encoder
    elif encoder is None and name == MULTILINGUAL_ENCODER:
        log.info("The text is in %s, so the encoder is %s.", ", ".join(sorted(languages)), name)
    if Path(name).is_dir():
        name = str(Path(name).resolve())
    if earlier is None:
        reader = SpanEncoder(name, device)
        probe = probe_of(reader)
        zeros = np.zeros_like(probe)
        head = Head(
            "",
            name,
            min(languages) if len(languages) == 1 else None,
            probe,
            zeros,
            Fit(zeros, 0, 0, 0),
        )
    else:
        reader = earlier.load_encoder(name, device)
        head = replace(earlier, encoder=name)
        if sums is None:
            # Its sentences still count as seen, but its uses are in no sums.
            head.start, head.learnt = earlier.fit.weights, earlier.learnt * [1, 0]
        if languages - {earlier.language}:
            head.language = None
    sums = sums or Sums.empty(len(head.probe))
    with progress("Learning", len(uses)) as advance:
        for first in range(0, len(uses), _STEP):
            batch = uses[first : first + _STEP]
            is_figurative = np.array([use["usage"] == FIGURATIVE for use in batch])
            sums.add(reader.encode(list(map(parts, batch))), is_figurative)
            advance(len(batch))
    digests = [(sentence_digest(use), use_digest(use)) for use in uses]
    head.learnt = np.unique(np.vstack([head.learnt, *digests]), axis=0)
    return replace(head, fit=fit(sums, head.start)), sums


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


def _in_split_learning(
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
            held_out.add(sentence_digest(record))
    if records and not chosen:
        fix = "To learn uses of another split, name it with --split, or give --split all."
        raise DataError(f"no use is in the {split or 'train'} split", fix)
    if others := len(records) - len(chosen):
        log.info("Held out %s of other splits; --split all learns them.", counted(others, "use"))
    kept = [
        record
        for record in chosen
        if keep_leaks or record.get("kept_leak") or sentence_digest(record) not in held_out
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


def _new(uses: list[UseRecord], learnt: Iterable[float]) -> list[UseRecord]:
    """Each use once, and none that is in the head's sums already."""
    known = set(learnt)
    new = [use for key, use in {use_digest(use): use for use in uses}.items() if key not in known]
    if repeats := len(uses) - len(new):
        log.info("Passed over %s of a use that is learnt already.", counted(repeats, "repeat"))
    return new


# MERGED detecting:
# `detect`: whether each use of an idiom is literal or figurative.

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
        uses = _with_leaks_marked(_in_split(usable(records, bad), split or "all"), head, keep_leaks)
        batches = _in_its_language(_batches(uses), head, language)
        return _detections(batches, head, only, keep_leaks, encoder, device)
    if out is None:
        raise UsageError("--learn needs --out", "Name a folder for the head.")
    if only is not None:
        raise UsageError("--only does nothing with --learn", "Leave it out.")
    learn_head(records, Path(out), model, encoder, language, split, keep_leaks, force, device, bad)
    return iter(())


def _detections(
    batches: Iterable[_Uses],
    head: Head,
    only: str | None,
    keep_leaks: bool,
    encoder: str | None,
    device: str,
) -> Iterator[DetectionRecord]:
    digest = head.digest
    signed = signature(head=digest, only=only, keep_leaks=keep_leaks or None)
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
                    # What another head chose hides none of this one's mistakes.
                    is_same_head = digest in str(record.get("detection_signature"))
                    kept = only or (detected_only(record) if is_same_head else None)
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


def _in_split(records: Iterable[Mapping[str, Any]], split: str) -> Iterator[Mapping[str, Any]]:
    others = 0
    for record in records:
        if split in ("all", split_of(record) or split):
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
        may_leak = split_of(record) != "train" and not record.get("kept_leak")
        is_learnt = may_leak and sentence_digest(record) in learnt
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
        sentences = sentences[-max(len(batch), STRETCH) :]
        languages = {language} if language else languages_of(sentences)
        require_language(head, languages)
        if head.language and (new := languages - seen):
            log.warning("The head was fitted on %s, and is applied to %s.", head.language, min(new))
        seen |= languages
        yield batch
