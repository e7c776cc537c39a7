"""Streaming LDA over a frozen encoder. See `clonetk.learning.analytic`."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from clonetk.core import UsageError
from clonetk.core.settings import flag, setting
from clonetk.learning.learner import Learner, Strategy
from clonetk.learning.settings import TrainingSettings

_USED_BY = {
    "none": (),
    "relu": ("random_features", "random_width"),
    "fourier": ("random_features", "random_width", "kernel_gamma"),
}


@dataclass(frozen=True)
class AnalyticSettings(TrainingSettings):
    model: str = setting(
        "FacebookAI/roberta-base",
        "The frozen encoder.",
        shown="FacebookAI/roberta-base, or FacebookAI/xlm-roberta-base for other languages",
    )
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    random_features: Literal["none", "fourier", "relu"] = setting(
        "none", "analytic: a random layer, as in KLDA (fourier) or RanPAC (relu)."
    )
    random_width: int = setting(
        5000, "analytic: how many random features. N of them take 8 N^2 bytes.", above=0
    )
    kernel_gamma: float = setting(
        1.0,
        "analytic: G in the fourier kernel, exp(-G * the mean squared difference of the features).",
        above=0,
    )
    no_cache: bool = setting(
        False, "analytic: neither read nor add to the cache of encoded sentences.", recorded=False
    )

    def review(self, given: Collection[str]) -> None:
        for name, kinds in (("random_width", "fourier or relu"), ("kernel_gamma", "fourier")):
            if name in given and name not in self.random_layer():
                raise UsageError(f"{flag(name)} needs --random-features {kinds}")

    def for_language(self, language: str) -> Self:
        return replace(self, model="FacebookAI/xlm-roberta-base")

    def random_layer(self) -> dict[str, Any]:
        """The settings that the chosen kind of random features uses."""
        return {name: getattr(self, name) for name in _USED_BY[self.random_features]}

    def recorded(self) -> dict[str, Any]:
        """A run with no random layer says nothing of one in its name or signature."""
        unused = set(_USED_BY["fourier"]) - set(self.random_layer())
        return {name: value for name, value in super().recorded().items() if name not in unused}


class Analytic(Strategy):
    settings_type = AnalyticSettings

    @classmethod
    def build(cls, settings: AnalyticSettings, world: Any, saved: Path | None) -> Learner:
        from clonetk.learning.analytic.learner import AnalyticLearner

        return AnalyticLearner(settings, world, saved)
