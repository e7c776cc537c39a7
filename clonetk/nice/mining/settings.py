"""The settings of mining that an index is made with."""

import math
from dataclasses import asdict, dataclass

from clonetk.core import UsageError

VECTORS = ("word2vec", "counts")
DEFAULT_VECTORS = "counts"
_LEAST_EPOCHS, _MOST_EPOCHS = 3, 30
_WORDS_TO_SEE = 3_000_000
_LEAST_COUNT = 5
_WORDS_PER_COUNT = 4_000_000


@dataclass(frozen=True)
class MiningSettings:
    """What decides the candidates and their vectors. None leaves a value to the corpus's size."""

    theta: float = 10.0
    min_count: int | None = None
    max_words: int = 8
    triples: bool = True
    epochs: int | None = None
    seed: int = 0
    vectors: str = DEFAULT_VECTORS

    def __post_init__(self) -> None:
        if not 1 <= self.theta < math.inf:
            raise UsageError("--theta is a ratio of probabilities", "Give 1 or more, such as 10.")
        if self.max_words < 2 or (self.min_count is not None and self.min_count < 2):
            raise UsageError("--min-count and --max-words must be 2 or more")
        if self.epochs is not None and self.epochs < 1:
            raise UsageError("--epochs must be 1 or more")
        if self.vectors not in VECTORS:
            raise UsageError(f"there are no vectors {self.vectors!r}", "Give word2vec or counts.")

    def recorded(self, workers: int) -> dict[str, object]:
        """What decides the result, for an index's manifest and a signature.

        Settings that name no `vectors` are word2vec's, as in the manifests of older indexes.
        """
        settings = asdict(self)
        if self.vectors == "counts":
            del settings["epochs"], settings["seed"]
            return settings
        del settings["vectors"]
        return settings | {"repeatable": workers == 1}

    def min_count_for(self, words: int) -> int:
        """By default 5, or once in four million words, since chance repeats grow with a corpus."""
        return self.min_count or max(_LEAST_COUNT, round(words / _WORDS_PER_COUNT))

    def epochs_for(self, words: int) -> int:
        """By default 3 passes over a million words or more, and up to 30 over less."""
        return self.epochs or min(max(round(_WORDS_TO_SEE / words), _LEAST_EPOCHS), _MOST_EPOCHS)
