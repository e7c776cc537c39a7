"""How a corpus is to be read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from clonetk.core import UsageError
from clonetk.core.files import PathLike
from clonetk.text.languages import language_code
from clonetk.text.sentences import Lines


@dataclass(frozen=True)
class CorpusOptions:
    """The options that decide what an index holds. None leaves a choice to the corpus itself."""

    lines: Lines = "auto"
    corpus_format: str | None = None
    text_column: str | None = None
    metadata: PathLike | None = None
    """A table with further metadata for the documents."""
    where: Iterable[str] | None = None
    """Conditions written KEY=VALUE: one string or several. They are kept as a sorted tuple."""
    language: str | None = None
    """A language's name or code. It is kept as the code."""

    def __post_init__(self) -> None:
        if self.lines not in get_args(Lines):
            raise UsageError(
                f"--lines cannot be {self.lines!r}", "Give auto, wrapped or sentences."
            )
        conditions = [self.where] if isinstance(self.where, str) else self.where or ()
        object.__setattr__(self, "where", tuple(sorted(set(conditions))))
        if self.language is not None:
            object.__setattr__(self, "language", language_code(self.language))
