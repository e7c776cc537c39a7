"""The arguments of `tag`. They stand apart from it so that --help need not import torch."""

from dataclasses import KW_ONLY, dataclass, fields

from clonetk.core import UsageError
from clonetk.core.files import PathLike, Paths
from clonetk.core.settings import declared_in, flag, setting
from clonetk.corpus.settings import CorpusOptions
from clonetk.records import BadRows

_FOR_CORPORA = set(declared_in(CorpusOptions)) - {"language"}
_FOR_LEARNING = {"out", "force", "lists", "tag_gaps"}
_UNUSED = {
    "with --learn": _FOR_CORPORA | {"model", "threshold", "keep_leaks"},
    "with --fill": _FOR_CORPORA | _FOR_LEARNING | {"learn"},
    "on a corpus": _FOR_LEARNING | {"tags_column", "keep_leaks"},
}


@dataclass(frozen=True)
class TagArguments(CorpusOptions):
    corpus: Paths = None
    _: KW_ONLY
    model: PathLike | None = setting(
        None, "A head from --learn.", metavar="DIR", shown="english, the shipped one"
    )
    threshold: float | None = setting(
        None, "The least probability to write.", least=0, most=1, shown="the head's own"
    )
    learn: bool = setting(False, "Fit a head on the files, which are .cupt or BIO; write nothing.")
    out: PathLike | None = setting(None, "Where to save that head.", metavar="DIR")
    force: bool = setting(False, "Replace a head in --out.")
    keep_leaks: bool = setting(False, "Let --fill tag a file of which the head has learnt much.")
    lists: bool = setting(
        True, "Give a new English head the phrases of WordNet and Wiktionary as evidence."
    )
    encoder: str | None = setting(
        None,
        "A new head's encoder, or where a fitted head's is now.",
        metavar="NAME",
        shown="FacebookAI/roberta-base for English, else FacebookAI/xlm-roberta-base",
    )
    tags_column: str | None = setting(
        None, "The number or header of a BIO file's column of tags.", metavar="NAME"
    )
    tag_gaps: str | None = setting(
        None, "Read the tags B O I as one expression or as two.", metavar="join|split"
    )
    device: str = setting(
        "auto", "auto (a GPU if there is one), cpu, cuda:N or mps.", metavar="NAME"
    )
    seed: int = setting(0, "Seed of every random choice in learning.", least=0, below=2**32)
    bad: BadRows | None = None

    def refuse_unused(self, mode: str) -> None:
        for each in fields(self):
            if each.name in _UNUSED[mode] and getattr(self, each.name) != each.default:
                raise UsageError(f"{flag(each.name)} does nothing {mode}", "Leave it out.")
