"""The continual-learning strategies, one file each, loaded on demand."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    module: str
    settings: tuple[str, ...]
    """The settings that it heeds, besides the model, the batch size and the seed."""
    model: str = "google/flan-t5-small"


_WRITING = ("target", "beams", "prompt")
_TUNING = ("lr", "epochs", *_WRITING, "optimizer", "momentum", "lora", "precision")
_REPLAY = (*_TUNING, "memory", "replay_size")

STRATEGIES = {
    "vanilla": Entry("vanilla", _TUNING),
    "er": Entry("er", _REPLAY),
    "er-mir": Entry("er_mir", (*_REPLAY, "candidates")),
    "agem": Entry("agem", _REPLAY),
    "der++": Entry("derpp", (*_REPLAY, "alpha", "beta")),
    "analytic": Entry("analytic", ("precision",), "FacebookAI/roberta-base"),
}
