"""`predict`: reading blanks, and filling them with a saved run, an untuned or a chat model."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from clonetk.core import DataError, UsageError, counted, digest, log, signature, track
from clonetk.core.files import Paths, open_inputs
from clonetk.core.folders import MANIFEST
from clonetk.core.settings import called_with
from clonetk.idioms.sets import find_leaks, kept_leaks, missing_examples
from clonetk.learning.saved.manifest import run_manifest
from clonetk.learning.saved.saved_run import count_learned, find_run
from clonetk.learning.schedule import check_span
from clonetk.learning.settings import (
    PredictArguments,
    QuestionArguments,
    abridged,
    label_words,
    setting_fields,
)
from clonetk.learning.strategies import choose_settings
from clonetk.models.blanks import (
    CHAT_PROMPT,
    Blank,
    Example,
    answer_fields,
    around_sentence,
    is_prediction,
    without_masks,
)
from clonetk.models.chat import Chat, ChatSettings, with_refused_parameters
from clonetk.models.chat.api import ApiChat
from clonetk.models.prompts import check_targets
from clonetk.models.recover import recover_phrase
from clonetk.records import (
    MASK,
    Record,
    Row,
    extended,
    located,
    records_of,
    require,
    text_field,
    where,
)
from clonetk.records.runs import data_digest
from clonetk.records.schemas.examples import ExampleRecord
from clonetk.records.schemas.results import PredictionRecord, ResultFields

_AT_ONCE, _AT_ONCE_ON_A_GPU = 512, 8192
_LESS_MEMORY = "Give fewer --beams, a lower --top-k, or --device cpu."
_ONLY_ANALYTIC = "--idioms needs a saved analytic run", "Make one with `train --strategy analytic`."

_AnswerBatch = Callable[[Sequence[Blank]], list[PredictionRecord]]


@dataclass
class _ModelOutput:
    records: Iterator[PredictionRecord]
    fields: ResultFields
    settings: Record
    changed: Record
    """The settings that are not the saved run's, or the defaults."""


@called_with(PredictArguments)
def predict(asked: PredictArguments) -> Iterator[PredictionRecord]:
    """Fill the blank of each example, or of each record whose `input` holds one `<mask>`.

    `model` is a saved run's folder, a hub name, or with `api` the name that a server knows.
    With `idioms`, an analytic run ranks only those, and says in `fits` whether any fits;
    `partial` passes over those that it was not taught.
    Examples whose sentence the run has learned are refused unless `keep_leaks`, and targets that
    the model cannot write unless `keep_unwritable`.
    """
    model, api = str(asked.model), None
    if not asked.api:
        from clonetk.models.loading import local_run

        folder = local_run(model)
        asked = replace(asked, model=str(folder)) if run_manifest(folder) else asked
    idioms = None if asked.idioms is None else _idiom_names(asked.idioms)
    questions, data_fields = questions_of(asked, None if asked.api else Path(asked.model))
    blanks = [blank for _, blank in questions]
    if asked.api or _is_chat_model(str(asked.model)):
        if idioms:
            raise UsageError(*_ONLY_ANALYTIC)
        if asked.top_k > 1 or (asked.beams or 1) > 1:
            raise UsageError("a chat model gives one reply", "Leave out --top-k and --beams.")
        chat = _chat(asked)
        api = chat.public_url if isinstance(chat, ApiChat) else None
        answered = _chat_answers(chat, asked, blanks)
    else:
        targets = [text for row, _ in questions if isinstance(text := row.get("target"), str)]
        answered = _model_answers(asked, idioms, blanks, targets)

    fields, data = answered.fields, digest([[blank.left, blank.right] for blank in blanks], 8)
    used, words = abridged(answered.settings), label_words(answered.changed)
    if "signature" in fields:
        used["run"] = digest(fields["signature"], 8)
    setup = " ".join([str(fields["setup"]), *words])
    fields |= setting_fields(answered.settings) | data_fields
    name = f"{fields.get('run', setup)} predict #{digest([model, api, used, data], 6)}"
    fields |= {
        "run": asked.run or name,
        "setup": setup,
        "changed_settings": " ".join([fields.get("changed_settings") or "", *words]).strip(),
        "step": fields["total_steps"],
        "held_out": len(blanks),
        "signature": signature(model=fields["model"], **used, data=data),
    }
    answers = track(answered.records, "Predicting", len(blanks))
    misfits = 0
    for (record, _), answer in zip(questions, answers, strict=True):
        if answer.get("fits") is False:
            misfits += 1
        yield extended(record, PredictionRecord(**answer, **fields))
    log.info("Filled in %s with %s.", counted(len(blanks), "blank"), setup)
    if misfits:
        log.warning('No listed idiom fits %s. See "fits".', counted(misfits, "blank"))


