"""How a corpus is to be read.

A field here is a flag and a keyword of `mine-nice`, `find`, `measure` and `substitute`. Unless it
is at its default, it is part of an index's identity and of every signature.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from clonetk.core.files import PathLike
from clonetk.core.settings import CheckedSettings, own_settings, recorded_in, setting
from clonetk.text.languages import language_code
from clonetk.text.sentences import Lines


@dataclass(frozen=True, kw_only=True)
class CorpusOptions(CheckedSettings):
    """The options that decide what an index holds. None leaves a choice to the corpus itself.

    One that is marked `after_reading` may be given for a stored index, with no corpus named.
    """

    lines: Lines = setting(
        "auto",
        "Whether a line break in raw text is a space (wrapped) or ends a sentence.",
        after_reading=True,
        recorded=False,  # Manifests and signatures always state it, apart from the others.
    )
    corpus_format: str | None = setting(
        None,
        "Read the files in this format, such as text, tei or csv; by default each one decides.",
        metavar="NAME",
    )
    text_column: str | None = setting(
        None, "The column or field that holds the text, in a table.", metavar="NAME"
    )
    lemma_column: int | None = setting(
        None, "The lemma's column in a vertical file, from 1; 0 for none.", least=0
    )
    tag_column: int | None = setting(
        None, "The column of the part of speech in a vertical file, from 1; 0 for none.", least=0
    )
    metadata: PathLike | None = setting(
        None,
        "A table of metadata, with a row for each `file` or document `id`.",
        metavar="FILE",
        recorded=False,  # The corpus's key covers its contents.
    )
    where: Iterable[str] | None = setting(
        None,
        "Read only text with this metadata: any of one key's values, and all the keys.",
        metavar="KEY=VALUE",
        repeatable=True,
        after_reading=True,
    )
    language: str | None = setting(
        None,
        "The language, such as fr; by default it is detected.",
        metavar="CODE",
        after_reading=True,
    )

    def __post_init__(self) -> None:
        """Keep the conditions, one string or several, as a sorted list, and a language's code."""
        super().__post_init__()
        conditions = [self.where] if isinstance(self.where, str) else self.where or ()
        object.__setattr__(self, "where", sorted(set(conditions)) or None)
        if self.language is not None:
            object.__setattr__(self, "language", language_code(self.language))

    def in_manifest(self) -> dict[str, Any]:
        """The options that an index's manifest lists."""
        values = recorded_in(CorpusOptions, self)
        return {name: value for name, value in values.items() if self._is_given(name)}

    def needing_corpus(self) -> list[str]:
        """The options given that a stored index, which has been read already, could only ignore."""
        names = (f.name for f in own_settings(CorpusOptions) if "after_reading" not in f.metadata)
        return list(filter(self._is_given, names))

    def _is_given(self, name: str) -> bool:
        return getattr(self, name) not in (getattr(CorpusOptions, name), "")
