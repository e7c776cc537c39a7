"""`detect`: whether each use of an idiom is literal or figurative."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from clonetk.core import DataError, UsageError, counted, excerpt, log, progress, signature
from clonetk.core.settings import called_with
from clonetk.idioms.heads import DetectArguments
from clonetk.idioms.sets import sentence_digest
from clonetk.idioms.usage.fitting import (
    STRETCH,
    languages_of,
    learn_head,
    require_language,
    split_of,
)
from clonetk.idioms.usage.head import HEADS, Head
from clonetk.records import SPAN_FIX, BadRows, extended, parts, reject, where
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL, DetectionRecord
from clonetk.records.upgrade import signed_settings
from clonetk.scoring.usage import detected_only, has_predicted_label
from clonetk.text.languages import language_code

_FIRST_BATCH, _LARGEST_BATCH = 32, 1024
_FIX = (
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
    learn_head(usable, Path(asked.out), language, asked)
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
                raise DataError(cause, _FIX, where(record))
            if parts(record)[1].isspace():
                raise DataError("the span holds only spaces", SPAN_FIX, where(record))
        except DataError as error:
            reject(bad, error, record)
        else:
            yield record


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
        sentences = sentences[-max(len(batch), STRETCH) :]
        languages = {language} if language else languages_of(sentences)
        require_language(head, languages)
        if head.language and (new := languages - seen):
            log.warning("The head was fitted on %s, and is applied to %s.", head.language, min(new))
        seen |= languages
        yield batch
