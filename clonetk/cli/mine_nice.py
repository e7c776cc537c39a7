"""`clonetk mine-nice`"""

from typing import Annotated

import typer

import clonetk
from clonetk.cli.common import Rejects, Seed, SkipBad, emit
from clonetk.cli.jobs import tune_for_mining
from clonetk.cli.options.corpus import (
    CorpusFormat,
    English,
    Language,
    Lines,
    Metadata,
    TextColumn,
    Where,
    Workers,
)
from clonetk.core import UsageError, log
from clonetk.records import BadRows, Record


def mine_nice(
    corpus: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CORPUS]...",
            help="Files or folders of text, TEI, CoNLL-U, tables and so on; stdin if none.",
        ),
    ] = None,
    top: Annotated[int, typer.Option(min=0, help="How many to write; 0 for all.")] = 300,
    rank: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="combined, paper (distance alone), frequency, pmi or mdl."
        ),
    ] = "combined",
    keep_all: Annotated[
        bool, typer.Option("--keep-all", help="Keep names, compounds and known idioms too.")
    ] = False,
    idioms: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="Known idioms to leave out: a list or MAGPIE. Repeatable."
        ),
    ] = None,
    min_words: Annotated[int, typer.Option(min=2, help="Write none shorter than this.")] = 2,
    type_: Annotated[
        str | None,
        typer.Option(
            "--type",
            metavar="NAME",
            help="Write only adverbial, linking, verbal, formula, binomial or other.",
        ),
    ] = None,
    lemmas: Annotated[
        bool,
        typer.Option("--lemmas", help="Pool an expression's forms, and find frames with a slot."),
    ] = False,
    like: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE",
            help="Rank the rest by likeness to these examples, or to tally's verdicts. Repeatable.",
        ),
    ] = None,
    english: English = None,
    gold: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Report precision against this list, on stderr."),
    ] = None,
    index: Annotated[
        str | None, typer.Option(metavar="DIR", help="Keep the index here, and not in the cache.")
    ] = None,
    lines: Lines = "auto",
    corpus_format: CorpusFormat = None,
    text_column: TextColumn = None,
    metadata: Metadata = None,
    where: Where = None,
    language: Language = None,
    theta: Annotated[
        float, typer.Option(min=1, help="Merge where P(ab) / (P(a) P(b)) is above this ratio.")
    ] = 10,
    min_count: Annotated[
        int | None,
        typer.Option(min=2, help="Fewest uses of a unit; by default 5, or 1 in 4 million words."),
    ] = None,
    max_words: Annotated[int, typer.Option(min=2, max=32, help="Most words in a unit.")] = 8,
    triples: Annotated[
        bool, typer.Option(help='Also merge three words at once, to reach such as "now and then".')
    ] = True,
    vectors: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="counts (the default) or word2vec, which --rank paper and --epochs imply.",
        ),
    ] = None,
    epochs: Annotated[
        int | None,
        typer.Option(min=1, help="Passes of word2vec; by default 3, more for a small corpus."),
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Read and count on this Dask cluster, which shares the folders."
        ),
    ] = None,
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
    list_cache: Annotated[
        bool, typer.Option("--list-cache", help="List the indexes in the cache, and stop.")
    ] = False,
    clear_cache: Annotated[
        bool, typer.Option("--clear-cache", help="Delete the indexes in the cache, and stop.")
    ] = False,
) -> None:
    """Mine a corpus for candidate conventional expressions, best first.

    \b
    Examples:
      clonetk mine-nice corpus/ --top 300 > candidates.jsonl
      clonetk mine-nice corpus/ --type verbal --lemmas
      clonetk mine-nice corpus/ --like examples.txt
      clonetk mine-nice corpus/ --rank paper --idioms magpie.jsonl --gold lexicon.txt
    """
    from clonetk.corpus import store

    if list_cache or clear_cache:
        if corpus or index or (list_cache and clear_cache):
            raise UsageError("--list-cache and --clear-cache each stand alone", "Drop the rest.")
        if clear_cache:
            store.clear_cache()
        emit(store.cached_indexes() if list_cache else [])
        return
    tune_for_mining()
    lexicon = list(clonetk.read_expressions(gold)) if gold else None
    with BadRows(skip_bad, rejects) as bad:
        records = clonetk.mine_nice(
            corpus,
            top=top,
            rank=rank,
            keep_all=keep_all,
            idioms=clonetk.read_expressions(idioms) if idioms else None,
            min_words=min_words,
            type=type_,
            lemmas=lemmas,
            like=clonetk.read_expressions(like) if like else None,
            english=english,
            index=index,
            lines=lines,
            corpus_format=corpus_format,
            text_column=text_column,
            metadata=metadata,
            where=where,
            language=language,
            theta=theta,
            min_count=min_count,
            max_words=max_words,
            triples=triples,
            vectors=vectors,
            epochs=epochs,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            bad=bad,
        )
    if lexicon is not None:
        for scores in clonetk.score_ranking(records, lexicon):
            _report(scores)
    emit(records)


def _report(scores: Record) -> None:
    which = "all" if scores["min_words"] == 2 else f"{scores['min_words']} words and more"
    if not scores["entries"]:
        log.info("Gold, %s: none of %d is an entry, so precision is 0.", which, scores["n"])
        return
    at = ", ".join(f"P@{k} {value:.3f}" for k, value in scores["precision_at"].items())
    average = f"average precision {scores['average_precision']:.3f}"
    log.info("Gold, %s: precision at k: %s; %s.", which, at, average)
