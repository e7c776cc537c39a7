"""The arguments of `mine-nice`, `find`, `measure` and `substitute`.

Each setting is one field, which gives its flag and its Python keyword. Those of mining stand in the
order of a signature. They are apart from the commands so that --help need not import numba.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from clonetk.core import UsageError
from clonetk.core.files import PathLike, Paths
from clonetk.core.settings import (
    CheckedSettings,
    device_setting,
    recorded_in,
    seed_setting,
    setting,
)
from clonetk.corpus.settings import CorpusOptions
from clonetk.nice.expressions import Expressions
from clonetk.records import BadRows

NEIGHBOURS = 10
"""As in the NICE paper, each word is replaced by so many of its nearest neighbours."""

DEFAULT_RANKING = "combined"
VectorKind = Literal["word2vec", "counts"]
_LEAST_EPOCHS, _MOST_EPOCHS = 3, 30
_WORDS_TO_SEE = 3_000_000
_LEAST_COUNT = 5
_WORDS_PER_COUNT = 4_000_000


def _english_setting() -> Any:
    return setting(
        None, "Whether to use English tags and word forms; by default the corpus decides."
    )


def _workers_setting() -> Any:
    text = "Threads; every core by default. word2vec repeats exactly only with 1."
    return setting(None, text, least=1, recorded=False)


@dataclass(frozen=True, kw_only=True)
class MiningSettings(CheckedSettings):
    """What decides an index's candidates and vectors. An index is reused while these stay."""

    theta: float = setting(10, "Merge where P(ab) / (P(a) P(b)) is above this ratio.", least=1)
    min_count: int | None = setting(
        None,
        "Fewest uses of a unit; by default 5, or 1 in 4 million words if that is more.",
        least=2,
    )
    max_words: int = setting(8, "Most words in a unit.", least=2, most=32)
    triples: bool = setting(
        True, 'Also merge three words at once, to reach such as "now and then".'
    )
    epochs: int | None = setting(
        None, "Passes of word2vec; by default 3, and up to 30 below a million words.", least=1
    )
    seed: int = seed_setting()
    vectors: VectorKind | None = setting(
        None,
        "counts (the default) or word2vec, which --rank paper and --epochs imply.",
        metavar="NAME",
    )

    def recorded(self, workers: int) -> dict[str, Any]:
        """What decides the result, for an index's manifest and a signature."""
        settings = recorded_in(MiningSettings, self) | {"theta": float(self.theta)}
        if self.vectors == "word2vec":
            return settings | {"repeatable": workers == 1}
        del settings["epochs"], settings["seed"]
        return settings | {"vectors": "counts"}

    def min_count_for(self, words: int) -> int:
        """By default 5, or once in four million words, since chance repeats grow with a corpus."""
        return self.min_count or max(_LEAST_COUNT, round(words / _WORDS_PER_COUNT))

    def epochs_for(self, words: int) -> int:
        """By default 3 passes over a million words or more, and up to 30 over less."""
        return self.epochs or min(max(round(_WORDS_TO_SEE / words), _LEAST_EPOCHS), _MOST_EPOCHS)


@dataclass(frozen=True)
class MineNiceArguments(MiningSettings, CorpusOptions):
    """The base classes decide the index. These fields choose and order what is written from it."""

    corpus: Paths = None
    _: KW_ONLY
    top: int = setting(300, "How many to write; 0 for all.", least=0, recorded=False)
    rank: str = setting(
        DEFAULT_RANKING,
        "combined, paper (distance alone), frequency, pmi or mdl. The last four rank only "
        "the paper's candidates.",
        metavar="NAME",
    )
    keep_all: bool = setting(False, "Keep names, headings, compounds and known idioms too.")
    min_words: int = setting(2, "Write none shorter than this.", least=2)
    type: str | None = setting(
        None, "Write only adverbial, linking, verbal, formula, binomial or other.", metavar="NAME"
    )
    containing: str | None = setting(
        None,
        "Write only expressions with a form of this word, or with a word such as hand*.",
        metavar="WORD",
    )
    lemmas: bool = setting(
        False,
        "Pool an expression's forms, and find frames with a slot. For English, French, German, "
        "Italian, Portuguese and Spanish.",
    )
    like: Expressions | None = setting(
        None,
        "Rank the rest by likeness to these examples, or to tally's verdicts.",
        metavar="FILE",
        repeatable=True,
    )
    english: bool | None = _english_setting()
    idioms: Expressions | None = setting(
        None, "Known idioms to leave out: a list or MAGPIE.", metavar="FILE", repeatable=True
    )
    index: PathLike | None = setting(
        None, "Keep the index here, and not in the cache.", metavar="DIR", recorded=False
    )
    workers: int | None = _workers_setting()
    scheduler: str | None = setting(
        None,
        "Read and count on this Dask cluster, which shares the folders.",
        metavar="ADDRESS",
        recorded=False,
    )
    bad: BadRows | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_words > self.max_words:
            raise UsageError("--min-words cannot be above --max-words")
        if self.vectors is None and (self.rank == "paper" or self.epochs is not None):
            object.__setattr__(self, "vectors", "word2vec")
        # Each list is read twice, and may come as an iterator.
        for name in ("idioms", "like"):
            if (expressions := getattr(self, name)) is not None:
                object.__setattr__(self, name, list(expressions))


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
    english: bool | None = _english_setting()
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.collocates and self.fillers:
            raise UsageError("--collocates and --fillers make different lists", "Give one of them.")
        if self.window is not None and not self.collocates:
            raise UsageError("--window is for --collocates", "Add --collocates, or leave it out.")
        if self.bin and self.by is None:
            raise UsageError("--bin groups the numbers of --by", "Name their key, as in --by year.")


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
    english: bool | None = _english_setting()
    seed: int = seed_setting()
    workers: int | None = _workers_setting()
    bad: BadRows | None = None
