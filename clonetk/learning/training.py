"""`train`: learn a batch, log its loss, predict what is due, and save at a full checkpoint."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

import orjson
import torch

from clonetk.core import ClonetkError, UsageError, counted, log, progress
from clonetk.core.files import PathLike
from clonetk.core.outputs import Output
from clonetk.core.settings import called_with, with_any_keywords
from clonetk.learning import distributed
from clonetk.learning.distributed import World, joined_world
from clonetk.learning.finetune.learner import FineTuner, Update
from clonetk.learning.learner import BufferedLearner, Learner, State
from clonetk.learning.run_plan import RunPlan
from clonetk.learning.saved.card import model_card
from clonetk.learning.saved.manifest import run_manifest
from clonetk.learning.saved.run_folder import RunFolder
from clonetk.learning.saved.saved_run import open_run, save_learned, verify_model
from clonetk.learning.settings import TrainArguments, TrainingSettings
from clonetk.learning.strategies import load_strategy, with_options
from clonetk.models.blanks import Example, answer_fields
from clonetk.models.devices import keep_freed_memory, memory_advice
from clonetk.models.loading import at_version, local_run
from clonetk.models.prompts import check_targets
from clonetk.records import extended, write_records
from clonetk.records.schemas.results import PredictionRecord, ResultFields
from clonetk.scoring.accuracy import is_correct

_LESS_MEMORY = (
    "Each of these needs less: --micro-batch 1, --gradient-checkpointing, --precision bf16, "
    "--optimizer adafactor, --lora 16."
)


class Stopped(ClonetkError):
    """The run was asked to stop, and has saved its place."""

    exit_code = 130


@called_with(with_any_keywords(TrainArguments))
def train(asked: TrainArguments) -> Iterator[PredictionRecord]:
    """Learn a stream in its order, yielding predictions at each checkpoint as it is reached.

    `settings` are the strategy's, as in `strategy="er", memory=10`; `options` are more of them as
    text, as --set gives them. `strategy` may also be a subclass of `FineTuner`. Nothing happens
    until the result is iterated. When `should_stop()` is true after a batch, the run saves its
    place in `out` and raises `Stopped`. `log_file` gets a line for each update, as with --log.
    """
    began = time.monotonic()
    with log_output(asked.log_file) as log_file:
        plan = _plan(asked)
    with at_version(plan.model, plan.resumed["model_version"] if plan.resumed else None):
        start = local_run(plan.model)
    if not plan.base and (manifest := run_manifest(start)):
        verify_model(start, manifest)
    data, schedule = plan.data_fields(start), plan.schedule

    with joined_world(asked.device) as world, ExitStack() as stack, memory_advice(_LESS_MEMORY):
        stack.enter_context(plan.strategy.tracebacks())
        settings, identity = plan.learner_settings(world), plan.identity(asked.run)
        folder, done, finished = None, 0, False
        if asked.out:
            folder = stack.enter_context(closing(RunFolder(Path(asked.out))))
            claim = partial(folder.claim, identity, asked.resume, asked.force)
            done, finished = world.on_main(claim)
            if done:
                log.info("Taking up %s at step %d of %d.", asked.out, done, schedule.total_steps)
        if folder and finished:
            fields = folder.fields() | data
        else:
            version = world.on_main(partial(folder.pin_model, plan.model)) if folder else None
            with at_version(plan.model, version):
                learner = _learner(plan, settings, world)
            fields = plan.run_fields(identity, learner.resolved) | data
            fields |= {"total_steps": schedule.total_steps, "held_out": len(plan.held_out)}
        if folder:
            # Another release may have labelled the stored predictions otherwise.
            for stored in folder.predictions():
                task = schedule.task_fields(str(stored["task"]))
                yield cast(PredictionRecord, {**stored, **fields, **task})
            world.on_main(folder.begin)
        logs = world.on_main(partial(_begin_log, log_file, folder, done))
        if finished:
            return
        loop = Loop(plan, learner, world, fields, folder, logs if world.is_main else [], start)
        yield from loop.run(done, asked.should_stop)
    log.info(
        "Learned %s in %.0f s, and predicted %s at %s.",
        counted(schedule.total_steps, "example"),
        time.monotonic() - began,
        counted(len(plan.held_out), f"{asked.eval_split} example"),
        counted(len(schedule.full), "full checkpoint"),
    )


def _plan(asked: TrainArguments) -> RunPlan:
    out, settings = asked.out, dict(asked.settings)
    base = open_run(asked.from_run) if asked.from_run else None
    name = settings.pop("strategy", None)
    if name is None:
        name = base.built_in_strategy() if base else TrainingSettings.strategy
    strategy = load_strategy(name)
    given = with_options(settings, asked.options or {}, strategy)
    if asked.resume and asked.force:
        raise UsageError("--resume keeps a run and --force replaces it", "Give one of them.")
    if (asked.resume or asked.force) and out is None:
        raise UsageError("--resume and --force need a run's folder", "Name it with --out.")
    start = asked.from_run or given.get("model")
    if out and start and Path(out).resolve() == Path(start).resolve():
        cause = "--out would replace the model that the run starts from"
        raise UsageError(cause, "Name another folder.")
    manifest = run_manifest(out) if out and asked.resume else None
    resumed = manifest if manifest and manifest["step"] else None
    plan = RunPlan(asked, strategy, given, base, asked.records, resumed)
    plan.check_held_out(is_saved=out is not None)
    return plan


def _learner(plan: RunPlan, settings: TrainingSettings, world: World) -> Learner:
    if world.device.type == "cpu" and settings.fine_tunes:
        keep_freed_memory()
    learner = plan.strategy.type.build(settings, world, plan.base.folder if plan.base else None)
    if isinstance(learner, FineTuner):
        learner.has_boundaries = plan.stream.has_boundaries
        keep = learner.settings.keep_unwritable or bool(plan.resumed)
        for examples in (plan.schedule.examples, map(Example.of, plan.held_out)):
            phrases = [example.phrase for example in examples]
            check_targets(learner.trainee.filler.prompter, phrases, keep)
    return learner


@dataclass
class Loop:
    plan: RunPlan
    learner: Learner
    world: World
    fields: ResultFields
    """What each prediction says about the run."""
    folder: RunFolder | None
    logs: Sequence[Path]
    """The files that get each update's loss: the user's, and the folder's for a resumed run."""
    start: Path
    """The folder of the run that this one starts from, if it is a run's."""
    seconds: float = 0.0
    """The time spent on learning, over all restarts."""

    def __post_init__(self) -> None:
        self.schedule, self.best = self.plan.schedule, self._best_epoch()

    def run(self, done: int, should_stop: Callable[[], bool]) -> Iterator[PredictionRecord]:
        """Go on from step `done`. The first process yields the predictions."""
        schedule, folder, world = self.schedule, self.folder, self.world
        processes = f" in {world.size} processes" if world.size > 1 else ""
        log.info("Training %s on %s%s.", self.fields["run"], world.device.type, processes)
        if folder and done:
            self._restore(partial(folder.load, done))
        if isinstance(self.learner, BufferedLearner):
            training = [example.blank for example in schedule.examples[done:]]
            self.learner.prefetch(training, [Example.of(row).blank for row in self.plan.held_out])
        with progress("Training", schedule.total_steps - done) as advance:
            for start, batch in schedule.batches(self.fields["seed"]):
                if start < done:
                    continue
                self._timed(partial(self.learner.learn, batch, start))
                step = start + len(batch)
                self._log_losses(batch, step)
                if self.best and step % len(schedule.examples) == 0:
                    self.best.end_of(step // len(schedule.examples))
                predictions = self._predict(step)
                stopping = step < schedule.total_steps and world.any(should_stop())
                if folder:
                    self._store(folder, step, predictions, stopping)
                advance(len(batch))
                yield from predictions if world.is_main else ()
                if stopping:
                    fix = "It is saved: the same command with --resume goes on." if folder else ""
                    raise Stopped(f"stopped at step {step:,} of {schedule.total_steps:,}", fix)

    def _best_epoch(self) -> "BestEpoch | None":
        """The dev examples choose the epoch to keep, if there is a choice."""
        epochs, dev = self.plan.settings.epochs, self.plan.stream.splits["dev"]
        if epochs == 1 or not isinstance(self.learner, FineTuner):
            return None
        if self.plan.options.eval_split == "dev":
            log.info("The dev examples are scored, so they choose no epoch, and the last is kept.")
        elif not dev:
            log.warning("There are no dev examples to choose an epoch by, so the last is kept.")
        else:
            return BestEpoch(self.learner, self.world, list(map(Example.of, dev)), epochs)
        return None

    def _timed(self, work: Callable[[], None]) -> None:
        began = time.perf_counter()
        work()
        self.seconds += time.perf_counter() - began

    def _flush(self) -> None:
        if isinstance(self.learner, BufferedLearner):
            self._timed(self.learner.flush)

    def _log_losses(self, batch: Sequence[Example], step: int) -> None:
        """Note the batch that ended at `step`. A learner that follows no gradient has no loss."""
        learner, schedule, lines = self.learner, self.schedule, []
        updates = learner.updates if isinstance(learner, FineTuner) else [Update(step, batch, None)]
        labels = {k: v for k, v in self.fields.items() if k in ("run", "strategy", "stream")}
        for update in updates:
            task = update.batch[-1].task
            line = {"step": update.step, "task": task, "loss": update.loss}
            if task in schedule.groups:
                line["group"] = schedule.groups[task]
            lines.append(line | {"task_end": schedule.task_fields(task)["task_end"]} | labels)
        for path in self.logs:
            with open(path, "ab") as file:
                write_records(lines, file)

    def _predict(self, step: int) -> list[PredictionRecord]:
        due, top_k = self.schedule.due(step, self.plan.held_out), self.plan.options.top_k
        if not due:
            return []
        self._flush()
        predict = self.learner.predict
        if step not in self.schedule.full and isinstance(self.learner, BufferedLearner):
            predict = self.learner.estimate
        guesses = predict([Example.of(record).blank for record in due], top_k)
        at_step = self.fields | {"step": step}
        if self.best and step == self.schedule.total_steps:
            at_step["best_epoch"] = self.best.epoch
        if self.plan.options.timed:
            at_step["train_seconds"] = round(self.seconds, 3)
        answers = (answer_fields(ranked, top_k) for ranked in guesses)
        task_fields = self.schedule.task_fields
        return [
            extended(row, PredictionRecord(**answer, **at_step, **task_fields(row["task"])))
            for row, answer in zip(due, answers, strict=True)
        ]

    def _store(
        self, folder: RunFolder, step: int, new: list[PredictionRecord], stopping: bool
    ) -> None:
        if new:
            self.world.on_main(partial(folder.append, new))
        if step == self.schedule.total_steps:
            export = partial(self._export, folder.path)
            self.world.on_main(folder.stage)
            if not self.world.is_main:
                export(folder.staging)
            self.world.on_main(partial(folder.finish, export, self.fields))
        elif stopping or step in self.schedule.full:
            self._flush()
            states = {"learner": self.learner.state()}
            if self.best:
                states["best-epoch"] = self.best.state()
            if self.plan.options.timed:
                states["clock"] = State(values={"seconds": self.seconds})
            self.world.on_main(partial(folder.save, step, states))

    def _restore(self, load: Callable[[str], State]) -> None:
        state = load("learner")
        self.learner.restore(State(state.tensors, {**self.plan.rules.unsaved, **state.values}))
        if self.best:
            self.best.restore(load("best-epoch"))
        if self.plan.options.timed:
            self.seconds = load("clock").values["seconds"]

    def _export(self, out: Path, staging: Path) -> None:
        # The folder would report the strategy's own OSError as a full disk.
        with self.plan.strategy.tracebacks():
            self.learner.export(staging)
        if self.world.is_main:
            save_learned(staging, self.plan.stream.splits["train"], self.start)
            card = model_card(
                self.learner, self.fields, out, self.start if self.plan.base else None
            )
            (staging / "README.md").write_bytes(card.encode(errors="replace"))


class BestEpoch:
    """Keeps the weights of the epoch that did best on the dev split."""

    def __init__(
        self, learner: FineTuner, world: World, dev: Sequence[Example], epochs: int
    ) -> None:
        self._learner, self._world, self._dev, self._epochs = learner, world, dev, epochs
        self._weights: dict[str, torch.Tensor] = {}
        self.epoch, self.accuracy = 0, 0.0

    def end_of(self, epoch: int) -> None:
        """Score this epoch; a tie goes to the later one. After the last, return to the best."""
        guesses = self._learner.predict([example.blank for example in self._dev])
        pairs = zip(self._dev, guesses, strict=True)
        accuracy = sum(is_correct(x.phrase, best.phrase) for x, (best,) in pairs) / len(guesses)
        log.info("Epoch %d: dev accuracy %.3f.", epoch, accuracy)
        named = self._learner.answering_weights()
        if accuracy >= self.accuracy:
            self.epoch, self.accuracy = epoch, accuracy
            self._keep(named if epoch < self._epochs else {})
        if epoch == self._epochs:
            log.info("Keeping epoch %d.", self.epoch)
            with torch.no_grad():
                for name, best in self._weights.items():
                    named[name].copy_(best)

    def state(self) -> State:
        tensors = {
            name: distributed.whole(best, self._world) for name, best in self._weights.items()
        }
        return State(tensors, {"epoch": self.epoch, "accuracy": self.accuracy})

    def restore(self, state: State) -> None:
        self.epoch, self.accuracy = state.values["epoch"], state.values["accuracy"]
        named, weights = self._learner.answering_weights(), state.tensors
        if self._world.sharded:
            weights = {name: distributed.sliced_like(w, named[name]) for name, w in weights.items()}
        self._keep(weights)

    def _keep(self, weights: dict[str, torch.Tensor]) -> None:
        """Copy to the CPU, to spare the GPU; FSDP's slices are small, and stay where they are."""
        sharded = self._world.sharded
        self._weights.clear()
        for name, weight in weights.items():
            self._weights[name] = weight.detach().to(weight.device if sharded else "cpu", copy=True)


@contextmanager
def log_output(path: PathLike | None) -> Iterator[Output | None]:
    """The file that --log names, if any. Read the input in the block, so that it is not that file.

    It replaces an earlier log, and nothing else.
    """
    if path is None:
        yield None
        return
    with Output(path, _is_log, flag="--log", fix="Move it away, or name another file.") as output:
        yield output
    output.check()


def _is_log(path: Path) -> bool:
    with open(path, "rb") as file:
        try:
            first = orjson.loads(file.readline(2**16))
        except orjson.JSONDecodeError:
            return False
    return isinstance(first, dict) and {"step", "task", "loss", "task_end", "run"} <= first.keys()


def _begin_log(output: Output | None, folder: RunFolder | None, done: int) -> list[Path]:
    """Start the --log with the updates that the folder has kept. Gives the files to add to."""
    if output:
        kept = folder.losses.read_bytes() if folder else b""
        if done and not kept:
            log.warning("The run has no record of its losses up to step %d.", done)
        output.write(kept)
    return [*([output.path] if output else []), *([folder.losses] if folder else [])]
