"""The base of every fine-tuning strategy, which supplies `gradient` and perhaps extra state."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar
from weakref import WeakKeyDictionary

import orjson

from clonetk.core import DataError
from clonetk.core.folders import verify
from clonetk.learning.finetune.losses import Item, Logits
from clonetk.learning.learner import State, prefixed, take_prefixed
from clonetk.learning.saved.manifest import MEMORY_FILE, run_manifest
from clonetk.learning.settings import TrainingSettings, TuningSettings
from clonetk.models.blanks import Blank, Example, Guess

if TYPE_CHECKING:
    from torch import Tensor

    from clonetk.learning.distributed import World

TEXT_WHEN_DEFINED: WeakKeyDictionary[type, str | None] = WeakKeyDictionary()
"""The text of the file of each subclass of `FineTuner`, from which a plug-in's hash is made."""
_EXTRA, _AVERAGE = "extra/", "average/"

T = TypeVar("T")


class Update(NamedTuple):
    step: int
    """How many of the stream's examples are learned after it."""
    batch: Sequence[Example]
    loss: float | None
    """The batch's mean cross-entropy before the step. None if no backward pass took the batch."""


class Reservoir(Generic[T]):
    """The replay memory: a uniform sample of all that was offered (Vitter's algorithm R)."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.items: list[T] = []
        self.seen = 0

    def offer(self, items: Iterable[T], random: Random) -> None:
        """The n-th item gets a place with probability capacity / n."""
        for item in items:
            self.seen += 1
            if len(self.items) < self.capacity:
                self.items.append(item)
            elif (place := random.randrange(self.seen)) < self.capacity:
                self.items[place] = item

    def draw(self, count: int, random: Random) -> list[T]:
        """`count` different items, or all when there are fewer."""
        return random.sample(self.items, min(count, len(self.items)))


class FineTuner:
    """Both a `Strategy` and the `Learner` that it builds."""

    settings_type: ClassVar[type[TrainingSettings]] = TuningSettings
    needs_boundaries: ClassVar[bool] = False
    """If true, a stream without task boundaries is refused."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # The file may be edited later, while the old code runs on.
        TEXT_WHEN_DEFINED[cls] = file_text(cls)

    def __init__(self, settings: TuningSettings, world: "World", saved: Path | None) -> None:
        from clonetk.learning.finetune.optimizers import MovingAverage
        from clonetk.learning.finetune.trainee import Trainee

        self.settings, self.world = settings, world
        self.trainee = Trainee(str(saved or settings.model), settings, world)
        # A plug-in may hold on to a `.grad`. The built-in strategies are known not to.
        self.trainee.lends_gradient = type(self).__module__.startswith("clonetk.")
        self.weights, self.resolved = self.trainee.named, {"lr": self.trainee.lr}
        reach = settings.weight_average
        self._average = MovingAverage(self.weights, reach) if reach else None
        self.memory: Reservoir[Item] = Reservoir(settings.memory)
        self.continues = saved is not None
        """Whether the run starts from a saved one, by --from."""
        self.has_boundaries = self.needs_boundaries
        """Whether the stream's tasks come one after another. `train` sets it after `setup`."""
        self._task: str | None = None
        """The task that is being learned, or its group if it has one."""
        self.updates: list[Update] = []
        """Those of the latest `learn`, which are several where it cut the batch."""
        with self._seeded("setup"):
            self.setup()

    @classmethod
    def build(cls, settings: TuningSettings, world: "World", saved: Path | None) -> Self:
        learner = cls(settings, world, saved)
        if saved:
            learner._take_over(saved)
        return learner

    def setup(self) -> None:
        """Make the strategy's own state. The model is loaded, and nothing is restored yet."""

    def gradient(self, batch: list[Item], random: Random) -> list[Item]:
        """Leave the gradient to follow in `self.trainee`; return the batch as memory keeps it."""
        raise NotImplementedError

    def end_task(self) -> None:
        """Where there are boundaries, this follows each task's last update, the last task's too."""

    def extra_state(self) -> State:
        """What the strategy keeps besides the weights and the memory, for --resume and --from."""
        return State()

    def restore_extra(self, state: State) -> None:
        """Take up what `extra_state` gave. Its tensors come back whole, and on the CPU."""

    def final_state(self) -> State:
        """The extra state that the finished run keeps for --from."""
        return self.extra_state()

    def learn(self, batch: Sequence[Example], step: int) -> None:
        from clonetk.models.devices import repeatable

        parts, self.updates = [batch], []
        if self.has_boundaries and self.settings.cut_batches:
            parts = [list(part) for _, part in groupby(batch, lambda example: example.stage)]
        for part in parts:
            # A batch that straddles a boundary is the last update of the task that it begins with.
            if self.has_boundaries:
                if self._task not in (None, part[0].stage):
                    self._end_task()
                self._task = part[0].stage
            with repeatable(self.world.device):
                self._update(part, step)
            step += len(part)
            self.updates.append(Update(step, part, self.trainee.deferred.batch_loss()))

    def _end_task(self) -> None:
        with self._seeded(f"end of {self._task}"):
            self.end_task()

    def _seeded(self, occasion: str) -> AbstractContextManager[None]:
        """Inside, torch draws the same numbers in every process and every run of this seed."""
        return self.trainee.seeded(Random(f"{self.settings.seed} {occasion}").getrandbits(31))

    def _update(self, batch: Sequence[Example], step: int) -> None:
        # Every draw follows from the seed and the step, so these two are the whole random state.
        random = Random(f"{self.settings.seed} {step}")
        items = list(map(self.item, batch))
        self.trainee.deferred.begin(items)
        with self.trainee.seeded(random.getrandbits(31) + self.world.rank):
            kept = self.gradient(list(items), random)
        if not isinstance(kept, list):
            raise TypeError(f"{type(self).__name__}.gradient must return a list, such as `batch`")
        self.trainee.step()
        if self._average:
            self._average.update()
        self.memory.offer(kept, random)

    def item(self, example: Example) -> Item:
        return Item(example, *self.trainee.filler.encode(example))

    def predict(self, blanks: Sequence[Blank], top_k: int = 1) -> list[list[Guess]]:
        with self._average.in_use() if self._average else nullcontext():
            return self.trainee.predict(blanks, top_k)

    def answering_weights(self) -> "dict[str, Tensor]":
        """The weights with which the run predicts, and which it saves at its end."""
        return self._average.weights if self._average else self.weights

    def state(self) -> State:
        model, extra = self.trainee.state(), self.extra_state()
        tensors = self.trainee.whole(prefixed(_EXTRA, extra.tensors))
        values: dict[str, Any] = {
            "task": self._task,
            "memory": self._stored_memory(),
            "optimizer": model.values,
            "extra": extra.values,
        }
        if self._average:
            tensors |= self.trainee.whole(prefixed(_AVERAGE, self._average.weights))
            values["averaged_updates"] = self._average.updates
        return State(model.tensors | tensors, values)

    def restore(self, state: State) -> None:
        tensors = dict(state.tensors)
        extra, averaged = take_prefixed(_EXTRA, tensors), take_prefixed(_AVERAGE, tensors)
        self.trainee.restore(State(tensors, state.values["optimizer"]))
        if self._average:
            self._average.restore(averaged, state.values["averaged_updates"])
        self._restore_memory(state.values["memory"])
        self._task = state.values["task"]
        self.restore_extra(State(extra, state.values["extra"]))

    def export(self, folder: Path) -> None:
        if self._task is not None:
            self._end_task()
        extra = self.final_state()
        tensors = self.trainee.whole(extra.tensors)
        if self._average:
            self._average.swap()
        self.trainee.export(folder)
        if self.world.is_main:
            (folder / MEMORY_FILE).write_bytes(orjson.dumps(self._stored_memory()))
            if tensors or extra.values:
                State(tensors, extra.values).write(folder, f"clonetk-{type(self).__name__}")

    def _take_over(self, saved: Path) -> None:
        """Take up the memory and the strategy's state from the run that --from names."""
        run = run_manifest(saved)
        assert run
        if self.settings.memory and run["settings"].get("memory"):
            with _reading(saved, [MEMORY_FILE], run):
                self._restore_memory(orjson.loads((saved / MEMORY_FILE).read_bytes()))
        name = f"clonetk-{type(self).__name__}"
        files = [f"{name}.json", f"{name}.safetensors"]
        has_state = files[0] in run["files"] or (saved / files[0]).exists()
        # Another strategy may have a class of the same name.
        if has_state and run["settings"]["strategy"] == self.settings.strategy:
            with _reading(saved, files, run):
                state = State.read(saved, name)
            self.restore_extra(state)

    def _stored_memory(self) -> dict[str, Any]:
        """Examples are kept as text, since a later run may have another prompt."""
        items = [
            {
                **asdict(item.example.blank),
                "phrase": item.example.phrase,
                "task": item.example.task,
                "logits": item.logits and asdict(item.logits),
            }
            for item in self.memory.items
        ]
        return {"seen": self.memory.seen, "items": items}

    def _restore_memory(self, stored: dict[str, Any]) -> None:
        """Take up what `_stored_memory` gave. A smaller memory gets a random sample of it."""
        memory, rows = self.memory, stored["items"]
        if len(rows) > memory.capacity:
            rows = Random(self.settings.seed).sample(rows, memory.capacity)
        memory.items, memory.seen = [], stored["seen"] if rows else 0
        for row in rows:
            item = self.item(Example(Blank(row["left"], row["right"]), row["phrase"], row["task"]))
            if row["logits"] and len(row["logits"]["ids"]) == len(item.labels):
                item = replace(item, logits=Logits(**row["logits"]))
            memory.items.append(item)


def file_of(cls: type) -> str | None:
    return getattr(sys.modules.get(cls.__module__), "__file__", None)


def file_text(cls: type) -> str | None:
    file = file_of(cls)
    if not file or cls.__module__ == "__main__" or not Path(file).is_file():
        return None
    # Git may change the line ends.
    return Path(file).read_bytes().replace(b"\r\n", b"\n").decode("latin-1")


@contextmanager
def _reading(saved: Path, names: list[str], manifest: dict[str, Any]) -> Iterator[None]:
    """A shared run lacks the files that hold sentences, and would go on as another run does."""
    from safetensors import SafetensorError

    fix = "Copy it from the original run. To start from the weights alone, give --model for --from."
    stored = manifest["checksums"]
    verify(saved, {name: stored[name] for name in names if name in stored}, fix)
    try:
        yield
    except (FileNotFoundError, ValueError, KeyError, TypeError, SafetensorError):
        raise DataError("the file is damaged or missing", fix, str(saved / names[0])) from None
