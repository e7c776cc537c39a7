"""The runs of a sweep, each named for everything that decides its result."""

import ast
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, count
from pathlib import Path
from typing import Any

from clonetk.core import UsageError, counted, digest
from clonetk.core.folders import checksum
from clonetk.core.reporting import silenced
from clonetk.core.settings import declared_in
from clonetk.core.signatures import VERSION
from clonetk.idioms.sets import BOOKKEEPING_FIELDS
from clonetk.idioms.streams import STREAMS
from clonetk.idioms.streams import stream as make_stream
from clonetk.learning.run_plan import RunPlan
from clonetk.learning.saved.saved_run import open_run
from clonetk.learning.schedule import Stream
from clonetk.learning.settings import SweepArguments, TrainingSettings
from clonetk.learning.strategies import load_strategy, with_options
from clonetk.learning.strategies.plugins import NamedStrategy
from clonetk.models.loading import model_version
from clonetk.records import Record
from clonetk.records.runs import unit_of

_STREAM_FIELDS = {*BOOKKEEPING_FIELDS, "stream", "group", "source_group", "tasks_per_group"}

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
    """A hash of the settings and the sources, whatever the seed."""
    sources: dict[str, str]
    """The release, and hashes of a plug-in and a model, each under a hash of its name."""
    fingerprint: str
    stream: MakeStream
    strategy: str | type
    code: str
    model: str
    model_version: str
    arguments: dict[str, Any]
    """The strategy's own settings and options, for `train`."""

    @property
    def name(self) -> str:
        return f"{self.slot}.{digest([self.data, self.setup, self.fingerprint], 8)}"


def plan_streams(rows: list[Record], orders: int | None, keep_leaks: bool) -> list[MakeStream]:
    """A stream for each order. One that is given is used as it is, or lends `orders` its kind."""
    first: Mapping[str, Any] = {}
    if rows and str(rows[0].get("stream")) in STREAMS:
        if not orders:
            return [lambda: rows]
        first = Stream.read(rows).splits["train"][0]
    kind, size = first.get("stream", "boundary"), first.get("tasks_per_group")
    make = partial(
        make_stream, rows, tasks_per_group=size, keep_leaks=keep_leaks, keep_literal=bool(first)
    )
    make(kind=kind)  # What it reports of the examples holds for every order.

    def quietly(kind: str, seed: int) -> Sequence[Mapping[str, Any]]:
        with silenced():
            return make(kind=kind, seed=seed)

    seeds: Sequence[int] = range(orders or 1)
    if len(seeds) > 1 and kind != "offline":
        seeds = _distinct_seeds(partial(quietly, "boundary"), len(seeds))
    return [partial(quietly, kind, seed) for seed in seeds]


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


def plan_runs(streams: Sequence[MakeStream], asked: SweepArguments) -> Iterator[SweepRun]:
    """Every strategy on the first stream, then on the next."""
    base = open_run(asked.from_run) if asked.from_run else None
    default = base.built_in_strategy() if base else TrainingSettings.strategy
    listed = strategy_list(asked.strategy) or [default]
    strategies = list(map(load_strategy, listed))
    codes = list(map(code_digest, strategies))
    shares = list(_share_out(strategies, asked.settings, asked.options or {}))
    digest_of = cache(model_version)
    for make in streams:
        stream = Stream.read(make())
        data = _data_digest(stream, asked.eval_split)
        fingerprint, (kind, order) = stream.fingerprint(), _names_of(stream)
        for entry, strategy, code, share in zip(listed, strategies, codes, shares, strict=True):
            own_settings, own_options = share
            given = with_options(own_settings, own_options, strategy)
            plan = RunPlan(asked, strategy, given, base, stream)
            plan.check_held_out(is_saved=False)
            chosen, model = plan.settings, plan.model
            sources = {digest(strategy.name): code, digest(str(Path(model))): digest_of(model)}
            sources["clonetk"] = VERSION
            setup = [
                replace(chosen, seed=0).recorded(),
                [plan.schedule.checkpoints, asked.eval_split, asked.top_k, asked.timed],
                list(sources.values()),
            ]
            method = f"{_file_safe(strategy.name)}.{kind}"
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
                model=model,
                model_version=digest_of(model),
                arguments={**own_settings, "options": own_options},
            )


def strategy_list(asked: str | type | Sequence[str | type] | None) -> list[str | type]:
    """The strategies of "A,B,FILE.py:CLASS". The path of a lone plug-in may hold a comma."""
    if not isinstance(asked, str):
        return [asked] if isinstance(asked, type) else list(asked or ())
    file, _, class_name = asked.rpartition(":")
    if "," not in class_name and Path(file).expanduser().is_file():
        return [asked]
    return [name.strip() for name in asked.split(",") if name.strip()]


def _share_out(
    strategies: Sequence[NamedStrategy], settings: Mapping[str, Any], options: Mapping[str, str]
) -> Iterator[tuple[dict[str, Any], dict[str, str]]]:
    """Each strategy gets the settings and options that it declares, and over them `STRATEGY:KEY`.

    What no strategy declares goes to all, to be refused or warned of as in a single run.
    """
    names = [strategy.name for strategy in strategies]
    if len(set(map(_file_safe, names))) < len(names):
        raise UsageError("two of the strategies have the same name", "Give each once.")
    common: dict[str, str] = {}
    alone: dict[str, dict[str, str]] = {name: {} for name in names}
    for key, text in options.items():
        owner, _, option = key.rpartition(":")
        target = alone[_named(owner, names)] if owner else common
        target[option.strip().replace("-", "_")] = text
    declared = [set(declared_in(strategy.type.settings_type)) for strategy in strategies]
    for known, own in zip(declared, alone.values(), strict=True):
        withheld = (set().union(*declared) - known) | own.keys()
        yield (
            {name: value for name, value in settings.items() if name not in withheld},
            {name: text for name, text in common.items() if name not in withheld} | own,
        )


def _named(owner: str, names: Sequence[str]) -> str:
    found = [name for name in names if Path(owner).name in (name, name.split(":")[-1])]
    if len(found) != 1:
        cause = f"--set {owner}:KEY must name one of the sweep's strategies"
        raise UsageError(cause, f"They are {', '.join(names)}.")
    return found[0]


def _data_digest(stream: Stream, eval_split: str) -> str:
    """Every field counts, since predictions repeat them, and some decide a score."""
    rows = chain(*stream.splits.values())
    examples = ({k: v for k, v in row.items() if k not in _STREAM_FIELDS} for row in rows)
    return digest([eval_split, sorted(map(digest, examples))])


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


def _names_of(stream: Stream) -> tuple[str, str]:
    """The stream's kind and order in a file's name."""
    first = stream.splits["train"][0]
    kind = stream.kind
    if size := first.get("tasks_per_group"):
        kind += f"-by{size}"
    order = f"order{first.get('stream_seed', '-' + stream.fingerprint()[:6])}"
    if how := first.get("stream_order"):
        order += f"-{how}"
    return _file_safe(kind), _file_safe(order)


def _file_safe(name: str) -> str:
    return re.sub(r"[^\w+]+", "-", name.replace(".py:", "-"))
