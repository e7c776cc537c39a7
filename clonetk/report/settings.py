"""The arguments of `table`, `plot` and `export`, apart so that --help need not import those."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal

from clonetk.core import UsageError, excerpt
from clonetk.core.files import PathLike, Paths
from clonetk.core.settings import setting
from clonetk.corpus.settings import CorpusOptions
from clonetk.records import BadRows
from clonetk.records.grouping import field_names
from clonetk.report.results import Results
from clonetk.scoring.accuracy import MetricSettings, ScoringSettings

_FORMATS = ("cupt", "bio", "xml", "html", "dataset")


@dataclass(frozen=True)
class TableArguments(MetricSettings):
    """Each table uses the choices that concern it."""

    records: Iterable[Mapping[str, Any]]
    _: KW_ONLY
    format: Literal["terminal", "markdown", "latex", "csv"] = setting(
        "terminal", "How to write it."
    )
    kind: str | None = setting(
        None,
        "scores, tasks, usage, factors, wrong, confusion, attention, sizes, measures, ratings, "
        "association, collocates, concordance or records.",
        metavar="NAME",
        shown="what the input calls for",
    )
    rows: Sequence[str] = setting(
        (),
        "What names a row, such as file,strategy; step shows every checkpoint.",
        metavar="FIELDS",
        shown="what differs",
    )
    columns: Sequence[str] = setting(
        (),
        "What to show, such as accuracy,phrase_bleu.",
        metavar="FIELDS",
        shown="by the kind; for scores, accuracy, forgetting and any training time",
    )
    baseline: str | None = setting(
        None, "Test predictions against this run, strategy, model or file.", metavar="RUN"
    )
    pair_by: Literal["example", "task"] = setting("example", "What that test takes as independent.")
    intervals: bool = setting(True, "Show 95% intervals, or a single run's standard errors.")
    standardised: bool = setting(False, "Show factors' standardised coefficients.")
    limit: int | None = setting(
        None, "Most rows to list; 0 for all.", least=0, shown="all records; 10 wrong answers a run"
    )
    sort: str | None = setting(
        None,
        "Put this column's highest values first. For a concordance, left or right sorts by that "
        "context, the nearest word first.",
        metavar="COLUMN",
    )
    ascending: bool = setting(False, "Sort the lowest first.")
    context: int | None = setting(
        None,
        "A concordance's characters on each side; 0 for the whole sentence.",
        least=0,
        shown="what fits the terminal, or 40",
    )
    width: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ascending and not self.sort:
            raise UsageError("--ascending needs a column", "Name it with --sort.")
        for name in ("rows", "columns"):
            object.__setattr__(self, name, field_names(getattr(self, name)))

    @cached_property
    def results(self) -> Results:
        return Results(self.records, self)

    @property
    def sorted_context(self) -> str | None:
        """The side by which a concordance is sorted, if `sort` names one and not a column."""
        return self.sort if self.kind == "concordance" and self.sort in ("left", "right") else None

    @property
    def build_limit(self) -> int | None:
        """A table that is sorted by a column is built whole, and `limit` cuts it after that."""
        return 0 if self.limit and self.sort and not self.sorted_context else self.limit


@dataclass(frozen=True)
class PlotArguments(ScoringSettings):
    """Each figure uses the choices that concern it."""

    records: Iterable[Mapping[str, Any]]
    out: PathLike | None = None
    _: KW_ONLY
    kind: str | None = setting(
        None,
        "stream, curves, matrix, scores, memory, loss, attention, measures, frequency or ratings.",
        metavar="NAME",
        shown="what the input calls for",
    )
    metric: str | None = setting(
        None,
        "The score or measure to draw.",
        metavar="FIELD",
        shown="phrase_bleu for curves, as in the paper; else accuracy, or substitute's measures",
    )
    tasks: Sequence[str] = setting(
        (), "Draw this task's curves.", flag="--task", metavar="NAME", repeatable=True, shown=None
    )
    example: str | None = setting(
        None,
        "The example of an attention map.",
        flag="--id",
        metavar="ID",
        shown="the first with a phrase",
    )
    title: str | None = setting(None, "A title above it.", metavar="TEXT")
    size: tuple[float, float] | None = None
    dpi: int = setting(150, "Pixels to an inch.", least=20, most=2400)
    force: bool = False

    @cached_property
    def results(self) -> Results:
        return Results(self.records, self)


@dataclass(frozen=True)
class ExportArguments(CorpusOptions):
    records: Iterable[str | Mapping[str, Any]]
    _: KW_ONLY
    to: str
    text: Paths = setting(
        None,
        "The corpus: write all its sentences, or look a glossary's entries up in it.",
        metavar="CORPUS",
        repeatable=True,
    )
    title: str | None = setting(None, "A page's heading.", metavar="TEXT")
    inflect: bool = setting(False, "In a glossary, count other forms of the words, too.")
    loose: bool = setting(False, "In a glossary, count interrupted and passive uses, too.")
    by: str | None = setting(
        None,
        "The metadata over which a glossary shows each entry's spread.",
        metavar="KEY",
        shown="year, or else file",
    )
    bin: int | None = setting(None, "Group its numbers in ranges this wide.", least=1, metavar="N")
    out: PathLike | None = None
    force: bool = False
    bad: BadRows | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.to not in _FORMATS:
            raise UsageError(f"{excerpt(self.to)} is not one of {', '.join(_FORMATS)}")
        if self.text and self.to == "dataset":
            raise UsageError("a data set holds only its examples", "Leave out --text.")
        if self.title and self.to != "html":
            raise UsageError("only --to html has a title", "Leave out --title.")
        if not self.text and self.only(CorpusOptions) != CorpusOptions():
            cause = "there are flags for reading a corpus, but no corpus"
            raise UsageError(cause, "Give --text CORPUS.")

    @property
    def has_search_flags(self) -> bool:
        return bool(self.inflect or self.loose or self.by or self.bin)
