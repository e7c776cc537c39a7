"""`train`: check the request, name the run, and set the loop going."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

from clonetk.core import DataError, UsageError, counted, digest, log, signature
from clonetk.core.files import PathLike
from clonetk.core.folders import Manifest
from clonetk.core.outputs import Output
from clonetk.core.settings import called_with, with_any_keywords
from clonetk.idioms.sets import kept_leaks, missing_examples
from clonetk.learning.arguments import TrainArguments
from clonetk.learning.distributed import joined_world
from clonetk.learning.finetune.learner import FineTuner
from clonetk.learning.hardware import keep_freed_memory, with_precision
from clonetk.learning.loop import BestEpoch, Clock, Loop
from clonetk.learning.loss_log import LossLog, log_output
from clonetk.learning.questions import count_learned, save_learned
from clonetk.learning.saved.card import model_card
from clonetk.learning.saved.manifest import ReleaseRules, run_manifest
from clonetk.learning.saved.run_folder import RunFolder
from clonetk.learning.saved.saved_run import SavedRun, open_run, verify_model
from clonetk.learning.schedule import Schedule, Stream
from clonetk.learning.settings import CODE, TrainingSettings, abridged, label_words, setting_fields
from clonetk.learning.strategies import choose_settings, load_strategy, with_options
from clonetk.learning.strategies.plugins import NamedStrategy
from clonetk.models.blanks import Example
from clonetk.models.loading import at_version, local_run
from clonetk.models.memory import memory_advice
from clonetk.models.prompts import check_targets
from clonetk.records import Record, extended
from clonetk.records.runs import data_digest, is_grouped, setup_digest, task_order
from clonetk.records.schemas.examples import StreamRecord
from clonetk.records.schemas.results import PredictionRecord, ResultFields
from clonetk.text.languages import language_of

_LESS_MEMORY = (
    "Each of these needs less: --micro-batch 1, --gradient-checkpointing, --precision bf16, "
    "--optimizer adafactor, --lora 16."
)


@called_with(with_any_keywords(TrainArguments))
def train(asked: TrainArguments) -> Iterator[PredictionRecord]:
    """Learn a stream in its order, yielding predictions at each checkpoint as it is reached.

    `settings` are the strategy's, as in `strategy="er", memory=10`; `options` are more of them as
    text, as --set gives them. `strategy` may also be a subclass of `FineTuner`. Nothing happens
    until the result is iterated. When `should_stop()` is true after a batch, the run saves its
    place in `out` and raises `Stopped`. `log_file` gets a line for each update, as with --log.
    """
    began = time.monotonic()
    out, eval_split, settings = asked.out, asked.eval_split, dict(asked.settings)
    base = open_run(asked.from_run) if asked.from_run else None
    name = settings.pop("strategy", None)
    if name is None:
        name = base.built_in_strategy() if base else TrainingSettings.strategy
    strategy = load_strategy(name)
    given = with_options(settings, asked.options or {}, strategy)
    _check_folder(asked, asked.from_run or given.get("model"))
    with strategy.tracebacks():
        chosen = run_settings(given, strategy, base)
    with log_output(asked.log_file) as output:
        stream = Stream.read(asked.records)
    resumed = _begun_run(out) if out and asked.resume else None
    rules: ReleaseRules = resumed["rules"] if resumed else ReleaseRules()
    chosen = rules.with_defaults(chosen, given)
    # A run that has begun keeps its model, and its data was checked then.
    is_begun_with_model = resumed and resumed["settings"].get("model") == chosen.model
    if not (base or "model" in given or is_begun_with_model):
        chosen = with_language(chosen, stream)
    if strategy.type.needs_boundaries:
        stream.require_boundaries(strategy.name)
    schedule = Schedule(stream, chosen.batch_size, chosen.epochs, asked.checkpoints)
    held_out = held_out_of(stream, eval_split, saving=out is not None)
    data = _data_fields(stream, schedule, held_out)
    model = str(base.folder if base else chosen.model)
    with at_version(model, resumed["model_version"] if resumed else None):
        start = local_run(model)
    if not base and (manifest := run_manifest(start)):
        verify_model(start, manifest)
    if leaks := _leaks(stream, held_out, start, asked.keep_leaks or bool(resumed)):
        data["leaks"] = leaks

    with joined_world(asked.device) as world, ExitStack() as stack, memory_advice(_LESS_MEMORY):
        stack.enter_context(strategy.tracebacks())
        if world.sharded and not chosen.fine_tunes:
            cause = f"--strategy {chosen.strategy} trains no weights, so FSDP has nothing to shard"
            raise UsageError(cause, "Launch data-parallel instead.")
        chosen = with_precision(chosen, world.device)
        named = _with_original_precision(chosen, resumed) if resumed else chosen
        identity: Record = {
            "settings": named.recorded() | ({CODE: strategy.code} if strategy.code else {}),
            "options": {
                "checkpoints": schedule.checkpoints,
                "eval_split": eval_split,
                "run": asked.run,
                "from": base and digest(base.fields["signature"], 8),
                "top_k": asked.top_k,
                "timed": asked.timed,
            },
            "stream": stream.fingerprint(),
        }
        folder, done = RunFolder(Path(out)) if out else None, 0
        if folder:
            stack.callback(folder.release)
            claim = partial(folder.claim, identity, asked.resume, asked.force)
            done, finished = world.on_main(claim)
            if done:
                log.info("Taking up %s at step %d of %d.", out, done, schedule.total_steps)
            if finished:
                yield from _relabelled(folder, folder.fields() | data, schedule)
                world.on_main(folder.begin)
                world.on_main(partial(_begin_log, output, folder, done))
                return
        if world.device.type == "cpu" and chosen.fine_tunes:
            keep_freed_memory()
        chosen = replace(base.with_kept_rate(chosen) if base else chosen, **rules.resolved)
        version = world.on_main(partial(folder.pin_model, model)) if folder else None
        with at_version(model, version):
            learner = strategy.type.build(chosen, world, base.folder if base else None)
        if isinstance(learner, FineTuner):
            learner.has_boundaries = stream.has_boundaries
            keep = learner.settings.keep_unwritable or bool(resumed)
            for examples in (schedule.examples, map(Example.of, held_out)):
                phrases = [example.phrase for example in examples]
                check_targets(learner.trainee.filler.prompter, phrases, keep)
        fields = _run_fields(named, learner.resolved, identity, stream.kind, base) | data
        fields |= {"total_steps": schedule.total_steps, "held_out": len(held_out)}
        if folder:
            yield from _relabelled(folder, fields, schedule)
            world.on_main(folder.begin)
        log_files = world.on_main(partial(_begin_log, output, folder, done))
        losses = LossLog(log_files if world.is_main else [], schedule, fields)
        dev = _dev_examples(stream, chosen.epochs, eval_split)
        best = None
        if dev and isinstance(learner, FineTuner):
            best = BestEpoch(learner, world, dev, chosen.epochs)
        processes = f" in {world.size} processes" if world.size > 1 else ""
        log.info("Training %s on %s%s.", fields["run"], world.device.type, processes)

        def export(staging: Path) -> None:
            assert folder
            # The folder would report the strategy's own OSError as a full disk.
            with strategy.tracebacks():
                learner.export(staging)
            if world.is_main:
                save_learned(staging, stream.splits["train"], start)
                card = model_card(learner, fields, folder.path, base.folder if base else None)
                (staging / "README.md").write_bytes(card.encode(errors="replace"))

        clock, top_k = Clock() if asked.timed else None, asked.top_k
        loop = Loop(
            learner, schedule, held_out, fields, world, folder, best, clock, top_k, losses, export
        )
        yield from loop.run(done, asked.should_stop)
    log.info(
        "Learned %s in %.0f s, and predicted %s at %s.",
        counted(schedule.total_steps, "example"),
        time.monotonic() - began,
        counted(len(held_out), f"{eval_split} example"),
        counted(len(schedule.full), "full checkpoint"),
    )


def _relabelled(
    folder: RunFolder, fields: ResultFields, schedule: Schedule
) -> Iterator[PredictionRecord]:
    """The stored predictions, labelled as the new ones are. Another release may have made them."""
    for stored in folder.predictions():
        task = schedule.task_fields(str(stored["task"]))
        yield cast(PredictionRecord, {**stored, **fields, **task})


def _begin_log(output: Output | None, folder: RunFolder | None, done: int) -> list[Path]:
    """Start the --log with the updates that the folder has kept. Gives the files to add to."""
    if output:
        kept = folder.losses.read_bytes() if folder else b""
        if done and not kept:
            log.warning("The run has no record of its losses up to step %d.", done)
        output.write(kept)
    return [*([output.path] if output else []), *([folder.losses] if folder else [])]


def _check_folder(asked: TrainArguments, base: PathLike | None) -> None:
    out, resume, force = asked.out, asked.resume, asked.force
    if resume and force:
        raise UsageError("--resume keeps a run and --force replaces it", "Give one of them.")
    if (resume or force) and out is None:
        raise UsageError("--resume and --force need a run's folder", "Name it with --out.")
    if out and base and Path(out).resolve() == Path(base).resolve():
        raise UsageError(
            "--out would replace the model that the run starts from", "Name another folder."
        )


def run_settings(
    given: dict[str, Any], strategy: NamedStrategy, base: SavedRun | None
) -> TrainingSettings:
    chosen = choose_settings(given, base.inherited if base else None, strategy)
    if base:
        if chosen.model != base.settings["model"]:
            raise UsageError(f"--from goes on with {base.settings['model']}", "Leave out --model.")
        if chosen.fine_tunes != base.fine_tuned:
            cause = f"a run of {base.settings['strategy']} cannot go on as {chosen.strategy}"
            raise UsageError(cause, "To use its weights alone, name its folder with --model.")
    chosen.review(list(given))
    return chosen


def with_language(settings: TrainingSettings, stream: Stream) -> TrainingSettings:
    language = language_of(record["sentence"] for record in stream.splits["train"])
    if language in (None, "en"):
        return settings
    chosen = settings.for_language(str(language))
    log.info("The sentences are in %r, so the model is %s.", language, chosen.model)
    return chosen


def held_out_of(stream: Stream, split: str, saving: bool) -> list[StreamRecord]:
    if not stream.splits[split]:
        cause = f"the stream holds out no {split} examples, so there is nothing to predict"
        if not saving:
            other = "dev" if split == "test" else "test"
            fix = "`clonetk mask` makes the splits; to train without predicting, give --out."
            raise DataError(cause, f"Give --eval-split {other}." if stream.splits[other] else fix)
        log.warning("%s.", cause.capitalize())
    return stream.splits[split]


def _leaks(stream: Stream, held_out: list[StreamRecord], start: Path, keep: bool) -> int:
    """How many examples give an answer away, here or in the run that this one starts from.

    Unless `keep`, any is refused that the stream was not told to keep.
    """
    rows = chain(*stream.splits.values())
    within = kept_leaks(extended(row, {"kept_leak": "asked"}) if keep else row for row in rows)
    return within + count_learned(held_out, start, keep)


def _dev_examples(stream: Stream, epochs: int, split: str) -> list[Example]:
    """Those by which the best epoch is chosen, if there is a choice."""
    if epochs == 1:
        return []
    if split == "dev":
        log.info("The dev examples are scored, so they choose no epoch, and the last is kept.")
        return []
    if not stream.splits["dev"]:
        log.warning("There are no dev examples to choose an epoch by, so the last is kept.")
    return list(map(Example.of, stream.splits["dev"]))


def _begun_run(folder: PathLike) -> Manifest | None:
    """The manifest of the run in `folder`, if that has saved a checkpoint."""
    manifest = run_manifest(folder)
    return manifest if manifest and manifest["step"] else None


def _with_original_precision(settings: TrainingSettings, resumed: Manifest) -> TrainingSettings:
    """The settings that name a resumed run: these, with the precision that it began in.

    `--precision auto` depends on the device, and all of a run's predictions must bear one name.
    """
    begun = resumed["settings"].get("precision")
    if "precision" not in settings.recorded() or begun in (None, settings.precision):
        return settings
    if not resumed["finished"]:
        message = "The run began in %s and goes on in %s. Its name and signature still say %s."
        log.warning(message, begun, settings.precision, begun)
    changes: dict[str, Any] = {"precision": begun}
    return replace(settings, **changes)


def _run_fields(
    settings: TrainingSettings,
    resolved: dict[str, Any],
    identity: Record,
    kind: str,
    base: SavedRun | None,
) -> ResultFields:
    """The run's name, setup, signature and settings, as each prediction states them."""
    values, options = identity["settings"] | resolved, dict(identity["options"])
    # Writing alternatives or times does not make it another run.
    del options["top_k"], options["timed"]
    name = digest({**identity, "options": options}, 6)
    changed = settings.changed()
    if CODE in values:
        changed[CODE] = values[CODE]
    if base:
        changed["from"] = setup_digest(base.fields)
    setup = " ".join([Path(settings.model).name, settings.strategy, *label_words(changed)])
    changed.pop("memory", None)
    fields = ResultFields(
        run=options["run"] or f"{setup} {kind} seed={settings.seed} #{name}",
        setup=setup,
        changed_settings=" ".join(label_words(changed)),
        model=settings.model,
        strategy=settings.strategy,
        memory=settings.memory,
        seed=settings.seed,
        stream=kind,
        signature=signature(**abridged(values), base=options["from"], data=identity["stream"][:8]),
    )
    return extended(fields, setting_fields(values | {"from": changed.get("from")}))


def _data_fields(
    stream: Stream, schedule: Schedule, held_out: Sequence[StreamRecord]
) -> ResultFields:
    """Which examples the run learns and predicts. It warns if the stream lacks some."""
    learned = stream.splits["train"]
    fields = ResultFields(
        train_data=data_digest(learned),
        test_data=data_digest(held_out),
        missing_examples=missing_examples(chain(*stream.splits.values())),
    )
    if stream.kind != "offline":
        fields["task_order"] = task_order(schedule.tasks)
    if is_grouped(learned[0]):
        fields["tasks_per_group"] = learned[0]["tasks_per_group"]
    if "stream_seed" in learned[0]:
        fields["stream_seed"] = learned[0]["stream_seed"]
    return fields
