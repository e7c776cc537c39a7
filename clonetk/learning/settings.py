"""The settings of a run, and the arguments of `train`, `sweep`, `predict` and `attention`.

Each is one field, here or in a strategy's file, and gives one flag. They stand apart from the
commands so that --help need not import torch.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, cast

from clonetk.core import UsageError, digest
from clonetk.core.files import PathLike
from clonetk.core.settings import CheckedSettings, device_setting, setting
from clonetk.models.blanks import PROMPT
from clonetk.models.chat import ChatArguments
from clonetk.records import Record
from clonetk.records.schemas.results import SETTING_PREFIX, ResultFields

if TYPE_CHECKING:
    import torch

CODE = "code"
"""Among a run's settings, the hash of a strategy that is not built in."""


@dataclass(frozen=True)
class TrainingSettings:
    """What every strategy has. The order of the fields is their order in a signature."""

    model: str = setting(
        "google/flan-t5-small",
        "A hub name or a folder.",
        shown="google/flan-t5-small, for English alone",
        metavar="NAME",
    )
    strategy: str = setting(
        "vanilla", "One of {strategies}; FILE.py:CLASS; or an installed plug-in.", metavar="NAME"
    )
    batch_size: int = setting(8, "Stream examples a step, over all processes.", above=0)
    seed: int = setting(
        0,
        "Seed of replay, dropout and reshuffling; the tasks' order is `stream`'s.",
        least=0,
        below=2**32,
    )

    fine_tunes: ClassVar[bool] = False
    # These are fixed, unless a subclass declares them as fields.
    epochs, memory, replay_size, precision = 1, 0, 0, "auto"

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if callable(value):
                object.__setattr__(self, name, value(self))

    def review(self, given: Collection[str]) -> None:
        """Before training, refuse or warn of settings that do not go together."""

    def for_language(self, language: str) -> Self:
        """The settings for data that is not in English, where no model was named."""
        if self.model == TrainingSettings.model:
            raise UsageError(
                f"the sentences are not English but {language!r}, and {self.model} is a model "
                "of English",
                "Name one that knows the language, such as --model google/mt5-small, or give "
                "--strategy analytic.",
            )
        return self

    def with_precision(self, device: "torch.device") -> Self:
        """Settle `--precision auto`: bf16 on a GPU that has it, or for a frozen model such a CPU.

        fp16 is never used, because T5 overflows in it.
        """
        import torch

        has_bf16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        if device.type == "cpu" and not self.fine_tunes:
            has_bf16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        if self.precision == "bf16" and device.type == "cuda" and not has_bf16:
            raise UsageError("this GPU has no bf16", "Give --precision fp32.")
        if self.recorded().get("precision") != "auto":
            return self
        settled: dict[str, Any] = {"precision": "bf16" if has_bf16 else "fp32"}
        return replace(self, **settled)

    def recorded(self) -> dict[str, Any]:
        """The settings that decide the result."""
        names = (one.name for one in fields(self) if one.metadata.get("recorded", True))
        return {name: getattr(self, name) for name in names}

    def changed(self) -> dict[str, Any]:
        """The settings that a run's name lists: the memory, and others not at their defaults."""
        usual = {
            f.name: f.default(self) if callable(f.default) else f.default for f in fields(self)
        }
        usual |= {"model": self.model, "strategy": self.strategy, "seed": self.seed, "memory": None}
        usual["precision"] = "fp32" if self.fine_tunes else self.precision
        return {name: value for name, value in self.recorded().items() if value != usual[name]}


@dataclass(frozen=True)
class TuningSettings(TrainingSettings):
    fine_tunes = True
    lora_rate_factor: ClassVar[int] = 3
    """LoRA's default rate is so many times that for all of a model's weights, and at least 1e-3."""

    lr: float | None = setting(
        None,
        "Learning rate.",
        shown="1e-3 for small T5s (narrower than 1,024), 5e-5 for BART, else 1e-4; with --lora, "
        "3e-3 for small T5s (o-lora 1e-2), else 1e-3; with sgd, 1e-2",
        above=0,
    )
    epochs: int = setting(
        1,
        "Passes over an offline stream. The best on dev is kept; with --eval-split dev, the last.",
        above=0,
    )
    target: Literal["phrase", "sentence"] = setting("phrase", "What the model writes.")
    beams: int = setting(1, "Width of the beam search, which has no length penalty.", above=0)
    prompt: str = setting(
        PROMPT, "Text around {sentence}.", shown=f"the paper's, {PROMPT!r}", metavar="TEXT"
    )
    optimizer: Literal["adamw", "adafactor", "sgd"] = setting(
        "adamw", "The optimiser. Adafactor and SGD keep next to no state."
    )
    # At the usual 0.9, a task of a few batches is learned only during the next.
    momentum: float = setting(0.5, "AdamW's beta 1.", least=0, below=1)
    max_grad_norm: float = setting(
        0.0, "Clip the gradient to this norm; 0 for no clipping.", least=0
    )
    weight_average: float = setting(
        0.0,
        "Predict with, and save, a moving average of the weights: from 0 (none) to 1 (the "
        "mean over the whole run).",
        least=0,
        most=1,
    )
    cut_batches: bool = setting(False, "Make two updates of a batch that straddles two tasks.")
    lora: int = setting(
        0, "Train only LoRA adapters, of this rank; 0 trains all weights.", metavar="RANK", least=0
    )
    precision: Literal["auto", "fp32", "bf16"] = setting(
        "auto",
        "Of the arithmetic. auto is bf16 on a GPU that has it, and for analytic also on a "
        "CPU with AVX512-BF16.",
    )
    micro_batch: int | None = setting(
        None,
        "Examples in memory at once; the gradient stays the same.",
        shown="the batch and its replay",
        above=0,
        recorded=False,
    )
    gradient_checkpointing: bool = setting(
        False, "Save memory by computing each layer again in the backward pass.", recorded=False
    )
    keep_unwritable: bool = setting(
        False, "Go on although the model cannot write many of the targets.", recorded=False
    )

    def review(self, given: Collection[str]) -> None:
        if self.optimizer != "adamw" and "momentum" in given:
            raise UsageError("--momentum is AdamW's", "Leave it out, or give --optimizer adamw.")


