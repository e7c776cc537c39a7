"""The arguments of `export`. They stand apart so that --help need not import the formats."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from clonetk.core import UsageError, excerpt
from clonetk.core.files import PathLike, Paths
from clonetk.core.settings import setting
from clonetk.corpus.settings import CorpusOptions
from clonetk.records import BadRows

_FORMATS = ("cupt", "bio", "xml", "html", "dataset")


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
