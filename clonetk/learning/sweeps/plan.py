"""The runs of a sweep, each named for everything that decides its result."""

import ast
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from itertools import count
from pathlib import Path
from typing import Any

from clonetk.core import UsageError, counted, digest, log
from clonetk.core.folders import checksum, checksums
from clonetk.core.reporting import silenced
from clonetk.idioms.streams import STREAMS
from clonetk.idioms.streams import stream as make_stream
from clonetk.learning.saved.saved_run import open_run
from clonetk.learning.schedule import Schedule, Stream
from clonetk.learning.settings import TrainingSettings
from clonetk.learning.strategies import load_strategy, with_options
from clonetk.learning.strategies.plugins import NamedStrategy
from clonetk.learning.sweeps.sharing import file_name_of, file_safe, share_out, strategy_list
from clonetk.learning.training import held_out_of, run_settings, with_language
from clonetk.records import Record
from clonetk.records.runs import data_digest, unit_of

_MODEL_SUFFIXES = (".safetensors", ".bin", ".json", ".model", ".txt", ".jinja")

MakeStream = Callable[[], Sequence[Any]]
"""Streams are made as they are needed, since all of them together may not fit in memory."""


@dataclass(frozen=True)
class SweepRun:
    method: str
    """The strategy and the kind of stream, as in "er.boundary"."""
    slot: str
    """The method, the order and the seed. A folder has one current result for each."""
    data: str
    """A hash of the examples, whatever their order."""
    setup: str
    """A hash of the settings, the code and a local model, whatever the seed."""
    sources: dict[str, str]
    """Hashes of the code and of a local model, each under a hash of its name."""
    fingerprint: str
    stream: MakeStream
    strategy: str | type
    code: str
    arguments: dict[str, Any]
    """Those of `train`."""

    @property
    def name(self) -> str:
        return f"{self.slot}.{digest([self.data, self.setup, self.fingerprint], 8)}"


def plan_streams(
    rows: list[Record],
    orders: int | None,
    kinds: Sequence[str],
    tasks_per_group: int | None,
    keep_leaks: bool,
) -> list[MakeStream]:
    """Each kind of stream in each order. A stream that is given is used as it is, unless asked."""
    first = rows[0] if rows and str(rows[0].get("stream")) in STREAMS else {}
    if first and not (orders or kinds or tasks_per_group):
        return [lambda: rows]
    kinds = list(dict.fromkeys(kinds or [first.get("stream", "boundary")]))
    size = tasks_per_group or first.get("tasks_per_group")

    calls = count()

    @lru_cache(1)
    def make(kind: str, seed: int) -> Sequence[Mapping[str, Any]]:
        # What there is to say of the examples is the same for every stream.
        with silenced() if next(calls) else nullcontext():
            return make_stream(
                rows,
                kind=kind,
                seed=seed,
                tasks_per_group=None if kind == "offline" else size,
                keep_leaks=keep_leaks,
                keep_literal=bool(first),
            )

    seeds: Sequence[int] = range(orders or 1)
    if len(seeds) > 1 and kinds != ["offline"]:
        seeds = _distinct_seeds(partial(make, "boundary"), len(seeds))
    return [partial(make, kind, seed) for seed in seeds for kind in kinds]


def _distinct_seeds(make: Callable[[int], Sequence[Mapping[str, Any]]], orders: int) -> list[int]:
    """The first seeds whose orders differ. The tasks within a group have no order."""
    seeds: dict[tuple[frozenset[str], ...], int] = {}
    for seed in count():
        units = {row["task"]: unit_of(row) for row in make(seed) if row["split"] == "train"}
        sizes = Counter(units.values())
        most = math.factorial(len(units)) // math.prod(map(math.factorial, sizes.values()))
        if most < orders:
            cause = f"{counted(len(units), 'task')} can come in only {counted(most, 'order')}"
            raise UsageError(cause, f"Give --orders {most}. Another --seed repeats the runs.")
        order = tuple(frozenset(t for t in units if units[t] == unit) for unit in sizes)
        seeds.setdefault(order, seed)
        if len(seeds) == orders:
            break
    return list(seeds.values())