def _zero_shot_fields(asked: PredictArguments) -> ResultFields:
    model, setup = str(asked.model), f"{PurePath(asked.model).name} zero-shot"
    fields = ResultFields(setup=setup, model=model, strategy="zero-shot", memory=0, seed=asked.seed)
    return fields | {"stream": None, "total_steps": 0}


def _is_chat_model(model: str) -> bool:
    from clonetk.models.families import family_of
    from clonetk.models.loading import load_tokenizer

    # `find_run` refuses a run that has lost its manifest, but reads every weight of a whole one.
    if run_manifest(model) or find_run(model):
        return False
    family = family_of(model)
    if family and family.has_encoder:
        return False
    is_chat = bool(load_tokenizer(model).chat_template)
    if not (family or is_chat):
        cause = "it is neither an encoder-decoder nor a causal model, so it cannot write a phrase"
        fix = "A masked model can be taught idioms with `train --strategy analytic`."
        raise DataError(cause, fix, f"model {model}")
    return is_chat


def _chat(asked: PredictArguments) -> Chat:
    if asked.api:
        return ApiChat(asked.api, str(asked.model), **vars(asked.only(ChatSettings)))
    from clonetk.models.chat.local import LocalChat

    return LocalChat(str(asked.model), asked.device, asked.max_tokens)


def _chat_answers(chat: Chat, asked: PredictArguments, blanks: Sequence[Blank]) -> _ModelOutput:
    prompt = CHAT_PROMPT if asked.prompt is None else asked.prompt
    before, after = around_sentence(prompt)
    sides = [(without_masks(blank.left), without_masks(blank.right)) for blank in blanks]
    prompts = [f"{before}{left}{MASK}{right}{after}" for left, right in sides]
    refused, replies = with_refused_parameters(chat.replies(prompts))

    def answers() -> Iterator[PredictionRecord]:
        statuses = Counter[str]()
        for (left, right), reply in zip(sides, replies, strict=True):
            phrase = recover_phrase(left, right, reply.answer)
            answer = PredictionRecord(prediction=phrase, reply=reply.text, status=reply.status)
            statuses[reply.status] += 1
            yield answer | {"cut_off": True} if reply.status == "truncated" else answer
        del statuses["ok"]
        if statuses:
            told = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
            hint = " --max-tokens allows longer replies." if "truncated" in statuses else ""
            log.warning('Replies without an answer: %s. See "status".%s', told, hint)

    changed = {} if prompt == CHAT_PROMPT else {"prompt": prompt}
    if refused:
        changed["refused"] = refused
    settings = {"prompt": prompt, "seed": asked.seed, **changed, "max_tokens": asked.max_tokens}
    return _ModelOutput(answers(), _zero_shot_fields(asked), settings, changed)


def _model_answers(
    asked: PredictArguments,
    idioms: list[str] | None,
    blanks: Sequence[Blank],
    targets: Sequence[str],
) -> _ModelOutput:
    from clonetk.models.devices import in_batches, memory_advice, pick_device

    saved, device = find_run(asked.model), pick_device(asked.device)
    given = {"beams": asked.beams, "prompt": asked.prompt, "precision": asked.precision}
    # An untuned model may answer with the phrase or with the sentence; this target reads both.
    usual: Record = {"model": str(asked.model), "target": "sentence"}
    if saved:
        # Whatever strategy trained the weights, using them needs none of its code.
        usual = {**saved.settings, "strategy": "vanilla" if saved.fine_tuned else "analytic"}
    settings = choose_settings(given, usual).with_precision(device)
    listed: Record = {}
    with memory_advice(_LESS_MEMORY):
        if saved and not saved.fine_tuned:
            from clonetk.learning.analytic.learner import SavedAnalytic

            analytic_run = SavedAnalytic(settings, device, saved)
            if idioms:
                listed["idioms"] = digest(analytic_run.restrict_to(idioms, asked.partial), 6)
            answer_batch: _AnswerBatch = partial(analytic_run.answers, top_k=asked.top_k)
        elif idioms:
            raise UsageError(*_ONLY_ANALYTIC)
        else:
            answer_batch = _generator(asked, settings, device, targets)
    size = _AT_ONCE_ON_A_GPU if device.type == "cuda" else _AT_ONCE
    answers = in_batches(answer_batch, blanks, size, _LESS_MEMORY)

    now, before = settings.recorded(), choose_settings({}, usual).recorded()
    used: Record = {k: now[k] for k in ("precision", "beams", "prompt") if k in now}
    changed = {k: v for k, v in used.items() if k != "precision" and v != before[k]}
    fields = saved.fields if saved else _zero_shot_fields(asked)
    if saved and "prompt" in changed:
        used["trained_prompt"] = abridged(before)["prompt"]
    return _ModelOutput(answers, fields, used | listed, changed | listed)


