"""`clonetk mask`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import clonetk
from clonetk.cli.common import Files, Language, Rejects, Seed, SkipBad, emit
from clonetk.records import BadRows


def _column(what: str) -> Any:
    return typer.Option(metavar="NAME", help=f"The column or field that holds {what}.")


def _labels(meaning: str) -> Any:
    return typer.Option(metavar="LABEL", help=f"A label that means {meaning} Repeatable.")


def _share(split: str) -> Any:
    return typer.Option(min=0, max=1, help=f"Each idiom's share for {split}, in a drawn split.")


def _words(which: str, default: int) -> Any:
    text = f"Leave out {which} sentences; 0 for no limit.  [default: {default} for occurrences]"
    return typer.Option(min=0, metavar="N", help=text)


def mask(
    files: Files = None,
    sentence_column: Annotated[str | None, _column("the sentence")] = None,
    idiom_column: Annotated[str | None, _column("the idiom")] = None,
    label_column: Annotated[
        str | None, _column("figurative or literal; `none` keeps every row")
    ] = None,
    id_column: Annotated[str | None, _column("the row's id")] = None,
    split_column: Annotated[str | None, _column("train, dev or test")] = None,
    span_column: Annotated[str | None, _column("the idiom's [start, end)")] = None,
    start_column: Annotated[str | None, _column("the idiom's first offset")] = None,
    end_column: Annotated[str | None, _column("the offset after the idiom")] = None,
    tokens_column: Annotated[str | None, _column("the tokens, in a tagged file")] = None,
    tags_column: Annotated[
        str | None, _column("their BIO tags; in a BIO file, also its number")
    ] = None,
    tag_names: Annotated[
        str | None,
        typer.Option(metavar="TAGS", help="What the tags 0, 1, 2... stand for, such as O,B,I."),
    ] = None,
    tag_gaps: Annotated[
        Literal["join", "split"] | None,
        typer.Option(help="Read the tags B O I as one expression with a gap, or as two."),
    ] = None,
    figurative: Annotated[
        list[str] | None,
        _labels("figurative, in place of the usual ones. Unknown labels are then left out."),
    ] = None,
    literal: Annotated[list[str] | None, _labels("literal.")] = None,
    keep_literal: Annotated[
        bool, typer.Option("--keep-literal", help="Write literal uses too, each with its `usage`.")
    ] = False,
    keep_leaks: Annotated[
        bool, typer.Option("--keep-leaks", help="Keep examples that give an answer away.")
    ] = False,
    min_words: Annotated[int | None, _words("shorter", 4)] = None,
    max_words: Annotated[int | None, _words("longer", 80)] = None,
    exact_spans: Annotated[
        bool, typer.Option("--exact-spans", help="Accept a given span that cuts a word.")
    ] = False,
    bnc: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The BNC's XML edition, for VNC-Tokens.")
    ] = None,
    locator: Annotated[
        Literal["rules", "nltk"],
        typer.Option(help="How to find an idiom that has no span; nltk needs NLTK's data."),
    ] = "rules",
    language: Language = None,
    split: Annotated[
        Literal["train", "dev", "test"] | None,
        typer.Option(help="Put rows that have no split in this one, instead of drawing one."),
    ] = None,
    resplit: Annotated[
        bool, typer.Option("--resplit", help="Ignore the splits that the data set gives.")
    ] = False,
    test_share: Annotated[float, _share("test")] = 0.1,
    dev_share: Annotated[float, _share("dev")] = 0.1,
    seed: Seed = 0,
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
) -> None:
    """Turn an idiom data set into examples, each with its idiom masked.

    Reads MAGPIE, SemEval-2013 5b and 2022 Task 2, VNC-Tokens, PARSEME's .cupt, BIO files, rows of
    tokens and tags, occurrences from `find`, and any CSV, TSV, xlsx, Parquet or JSON Lines with a
    sentence and an idiom. Literal uses need --keep-literal. The training copy of a held-out
    sentence is dropped, and so is an input that holds its answer. Columns with usual headers,
    such as `text`, `idiom` and `label`, need no flag.

    \b
    Examples:
      clonetk mask vnc.csv > examples.jsonl
      clonetk mask mine.xlsx --sentence-column Satz --idiom-column Wendung
    """
    columns = clonetk.Columns(
        sentence=sentence_column,
        idiom=idiom_column,
        label=label_column,
        id=id_column,
        split=split_column,
        span=span_column,
        start=start_column,
        end=end_column,
    )
    with BadRows(skip_bad, rejects) as bad:
        rows = clonetk.read_dataset(
            files,
            columns=columns,
            bnc=bnc,
            language=language,
            tokens_column=tokens_column,
            tags_column=tags_column,
            tag_names=tag_names or (),
            tag_gaps=tag_gaps,
            bad=bad,
        )
        examples = clonetk.mask(
            rows,
            columns=columns,
            figurative=figurative or (),
            literal=literal or (),
            keep_literal=keep_literal,
            keep_leaks=keep_leaks,
            min_words=min_words,
            max_words=max_words,
            exact_spans=exact_spans,
            locator=locator,
            language=language,
            split=split,
            resplit=resplit,
            test_share=test_share,
            dev_share=dev_share,
            seed=seed,
            bad=bad,
        )
        emit(examples)
