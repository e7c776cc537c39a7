"""The arguments of `read_dataset`, `mask`, `select` and `stream`. See `heads.py` for the rest."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from clonetk.core import UsageError
from clonetk.core.files import PathLike, Paths
from clonetk.core.settings import CheckedSettings, seed_setting, setting
from clonetk.idioms.columns import Columns
from clonetk.records import BadRows
from clonetk.text.languages import language_code

TagGaps = Literal["join", "split"] | None


def _repeatable(help: str, metavar: str, **details: str) -> Any:
    return setting((), help, metavar=metavar, repeatable=True, shown=None, **details)


def _count(default: int | None, help: str, least: int = 0, **details: str) -> Any:
    return setting(default, help, least=least, metavar="N", **details)


def as_list(texts: Iterable[str]) -> Iterable[str]:
    """The values of a repeatable setting. In Python, one value needs no list."""
    return [texts] if isinstance(texts, str) else texts


@dataclass(frozen=True, kw_only=True)
class _RowSettings(CheckedSettings):
    columns: Columns = field(default_factory=Columns)
    language: str | None = setting(
        None, "The language, such as fr; by default it is detected.", metavar="CODE"
    )
    bad: BadRows | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "columns", self.columns or Columns())
        if self.language is not None:
            object.__setattr__(self, "language", language_code(self.language))


@dataclass(frozen=True)
class DatasetOptions(_RowSettings):
    paths: Paths = None
    _: KW_ONLY
    tokens_column: str | None = setting(
        None, "The column or field that holds the tokens, in a tagged file.", metavar="NAME"
    )
    tags_column: str | None = setting(
        None, "The one that holds their BIO tags; in a BIO file, also its number.", metavar="NAME"
    )
    tag_names: str | Iterable[str] = setting(
        (), "What the tags 0, 1, 2... stand for, such as O,B,I.", metavar="TAGS", shown=None
    )
    tag_gaps: TagGaps = setting(
        None, "Read the tags B O I as one expression with a gap, or as two."
    )
    bnc: PathLike | None = setting(None, "The BNC's XML edition, for VNC-Tokens.", metavar="DIR")
    task_names: dict[tuple[str, ...], str] = field(default_factory=dict, init=False)
    """The name given to each sorted list of lemmas, so that later files use the same."""


@dataclass(frozen=True)
class MaskArguments(_RowSettings):
    rows: Iterable[Mapping[str, Any]]
    _: KW_ONLY
    figurative: Iterable[str] = _repeatable(
        "A label that means figurative, in place of the usual ones. Unknown labels are then left "
        "out.",
        "LABEL",
    )
    literal: Iterable[str] = _repeatable("A label that means literal.", "LABEL")
    keep_literal: bool = setting(False, "Write literal uses too, each with its `usage`.")
    keep_leaks: bool = setting(False, "Keep examples that give an answer away.")
    min_words: int | None = _count(
        None,
        "Leave out shorter sentences, and any that is only the idiom; 0 for no limit.",
        shown="4 for occurrences",
    )
    max_words: int | None = _count(
        None, "Leave out longer sentences; 0 for no limit.", shown="80 for occurrences"
    )
    exact_spans: bool = setting(False, "Accept a given span that cuts a word.")
    locator: Literal["rules", "nltk"] = setting(
        "rules", "How to find an idiom that has no span; nltk needs NLTK's data."
    )
    split: Literal["train", "dev", "test"] | None = setting(
        None, "Put rows that have no split in this one, instead of drawing one."
    )
    resplit: bool = setting(False, "Ignore the splits that the data set gives.")
    test_share: float = setting(0.1, "Each idiom's share for test, in a drawn split.", least=0)
    dev_share: float = setting(0.1, "Each idiom's share for dev, in a drawn split.", least=0)
    seed: int = seed_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.test_share + self.dev_share >= 1:
            raise UsageError("--test-share and --dev-share must leave a share to train on")
        if 0 < (self.max_words or 0) < (self.min_words or 0):
            raise UsageError("--min-words cannot be above --max-words")


@dataclass(frozen=True)
class SelectArguments(CheckedSettings):
    examples: Iterable[Mapping[str, Any]]
    _: KW_ONLY
    scores: Iterable[Mapping[str, Any]] | None = setting(
        None, "One run's `evaluate --by task`. Tasks that it lacks are left out.", metavar="FILE"
    )
    min_accuracy: float = setting(0.8, "Keep tasks scored above this.", least=0, most=1)
    min_scored: int = _count(5, "Trust only scores on at least this many examples.")
    best: int | None = _count(
        None, "Keep this many best-scored tasks, even below --min-accuracy.", least=1
    )
    allow_test_scores: bool = setting(False, "Accept --scores of the test split.")
    where: Iterable[str] = _repeatable(
        "Keep examples with this value. Any of a field's values will do, but each field must fit.",
        "KEY=VALUE",
    )
    task_names: Iterable[str] = _repeatable("Keep this task.", "NAME", flag="--task")
    min_examples: int = _count(0, "Keep tasks with at least this many examples in all.")
    min_test: int = _count(0, "Keep tasks with at least this many test examples.")
    tasks: int | None = _count(None, "Draw this many of the tasks that qualify.", least=1)
    max_train: int | None = _count(None, "Cap each task's training examples.")
    max_dev: int | None = _count(None, "Cap each task's dev examples.")
    max_test: int | None = _count(None, "Cap each task's test examples.")
    seed: int = seed_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.best is not None and self.scores is None:
            raise UsageError("--best needs --scores FILE")


@dataclass(frozen=True)
class StreamArguments(CheckedSettings):
    examples: Iterable[Mapping[str, Any]]
    _: KW_ONLY
    kind: str = "boundary"
    order: Literal["random", "frequency", "given"] = setting(
        "random", "The order of the tasks: seeded, largest first, or as in the input."
    )
    tasks_per_group: int | None = _count(
        None, "Let N tasks arrive together, shuffled, as a group.", least=1
    )
    keep_literal: bool = setting(False, "Stream literal uses too, to learn and score.")
    keep_leaks: bool = setting(False, "Keep examples that give an answer away.")
    seed: int = seed_setting()