@dataclass(frozen=True)
class ReplaySettings(TuningSettings):
    memory: int = setting(50, "Examples kept for replay.", least=0)
    replay_size: int = setting(
        lambda settings: settings.batch_size,
        "Examples drawn from memory at a step.",
        shown="the batch size",
        above=0,
    )


def abridged(values: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as records show them, with the prompt as its digest."""
    return {name: digest(value, 6) if name == "prompt" else value for name, value in values.items()}


def label_words(values: Mapping[str, Any]) -> list[str]:
    return [f"{name}={value}" for name, value in abridged(values).items()]


def setting_fields(values: Mapping[str, Any]) -> ResultFields:
    known = {SETTING_PREFIX + k: v for k, v in abridged(values).items() if v is not None}
    return cast(ResultFields, known)


def _label_setting() -> Any:
    return setting(None, "Label of the run; by default, its settings.", metavar="LABEL")


@dataclass(frozen=True, kw_only=True)
class RunOptions(CheckedSettings):
    """What a sweep passes on to each of its runs, unchanged."""

    from_run: PathLike | None = setting(
        None, "Teach this saved run more.", flag="--from", metavar="RUN"
    )
    checkpoints: int | None = setting(
        None,
        "Times that all held-out examples are predicted, evenly spaced, the last at the stream's "
        "end.",
        shown="5; with groups, at each one's end, up to 20",
        least=1,
    )
    eval_split: Literal["test", "dev"] = setting("test", "The held-out split to predict.")
    top_k: int = setting(
        1, "Above 1, also write this many alternatives, with their scores.", least=1
    )
    timed: bool = setting(False, "Add the time spent learning, as train_seconds.")
    keep_leaks: bool = setting(False, "Accept held-out sentences that are trained on.")
    device: str = device_setting()


@dataclass(frozen=True)
class _TrainingArguments(RunOptions):
    records: Iterable[Record]
    _: KW_ONLY
    out: PathLike | None = setting(
        None, "Save the run here, or each run of a sweep.", metavar="DIR"
    )
    force: bool = setting(False, "Replace the run in --out, or a sweep's unfinished ones.")
    log_file: PathLike | None = setting(
        None, "Write each update's step, task and loss here.", flag="--log", metavar="FILE"
    )
    options: Mapping[str, str] | None = None
    should_stop: Callable[[], bool] = lambda: False
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class TrainArguments(_TrainingArguments):
    run: str | None = _label_setting()
    resume: bool = setting(False, "Go on from the last checkpoint in --out, if any.")


@dataclass(frozen=True, kw_only=True)
class SweepArguments(_TrainingArguments):
    results: PathLike
    strategy: str | type | Sequence[str | type] | None = None
    orders: int | None = setting(
        None, "Sweep: run on so many distinct orders of tasks.", shown="1", least=1
    )


@dataclass(frozen=True)
class QuestionArguments(CheckedSettings):
    """What `predict` and `attention` share: which examples to ask which model about."""

    records: Iterable[Record]
    model: PathLike
    _: KW_ONLY
    split: Literal["train", "dev", "test", "all"] = setting(
        "test", "The examples to take. One with no split is always taken."
    )
    keep_leaks: bool = setting(False, "Take examples whose answer the model has seen.")
    device: str = device_setting()


@dataclass(frozen=True, kw_only=True)
class PredictArguments(QuestionArguments, ChatArguments):
    top_k: int = setting(
        1,
        "Above 1, add this many ranked alternatives, with scores. Untuned chat models give none.",
        least=1,
    )
    idioms: Iterable[str | Record] | None = setting(
        None, "An analytic run ranks only these, and says when none fits.", metavar="FILE"
    )
    partial: bool = setting(False, "Pass over --idioms that the run was not taught.")
    beams: int | None = setting(None, "Width of the beam search.", shown="the run's, or 1", least=1)
    prompt: str | None = setting(
        None, "Text around {sentence}.", shown="run's or paper's", metavar="TEXT"
    )
    run: str | None = _label_setting()
    precision: Literal["auto", "fp32", "bf16"] = setting(
        "auto",
        "auto is bf16 on a GPU that has it. bf16 halves the weights' memory, and a few answers may "
        "differ from train's.",
    )
    keep_unwritable: bool = setting(False, "Take targets that the model cannot write.")


@dataclass(frozen=True, kw_only=True)
class AttentionArguments(QuestionArguments):
    beams: int = setting(5, "Width of the beam search.", least=1)
    top_words: int = setting(3, "Most attended words to name.", least=0)
    summary: bool = setting(False, "Write only the means: correct, wrong and all.")
