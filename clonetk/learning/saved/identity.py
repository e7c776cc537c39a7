"""What identifies a run: to `--resume`, and in the name and fields that its predictions bear."""

import dataclasses
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from clonetk.core import digest, excerpt, log, signature
from clonetk.core.settings import flag
from clonetk.idioms.sets import missing_examples
from clonetk.learning.saved.saved_run import SavedRun, run_manifest
from clonetk.learning.saved.upgrade import with_unrecorded
from clonetk.learning.schedule import Schedule, Stream
from clonetk.learning.settings import CODE, TrainingSettings, abridged, label_words, setting_fields
from clonetk.learning.strategies import STRATEGIES, declared_settings
from clonetk.records import Record, extended
from clonetk.records.runs import data_digest, setup_digest, task_order
from clonetk.records.schemas.examples import StreamRecord
from clonetk.records.schemas.results import ResultFields


def run_fields(
    settings: TrainingSettings,
    resolved: dict[str, Any],
    identity: Record,
    kind: str,
    base: SavedRun | None,
) -> ResultFields:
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


def data_fields(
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
    if "stream_seed" in learned[0]:
        fields["stream_seed"] = learned[0]["stream_seed"]
    return fields


def as_begun(settings: TrainingSettings, path: Path) -> TrainingSettings:
    """The settings that name a resumed run: these, with the precision that it began in.

    `--precision auto` depends on the device, and all of a run's predictions must bear one name.
    """
    manifest = run_manifest(path) or {}
    stored = manifest.get("settings")
    begun = stored.get("precision") if manifest.get("step") and isinstance(stored, dict) else None
    if "precision" not in settings.recorded() or begun in (None, settings.precision):
        return settings
    if not manifest.get("finished"):
        message = "The run began in %s and goes on in %s. Its name and signature still say %s."
        log.warning(message, begun, settings.precision, begun)
    changes: dict[str, Any] = {"precision": begun}
    return dataclasses.replace(settings, **changes)


def differences(old: Record, new: Record) -> list[str]:
    """In words, how the run that a folder holds differs from the one that is asked for."""
    found = [] if old["stream"] == new["stream"] else ["the stream is another"]
    before, now = old["settings"], new["settings"]
    if before.get("strategy") != now["strategy"]:
        return [*found, _change("--strategy", before.get("strategy"), now["strategy"])]
    flags = declared_settings(*STRATEGIES)
    before = with_unrecorded(before, now)
    for name in before | now:
        if before.get(name) == now.get(name):
            continue
        if name == CODE:
            found.append(f"the code of {now['strategy']} has changed")
        else:
            spelling = flag(name) if name in flags else f"--set {name}"
            found.append(_change(spelling, before.get(name), now.get(name)))
    # Earlier releases lacked these flags.
    options = {"top_k": 1, "timed": False} | old["options"]
    for name, value in new["options"].items():
        if options.get(name) != value:
            found.append(_change(flag(name), options.get(name), value))
    return found


def _change(spelling: str, before: object, now: object) -> str:
    shown = ["not given" if value is None else excerpt(value) for value in (before, now)]
    return f"{spelling} was {shown[0]} and is {shown[1]}"
