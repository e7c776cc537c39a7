"""`clonetk mine-nice`"""

from typing import Annotated, Any

import typer

import clonetk
from clonetk.cli.common import Rejects, SkipBad, emit
from clonetk.cli.flags import flags_of, with_flags
from clonetk.cli.jobs import tune_for_mining
from clonetk.core import UsageError, log
from clonetk.nice.mining.settings import MineNiceArguments
from clonetk.records import BadRows, Record


@with_flags(flags_of(MineNiceArguments))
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
    with BadRows(skip_bad, rejects) as bad:
        records = clonetk.mine_nice(corpus, bad=bad, **settings)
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
