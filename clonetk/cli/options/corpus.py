"""The options of the commands that read a corpus."""

from typing import Annotated, Literal

import typer

from clonetk.core import UsageError

Lines = Annotated[
    Literal["auto", "wrapped", "sentences"],
    typer.Option(help="Whether a line break in raw text is a space (wrapped) or ends a sentence."),
]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1, help="Threads; every core by default. word2vec repeats exactly only with 1."
    ),
]
English = Annotated[
    bool | None,
    typer.Option(help="Turn the English-only steps on or off; by default the corpus decides."),
]
CorpusFormat = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Read the files in this format; by default each one decides."
    ),
]
TextColumn = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The column or field that holds the text, in a table."),
]
Metadata = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="A table of metadata, with a row for each document."),
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Read only documents with this metadata. Repeatable."),
]
Language = Annotated[
    str | None,
    typer.Option(metavar="CODE", help="The language, such as fr; by default it is detected."),
]

SearchedCorpus = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[CORPUS]...",
        help="Files or folders; if none, the corpus that the records were mined from.",
    ),
]
SearchedIndex = Annotated[
    str | None, typer.Option(metavar="DIR", help="Use this index, if it is the corpus's.")
]
ExpressionsFile = Annotated[
    str, typer.Option(metavar="FILE", help="Mined records or a list; - is stdin.")
]
Inflect = Annotated[bool, typer.Option("--inflect", help="Match other forms of the words, too.")]
Loose = Annotated[
    bool, typer.Option("--loose", help="Match inflected, interrupted and passive uses, too.")
]


def refuse_shared_stdin(corpus: list[str] | None, expressions: str) -> None:
    if "-" in (corpus or ()) and expressions == "-":
        cause = "stdin cannot hold both the list and the corpus"
        raise UsageError(cause, "Give --expressions FILE.")
