"""The commands that mine a corpus for expressions, or look them up in one."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

import clonetk
from clonetk.cli.console import emit, write_text
from clonetk.cli.flags import Files, Rejects, SkipBad
from clonetk.cli.jobs import tune_for_mining
from clonetk.core import UsageError, log

SearchedCorpus = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[CORPUS]...",
        help="Files or folders; if none, the corpus that the records were mined from.",
    ),
]
ExpressionsFile = Annotated[
    str, typer.Option(metavar="FILE", help="Mined records or a list; - is stdin.")
]


def mine_nice(
    corpus: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CORPUS]...",
            help="Files or folders of text, TEI, CoNLL-U, tables and so on; stdin if none.",
        ),
    ] = None,
    *,
    gold: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Report precision against this list, on stderr. The output stays the same.",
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
    **settings: Any,
) -> None:
    """Mine a corpus for candidate conventional expressions, best first.

    \b
    Examples:
      clonetk mine-nice corpus/ --top 300 > candidates.jsonl
      clonetk mine-nice corpus/ --type verbal --lemmas
      clonetk mine-nice corpus/ --containing hand
      clonetk mine-nice corpus/ --like examples.txt
      clonetk mine-nice corpus/ --rank paper --idioms magpie.jsonl --gold lexicon.txt
    """
    from clonetk.corpus import store

    if list_cache or clear_cache:
        if corpus or "index" in settings or (list_cache and clear_cache):
            raise UsageError("--list-cache and --clear-cache each stand alone", "Drop the rest.")
        if clear_cache:
            store.clear_cache()
        emit(store.cached_indexes() if list_cache else [])
        return
    tune_for_mining()
    lexicon = list(clonetk.read_expressions(gold)) if gold else None
    for name in settings.keys() & {"idioms", "like"}:
        settings[name] = clonetk.read_expressions(settings[name])
    with clonetk.BadRows(skip_bad, rejects) as bad:
        records = clonetk.mine_nice(corpus, bad=bad, **settings)
    if lexicon is not None:
        for scores in clonetk.score_ranking(records, lexicon):
            _report_precision(scores)
    emit(records)


def _report_precision(scores: Mapping[str, Any]) -> None:
    which = "all" if scores["min_words"] == 2 else f"{scores['min_words']} words and more"
    if not scores["entries"]:
        log.info("Gold, %s: none of %d is an entry, so precision is 0.", which, scores["n"])
        return
    at = ", ".join(f"P@{k} {value:.3f}" for k, value in scores["precision_at"].items())
    average = f"average precision {scores['average_precision']:.3f}"
    log.info("Gold, %s: precision at k: %s; %s.", which, at, average)


def substitute(
    files: Files = None,
    *,
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
    **settings: Any,
) -> None:
    """Measure how expressions bear substitution: naturalness and semantic shift.

    \b
    Examples:
      clonetk mine-nice corpus/ --rank paper | clonetk substitute --baselines 100
      clonetk substitute my-list.txt --corpus corpus/
    """
    if "-" in settings.get("corpus", ()) and "-" in (files or ["-"]):
        raise UsageError("stdin cannot hold both the list and the corpus", "Name a file for one.")
    with clonetk.BadRows(skip_bad, rejects) as bad:
        records = clonetk.substitute(clonetk.read_expressions(files, bad), bad=bad, **settings)
    emit(records)


def find(
    corpus: SearchedCorpus = None,
    *,
    expressions: ExpressionsFile = "-",
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
    **settings: Any,
) -> None:
    """Find the sentences of a corpus that use the expressions on stdin.

    \b
    Examples:
      clonetk find corpus/ --loose < idioms.txt
      echo '[upos=ADJ] hand*' | clonetk find corpus/ --best 5 --context 1
      clonetk mine-nice corpus/ --top 20 | clonetk find corpus/ --per-expression 60 | clonetk mask
    """
    _refuse_shared_stdin(corpus, expressions)
    with clonetk.BadRows(skip_bad, rejects) as bad:
        entries = clonetk.read_expressions(expressions, bad)
        emit(clonetk.find(entries, corpus, bad=bad, **settings))


def tag(
    corpus: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CORPUS]...",
            help="Files or folders, or stdin. With --learn, the tagged files.",
        ),
    ] = None,
    *,
    fill: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Write this .cupt or BIO file back, with its tags predicted."
        ),
    ] = None,
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
    **settings: Any,
) -> None:
    """Find the multiword expressions in a text, with no list.

    Writes occurrences, each with its `gaps` and `probability`. English needs no training.

    \b
    Examples:
      clonetk tag story.txt | clonetk export --to html --text story.txt > story.html
      clonetk tag --learn train.cupt --out head/
      clonetk tag --fill test.cupt --model head/ | clonetk evaluate --gold test.cupt
    """
    if fill is None:
        with clonetk.BadRows(skip_bad, rejects) as bad:
            emit(clonetk.tag(corpus, bad=bad, **settings), flush=True)
    elif corpus or skip_bad or rejects:
        fix = "Name no corpus, and leave out --skip-bad and --rejects."
        raise UsageError("--fill writes one file back whole", fix)
    else:
        write_text(clonetk.fill_tags(fill, **settings))


def measure(
    corpus: SearchedCorpus = None,
    *,
    expressions: ExpressionsFile = "-",
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
    **settings: Any,
) -> None:
    """Measure the frequency, association, keyness or collocates of expressions.

    \b
    Examples:
      clonetk measure corpus/ < idioms.txt | clonetk table
      clonetk mine-nice corpus/ --top 50 | clonetk measure --by author | clonetk table
      echo hand | clonetk measure corpus/ --collocates --inflect | clonetk table
      echo "at last" | clonetk measure corpus/ --by year --bin 10 | clonetk plot --out time.svg
    """
    _refuse_shared_stdin(corpus, expressions)
    with clonetk.BadRows(skip_bad, rejects) as bad:
        entries = clonetk.read_expressions(expressions, bad)
        emit(clonetk.measure(entries, corpus, bad=bad, **settings))


def _refuse_shared_stdin(corpus: list[str] | None, expressions: str) -> None:
    if "-" in (corpus or ()) and expressions == "-":
        cause = "stdin cannot hold both the list and the corpus"
        raise UsageError(cause, "Give --expressions FILE.")
