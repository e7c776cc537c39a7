"""The settings of `mine-nice`. Each is one field, which gives its flag and its Python keyword.

The order of the fields is their order in a signature.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from clonetk.core import UsageError
from clonetk.core.files import PathLike, Paths
from clonetk.core.settings import CheckedSettings, recorded_in, seed_setting, setting
from clonetk.corpus.settings import CorpusOptions
from clonetk.nice.expressions import Expressions
from clonetk.nice.settings import english_setting, workers_setting
from clonetk.records import BadRows

DEFAULT_RANKING = "combined"
VectorKind = Literal["word2vec", "counts"]
_LEAST_EPOCHS, _MOST_EPOCHS = 3, 30
_WORDS_TO_SEE = 3_000_000
_LEAST_COUNT = 5
_WORDS_PER_COUNT = 4_000_000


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
    english: bool | None = english_setting()
    idioms: Expressions | None = setting(
        None, "Known idioms to leave out: a list or MAGPIE.", metavar="FILE", repeatable=True
    )
    index: PathLike | None = setting(
        None, "Keep the index here, and not in the cache.", metavar="DIR", recorded=False
    )
    workers: int | None = workers_setting()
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
