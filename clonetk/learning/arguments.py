"""The arguments of `train`, `sweep`, `predict` and `attention`. Each setting is also a flag.

They stand apart from the commands so that --help need not import torch. What a strategy declares
is in `settings.py`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from clonetk.core.files import PathLike
from clonetk.core.settings import CheckedSettings, device_setting, setting
from clonetk.models.chat.settings import ChatArguments
from clonetk.records import Record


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
