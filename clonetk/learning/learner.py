"""A strategy declares its settings and builds a learner, which the training loop drives."""

from __future__ import annotations

import json
import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, runtime_checkable

import orjson

from clonetk.learning.settings import TrainingSettings
from clonetk.models.blanks import Blank, Example, Guess

if TYPE_CHECKING:
    from torch import Tensor

    from clonetk.learning.distributed import World


@dataclass
class State:
    """All that a learner needs to go on exactly: CPU tensors, and JSON values or tuples of them."""

    tensors: dict[str, Tensor] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)

    def __or__(self, other: State) -> State:
        return State(self.tensors | other.tensors, self.values | other.values)

    def write(self, folder: Path, name: str) -> None:
        from safetensors.torch import save_file

        values, tensors = folder / f"{name}.json", folder / f"{name}.safetensors"
        values.write_bytes(orjson.dumps(_tagged(self.values)))
        save_file({key: tensor.contiguous() for key, tensor in self.tensors.items()}, tensors)
        shutil.copymode(values, tensors)

    @classmethod
    def read(cls, folder: Path, name: str) -> State:
        from safetensors.torch import load_file

        values = json.loads((folder / f"{name}.json").read_bytes(), object_hook=_untagged)
        return cls(load_file(folder / f"{name}.safetensors"), values)


def prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """A group of tensors under the names that they have in a `State`."""
    return {prefix + name: tensor for name, tensor in tensors.items()}


def take_prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Remove from `tensors` the group that `prefixed` named, and give it back as it was."""
    names = [name for name in tensors if name.startswith(prefix)]
    return {name.removeprefix(prefix): tensors.pop(name) for name in names}


def _tagged(value: Any) -> Any:
    """JSON has no tuple, infinity or NaN, and a resumed run needs its values back unchanged."""
    if isinstance(value, dict):
        return {key: _tagged(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        parts = list(map(_tagged, value))
        return parts if isinstance(value, list) else {"$tuple": parts}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if isinstance(value, str | int | float | None):
        return value
    raise TypeError(f"a State cannot hold a {type(value).__name__} among its values")


def _untagged(value: dict[str, Any]) -> Any:
    if value.keys() == {"$tuple"}:
        return tuple(value["$tuple"])
    return float(value["$float"]) if value.keys() == {"$float"} else value


class Learner(Protocol):
    """With several processes, each calls every method, with the same arguments."""

    resolved: dict[str, Any]
    """The values of settings that were left to the model, such as the learning rate."""

    def learn(self, batch: Sequence[Example], step: int) -> None:
        """Learn from the whole batch, which follows `step` earlier examples."""

    def predict(self, blanks: Sequence[Blank], top_k: int = 1) -> list[list[Guess]]:
        """From 1 to `top_k` guesses for each blank, best first, in every process."""

    def state(self) -> State:
        """The state of the whole world, complete in the first process. It is stored at once."""

    def restore(self, state: State) -> None:
        """Take up a `state`, in a learner just built with the same arguments."""

    def export(self, folder: Path) -> None:
        """Write the finished run from the first process, into `folder`.

        Include the model and its tokenizer, so that plain transformers can load `folder` and the
        run does not depend on the hub. The learner is not used afterwards.
        """


@runtime_checkable
class BufferedLearner(Protocol):
    """A learner that puts work off, so that many small checkpoints cost it little."""

    def prefetch(self, training: Sequence[Blank], held_out: Sequence[Blank]) -> None:
        """Hear which blanks are to come, in order, so as to encode them in large batches."""

    def flush(self) -> None:
        """Do the work that `learn` put off, so that it is timed as learning."""

    def estimate(self, blanks: Sequence[Blank], top_k: int = 1) -> list[list[Guess]]:
        """Like `predict`, but it may be approximate. It serves checkpoints that are not full."""


class Strategy(Protocol):
    """`--help` imports the built-in ones, so their files import torch only inside functions."""

    settings_type: ClassVar[type[TrainingSettings]]
    needs_boundaries: ClassVar[bool] = False

    @classmethod
    def build(cls, settings: Any, world: World, saved: Path | None) -> Learner:
        """Start from `settings.model`, or from the folder `saved` that `export` filled."""
