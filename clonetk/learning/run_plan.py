"""What a run is: its settings and data, checked before any model loads, and its name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from clonetk.core import DataError, UsageError, digest, log, signature
from clonetk.core.folders import Manifest
from clonetk.idioms.sets import kept_leaks, missing_examples
from clonetk.learning.distributed import World
from clonetk.learning.saved.manifest import ReleaseRules
from clonetk.learning.saved.saved_run import SavedRun, count_learned
from clonetk.learning.schedule import Schedule, Stream, check_span
from clonetk.learning.settings import (
    CODE,
    RunOptions,
    TrainingSettings,
    abridged,
    label_words,
    setting_fields,
)
from clonetk.learning.strategies import choose_settings
from clonetk.learning.strategies.plugins import NamedStrategy
from clonetk.records import Record, extended
from clonetk.records.runs import data_digest, is_grouped, setup_digest, task_order
from clonetk.records.schemas.results import ResultFields
from clonetk.text.languages import language_of


class RunPlan:
    """`base` is the run that --from names, and `resumed` the manifest of this one if it has begun.

    The records are read only once the `given` settings have passed.
    """

    def __init__(
        self,
        options: RunOptions,
        strategy: NamedStrategy,
        given: Mapping[str, Any],
        base: SavedRun | None,
        records: Iterable[Record] | Stream,
        resumed: Manifest | None = None,
    ) -> None:
        self.options, self.strategy, self.base, self.resumed = options, strategy, base, resumed
        self.rules: ReleaseRules = resumed["rules"] if resumed else ReleaseRules()
        with strategy.tracebacks():
            settings = self.rules.with_defaults(_checked_settings(given, strategy, base), given)
        self.stream = stream = records if isinstance(records, Stream) else Stream.read(records)
        # A run that has begun keeps its model, and its data was checked then.
        for example in () if resumed else chain(*stream.splits.values()):
            check_span(example)
        is_begun_with_model = resumed and resumed["settings"].get("model") == settings.model
        if not (base or "model" in given or is_begun_with_model):
            settings = _with_language(settings, stream)
        if strategy.type.needs_boundaries:
            stream.require_boundaries(strategy.name)
        self.settings = settings
        self.model = str(base.folder if base else settings.model)
        """The name or folder from which the weights are loaded."""
        self.schedule = Schedule(stream, settings.batch_size, settings.epochs, options.checkpoints)
        self.held_out = stream.splits[options.eval_split]

    def check_held_out(self, is_saved: bool) -> None:
        if self.held_out:
            return
        split = self.options.eval_split
        cause = f"the stream holds out no {split} examples, so there is nothing to predict"
        if not is_saved:
            other = "dev" if split == "test" else "test"
            fix = "`clonetk mask` makes the splits; to train without predicting, give --out."
            raise DataError(
                cause, f"Give --eval-split {other}." if self.stream.splits[other] else fix
            )
        log.warning("%s.", cause.capitalize())

    def data_fields(self, start: Path) -> ResultFields:
        """Which examples the run learns and predicts. It warns if the stream lacks some.

        An example that gives an answer away, here or in the run in `start`, is refused unless kept.
        """
        rows, learned = list(chain(*self.stream.splits.values())), self.stream.splits["train"]
        fields = ResultFields(
            train_data=data_digest(learned),
            test_data=data_digest(self.held_out),
            missing_examples=missing_examples(rows),
        )
        if self.stream.kind != "offline":
            fields["task_order"] = task_order(self.schedule.tasks)
        if is_grouped(learned[0]):
            fields["tasks_per_group"] = learned[0]["tasks_per_group"]
        if "stream_seed" in learned[0]:
            fields["stream_seed"] = learned[0]["stream_seed"]
        keep = self.options.keep_leaks or bool(self.resumed)
        within = kept_leaks(extended(row, {"kept_leak": "asked"}) if keep else row for row in rows)
        if leaks := within + count_learned(self.held_out, start, keep):
            fields["leaks"] = leaks
        return fields

    def learner_settings(self, world: World) -> TrainingSettings:
        """Settle the precision, and give the settings with the rate of any earlier run.

        `--precision auto` depends on the device, and all of a run's predictions must bear one
        name. So `settings` keeps the precision in which a resumed run began.
        """
        if world.sharded and not self.settings.fine_tunes:
            cause = (
                f"--strategy {self.strategy.name} trains no weights, so FSDP has nothing to shard"
            )
            raise UsageError(cause, "Launch data-parallel instead.")
        self.settings = used = self.settings.with_precision(world.device)
        if self.resumed and "precision" in used.recorded():
            begun = self.resumed["settings"].get("precision", used.precision)
            if begun != used.precision and not self.resumed["finished"]:
                message = (
                    "The run began in %s and goes on in %s. Its name and signature still say %s."
                )
                log.warning(message, begun, used.precision, begun)
            self.settings = replace(used, precision=begun)
        return replace(self.base.with_kept_rate(used) if self.base else used, **self.rules.resolved)

    def identity(self, label: str | None) -> Record:
        """All that must be the same for --resume to go on."""
        code, options = self.strategy.code, self.options
        return {
            "settings": self.settings.recorded() | ({CODE: code} if code else {}),
            "options": {
                "checkpoints": self.schedule.checkpoints,
                "eval_split": options.eval_split,
                "run": label,
                "from": self.base and digest(self.base.fields["signature"], 8),
                "top_k": options.top_k,
                "timed": options.timed,
            },
            "stream": self.stream.fingerprint(),
        }

    def run_fields(self, identity: Record, resolved: dict[str, Any]) -> ResultFields:
        """The run's name, setup, signature and settings, as each prediction states them."""
        settings, base, kind = self.settings, self.base, self.stream.kind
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
            signature=signature(
                **abridged(values), base=options["from"], data=identity["stream"][:8]
            ),
        )
        return extended(fields, setting_fields(values | {"from": changed.get("from")}))


def _checked_settings(
    given: Mapping[str, Any], strategy: NamedStrategy, base: SavedRun | None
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


def _with_language(settings: TrainingSettings, stream: Stream) -> TrainingSettings:
    language = language_of(record["sentence"] for record in stream.splits["train"])
    if language in (None, "en"):
        return settings
    chosen = settings.for_language(str(language))
    log.info("The sentences are in %r, so the model is %s.", language, chosen.model)
    return chosen
