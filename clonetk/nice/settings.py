"""The arguments of `find`, `measure` and `substitute`. Each setting is also a flag.

They stand apart from the commands so that --help need not import numba.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from clonetk.core import UsageError
from clonetk.core.files import PathLike, Paths
from clonetk.core.settings import device_setting, seed_setting, setting
from clonetk.corpus.settings import CorpusOptions
from clonetk.nice.expressions import Expressions
from clonetk.records import BadRows

NEIGHBOURS = 10
"""As in the NICE paper, each word is replaced by so many of its nearest neighbours."""


def english_setting() -> Any:
    return setting(
        None, "Whether to use English tags and word forms; by default the corpus decides."
    )


def workers_setting() -> Any:
    text = "Threads; every core by default. word2vec repeats exactly only with 1."
    return setting(None, text, least=1, recorded=False)


@dataclass(frozen=True)
class SearchArguments(CorpusOptions):
    """What `find` and `measure` share: what to look for, where, and how strictly."""

    expressions: Expressions
    corpus: Paths = None
    _: KW_ONLY
    inflect: bool = setting(False, "Match other forms of the words, too.")
    loose: bool = setting(False, "Match inflected, interrupted and passive uses, too.")
    index: PathLike | None = setting(None, "Use this index, if it is the corpus's.", metavar="DIR")
    bad: BadRows | None = None


@dataclass(frozen=True, kw_only=True)
class FindArguments(SearchArguments):
    per_expression: int = setting(
        0, "Take a seeded sample of this many of each; 0 for all.", least=0
    )
    best: int = setting(
        0, "Take the sentences that would best serve as examples, this many of each.", least=0
    )
    context: int = setting(0, "Add this many sentences before and after each.", least=0)
    min_words: int = setting(0, "Pass over shorter sentences; 0 for no limit.", least=0)
    max_words: int = setting(0, "Pass over longer sentences; 0 for no limit.", least=0)
    english: bool | None = english_setting()
    seed: int = seed_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.max_words < self.min_words:
            raise UsageError("--min-words cannot be above --max-words")
        if self.best and self.per_expression:
            raise UsageError("--best and --per-expression both choose sentences", "Give one.")


@dataclass(frozen=True, kw_only=True)
class MeasureArguments(SearchArguments):
    by: str | None = setting(
        None, "Compare the parts that this metadata, or file, makes.", metavar="KEY"
    )
    bin: int | None = setting(
        None, "Group the numbers of --by in ranges this wide.", least=1, metavar="N"
    )
    collocates: bool = setting(False, "Rank the words near each expression.")
    window: str | tuple[int, int] | None = setting(
        None, "Words to the left and right, for --collocates.", shown="5,5", metavar="L,R"
    )
    fillers: bool = setting(False, "Rank what stands in each pattern's slots.")


@dataclass(frozen=True)
class SubstituteArguments(CorpusOptions):
    expressions: Expressions
    _: KW_ONLY
    corpus: Paths = setting(
        None, "The corpus, for a list of your own.", metavar="PATH", repeatable=True
    )
    index: PathLike | None = setting(
        None, "Use this index; with --corpus, keep its index here.", metavar="DIR"
    )
    baselines: int = setting(
        0,
        "Add this many phrases of each comparison group: adjective-noun, verb-noun, "
        "random, and matched in length and count.",
        least=0,
    )
    neighbours: int = setting(
        NEIGHBOURS, "Nearest neighbours tried for each word.", least=1, most=1000
    )
    same_kind: bool = setting(
        False,
        "Replace a word only by words of its kind, as `sheet` does. The paper takes any, "
        "so the figures do not compare.",
    )
    sentences: int = setting(
        5, "Most sentences embedded for an expression or substitution.", least=1
    )
    semantic: bool = setting(
        True, "Measure semantic shift, which needs the model and most of the time."
    )
    model: str | None = setting(
        None,
        "A sentence-transformers model: hub name or folder.",
        shown="by the corpus's language",
        metavar="NAME",
    )
    device: str = device_setting()
    english: bool | None = english_setting()
    seed: int = seed_setting()
    workers: int | None = workers_setting()
    bad: BadRows | None = None
