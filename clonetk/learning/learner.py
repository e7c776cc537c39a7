"""What the training loop asks of a learner.

Each file in `strategies/` has a function `build(settings, world, saved) -> Learner`, where
`saved` is a folder that `export` filled (`train --from`, `predict`), or None to start from
`settings.model`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch

from clonetk.models.blanks import Blank, Example, Guess


@dataclass
class State:
    """All that a learner needs to go on exactly: CPU tensors, and plain JSON values."""

    tensors: dict[str, torch.Tensor]
    values: dict[str, Any]


class Learner(Protocol):
    """With several processes, each calls every method, with the same arguments."""

    def learn(self, batch: Sequence[Example], step: int) -> None:
        """Learn from the whole batch, which follows `step` earlier examples."""

    def predict(self, blanks: Sequence[Blank], top_k: int = 1) -> list[list[Guess]]:
        """From 1 to `top_k` guesses for each blank, best first, in every process."""

    def state(self) -> State:
        """The state of the whole world, complete in the first process. It is stored at once."""

    def restore(self, state: State) -> None:
        """Take up a `state`, in a learner just built with the same arguments."""

    def export(self, folder: Path) -> None:
        """Write the finished run from the first process, as files with no folders among them.

        Include the model and its tokenizer, so that plain transformers can load `folder` and the
        run does not depend on the hub. The learner is not used afterwards.
        """