def _generator(
    asked: PredictArguments, settings: Any, device: Any, targets: Sequence[str]
) -> _AnswerBatch:
    import torch

    from clonetk.models.families import load_filler

    dtype = torch.bfloat16 if settings.precision == "bf16" else torch.float32
    filler = load_filler(str(asked.model), settings.prompt, settings.target, dtype=dtype)
    check_targets(filler.prompter, targets, asked.keep_unwritable)
    filler.place(device)
    generate = partial(filler.generate, beams=settings.beams, top_k=asked.top_k)
    return lambda blanks: [answer_fields(guesses, asked.top_k) for guesses in generate(blanks)]


def read_questions(paths: Paths) -> Iterator[Record]:
    """Records as they are, and each plain line as the `input` of one."""
    count = 0
    for source in open_inputs(paths):
        if source.is_json:
            yield from records_of(source)
            continue
        for number, line in enumerate(source.lines(), 1):
            if line.strip():
                count += 1
                yield Row({"id": str(count), "input": line.strip()}, source.name, number)


def _idiom_names(idioms: Iterable[str | Record]) -> list[str]:
    """The entries of a list: text, expressions, or examples, which are named by their task."""
    names = []
    for entry in idioms:
        record = {"expression": entry} if isinstance(entry, str) else entry
        field = "task" if "task" in record else "expression"
        if field not in record:
            cause = "an entry of --idioms has neither an expression nor a task"
            raise DataError(cause, "Give one idiom a line.", where(record))
        names.append(text_field(record, field))
    if not names:
        raise DataError("the list of --idioms is empty", "Give one idiom a line.")
    return names


def _blank_of(record: Record) -> Blank:
    if is_prediction(record):
        cause = "these are predictions, and this command reads examples"
        raise DataError(cause, "Give it what `clonetk mask` wrote.", where(record))
    if "span" in record or "input" not in record:
        require(record, ("sentence", "span"), ExampleRecord)
        check_span(record)
        return Example.of(record).blank
    sides = text_field(record, "input").split(MASK)
    if len(sides) != 2:
        cause = f"the text holds {MASK} {counted(len(sides) - 1, 'time')}"
        fix = "It needs exactly one. A data set goes through `clonetk mask` first."
        raise DataError(cause, fix, where(record))
    return Blank(*sides)


def questions_of(
    asked: QuestionArguments, model: Path | None
) -> tuple[list[tuple[Record, Blank]], ResultFields]:
    """The records of a split with their blanks, and the fields that identify them in results.

    Examples whose answer the `model` has seen are refused, unless `keep_leaks`.
    """
    rows, keep_leaks = list(asked.records), asked.keep_leaks
    questions = _of_split(rows, asked.split)
    fields = ResultFields(test_data=data_digest(record for record, _ in questions))
    chosen = [_with_sentence(record) for record, _ in questions]
    if missing := missing_examples(rows):
        fields["missing_examples"] = missing
    # A saved run is likely to have learned the input's training split.
    is_run = model is not None and (model / MANIFEST).is_file()
    examples = [row for row in (map(_with_sentence, rows) if is_run else chosen) if "target" in row]
    leaks = len(find_leaks(examples)) if keep_leaks else kept_leaks(examples)
    if model:
        leaks = max(leaks, count_learned(chosen, model, keep_leaks))
    if leaks:
        fields["leaks"] = leaks
    return questions, fields


def _with_sentence(record: Record) -> Record:
    """A record with an `input` and its answer but no span, in the form that leak checks read."""
    target = record.get("target")
    phrase = target[0] if isinstance(target, list) and target else target
    if "span" in record or not (phrase and isinstance(phrase, str)):
        return record
    left, right = record["input"].split(MASK)
    sentence, span = left + phrase + right, [len(left), len(left + phrase)]
    if (record.get("sentence") or sentence) != sentence:
        return record
    return located({**record, "sentence": sentence, "span": span}, record)


def _of_split(records: Iterable[Record], split: str) -> list[tuple[Record, Blank]]:
    """The records of a split, or of "all", with their blanks. Those with no split are kept."""
    kept, others = [], Counter[str]()
    for record in records:
        blank = _blank_of(record)
        if split == "all" or record.get("split") in (split, None):
            kept.append((record, blank))
        else:
            others[str(record["split"])] += 1
    passed = ", ".join(f"{count:,} {name}" for name, count in others.items())
    if not kept:
        cause = f"there are no {split} examples" + (f", only {passed}" if others else "")
        raise DataError(cause, "Choose others with --split, such as --split all.")
    if others:
        log.info("Taking the %s split, and passing over %s.", split, passed)
    return kept