def plan_runs(
    streams: Sequence[MakeStream],
    asked: str | type | Sequence[str | type] | None,
    settings: Mapping[str, Any],
    options: Mapping[str, str],
    common: Mapping[str, Any],
    has_offline: bool,
) -> Iterator[SweepRun]:
    """Every strategy on the first stream, then on the next. `common` are arguments of `train`."""
    base = open_run(common["from_run"]) if common["from_run"] else None
    listed = strategy_list(asked or "")
    listed = listed or [base.built_in_strategy() if base else TrainingSettings.strategy]
    strategies = list(map(load_strategy, listed))
    codes = list(map(code_digest, strategies))
    shares = list(share_out(strategies, settings, options))
    model_digest, planned = cache(_model_digest), set()
    for make in streams:
        stream = Stream.read(make())
        held_out = held_out_of(stream, common["eval_split"], saving=False)
        data = data_digest(stream.splits["train"]) + data_digest(held_out)
        fingerprint, (kind, order) = stream.fingerprint(), _names_of(stream)
        for entry, strategy, code, share in zip(listed, strategies, codes, shares, strict=True):
            if strategy.type.needs_boundaries and not stream.has_boundaries:
                log.warning("%s needs boundaries, so it has no %s run.", strategy.name, kind)
                continue
            if has_offline and stream.kind != "offline":
                share = share.without(["epochs"])
            given = with_options(share.settings, share.options, strategy)
            with strategy.tracebacks():
                chosen = run_settings(given, strategy, base)
            if not (base or "model" in given):
                chosen = with_language(chosen, stream)
            schedule = Schedule(stream, chosen.batch_size, chosen.epochs, common["checkpoints"])
            model = base.folder if base else Path(chosen.model)
            sources = {digest(strategy.name): code, digest(str(model)): model_digest(model)}
            setup = [
                replace(chosen, seed=0).recorded(),
                [schedule.checkpoints, common["eval_split"], common["top_k"], common["timed"]],
                list(sources.values()),
            ]
            method = f"{file_name_of(strategy)}.{kind}"
            planned.add(strategy.name)
            yield SweepRun(
                method=method,
                slot=f"{method}.{order}.seed{chosen.seed}",
                data=data,
                setup=digest(setup),
                sources=sources,
                fingerprint=fingerprint,
                stream=make,
                strategy=entry,
                code=code,
                arguments={**common, **share.settings, "options": share.options},
            )
    if idle := [strategy.name for strategy in strategies if strategy.name not in planned]:
        cause = f"--strategy {idle[0]} needs task boundaries, and no stream has them"
        raise UsageError(cause, "Add boundary to --streams, or leave the strategy out.")


def code_digest(strategy: NamedStrategy) -> str:
    """A hash of a plug-in's code, and of the modules beside it that it imports."""
    own = set(map(Path, strategy.files))
    todo, found = [(file, file.parent) for file in own], set(own)
    while todo:
        file, root = todo.pop()
        new = set(_local_imports(file, root)) - found
        todo += [(path, root) for path in new]
        found |= new
    return digest([strategy.code, sorted(map(checksum, found - own))])


def _local_imports(file: Path, root: Path) -> Iterator[Path]:
    if not file.is_file() or root.name == "site-packages":
        return
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for alias in node.names:
                path = file.parents[level - 1] if level else root
                parts = f"{module}.{alias.name}".strip(".").split(".")
                for part in () if parts[0] == "clonetk" else parts:
                    path /= part
                    yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))


def _model_digest(folder: Path) -> str:
    """A hash of a local model's files. A hub name is no folder, and so has none."""
    files = (path for path in folder.glob("*") if path.suffix in _MODEL_SUFFIXES)
    return digest(checksums(folder, [path.name for path in files if path.is_file()]))


def _names_of(stream: Stream) -> tuple[str, str]:
    """The stream's kind and order in a file's name."""
    first = stream.splits["train"][0]
    kind = stream.kind
    if size := first.get("tasks_per_group"):
        kind += f"-by{size}"
    order = f"order{first.get('stream_seed', '-' + stream.fingerprint()[:6])}"
    if how := first.get("stream_order"):
        order += f"-{how}"
    return file_safe(kind), file_safe(order)
