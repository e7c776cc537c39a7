"""`mine-nice`: from a corpus to ranked, filtered candidate expressions."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from clonetk.core import UsageError, counted, log
from clonetk.core.files import PathLike, Paths
from clonetk.corpus.index import Index
from clonetk.corpus.options import CorpusOptions
from clonetk.corpus.parallel.cluster import open_workers
from clonetk.corpus.parallel.workers import Workers
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.store import holds, index_of, mined_from
from clonetk.nice.expressions import Expressions, lexicon_forms
from clonetk.nice.mining.candidates.stored import candidate_table
from clonetk.nice.mining.discovery import discover
from clonetk.nice.mining.output import Choice, chosen_records
from clonetk.nice.mining.ranking import DEFAULT_RANKING
from clonetk.nice.mining.settings import DEFAULT_VECTORS, MiningSettings
from clonetk.records import BadRows, Row
from clonetk.records.schemas.expressions import ExpressionRecord
from clonetk.text.sentences import Lines

ENOUGH_WORDS = 1_000_000


def mine_nice(
    corpus: Paths = None,
    *,
    top: int = 300,
    rank: str = DEFAULT_RANKING,
    keep_all: bool = False,
    idioms: Expressions | None = None,
    min_words: int = 2,
    type: str | None = None,
    lemmas: bool = False,
    like: Expressions | None = None,
    english: bool | None = None,
    index: PathLike | None = None,
    lines: Lines = "auto",
    corpus_format: str | None = None,
    text_column: str | None = None,
    metadata: PathLike | None = None,
    where: Iterable[str] | None = None,
    language: str | None = None,
    theta: float = 10,
    min_count: int | None = None,
    max_words: int = 8,
    triples: bool = True,
    vectors: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    bad: BadRows | None = None,
) -> list[ExpressionRecord]:
    """The `top` candidates of a corpus (all of them for 0), best first.

    The arguments from `lines` on decide the index, which is reused while they and the corpus stay
    the same. Those before it only choose and order what is written. `like` holds examples,
    or verdicts: the other candidates are then ranked by their likeness to those. `vectors` is
    "word2vec" or "counts"; the paper's ranking and `epochs` each imply word2vec. With
    `scheduler`, the address of a Dask scheduler, its workers read and count.
    """
    if top < 0 or min_words > max_words:
        raise UsageError("--top cannot be negative, nor --min-words above --max-words")
    idioms = None if idioms is None else list(idioms)
    known = lexicon_forms(idioms) if idioms is not None else None
    examples = None if like is None else list(like)
    lists = {row.source for row in (*(idioms or ()), *(examples or ())) if isinstance(row, Row)}
    choice = Choice(top, rank, keep_all, min_words, type, lemmas, known, examples)
    any_vectors = vectors is None
    if vectors is None:
        vectors = "word2vec" if rank == "paper" or epochs is not None else DEFAULT_VECTORS
    settings = MiningSettings(float(theta), min_count, max_words, triples, epochs, seed, vectors)
    options = CorpusOptions(lines, corpus_format, text_column, metadata, where, language)
    with open_workers(workers, scheduler) as pool:
        if scheduler and vectors == "word2vec":
            log.warning("word2vec runs on this machine alone; --vectors counts uses the cluster.")
        mined = mined_index(
            corpus,
            settings,
            pool,
            options=options,
            folder=index,
            any_vectors=any_vectors,
            lists=lists,
            bad=bad,
        )
        if mined.manifest["settings"].get("vectors") == "counts" and (epochs is not None or seed):
            log.warning("--epochs and --seed affect only --vectors word2vec; counts never vary.")
        english = mined.is_english if english is None else english
        table = candidate_table(mined, settings, english, lemmas, pool)
    least = settings.min_count_for(int(mined["mined_words"][0]))
    return chosen_records(mined, table, choice, options, english, least)


def mined_index(
    corpus: Paths,
    settings: MiningSettings,
    workers: Workers,
    *,
    preferred: PathLike | None = None,
    options: CorpusOptions | None = None,
    folder: PathLike | None = None,
    any_vectors: bool = False,
    lists: Iterable[str] = (),
    bad: BadRows | None = None,
) -> Index:
    """A corpus's index with its candidates and vectors, made now unless it is stored.

    The folder `preferred` serves if it was mined from this corpus, whatever its settings. With
    `any_vectors`, an index in `folder` that differs only in having word2vec's is not replaced.
    """
    with open_corpus(corpus, options, bad, lists) as opened:
        if any_vectors and folder and settings.vectors == "counts":
            word2vec = replace(settings, vectors="word2vec")
            if holds(folder, opened, word2vec.recorded(workers.threads)):
                log.info("The index has word2vec's vectors; --vectors counts replaces them.")
                settings = word2vec
        index = mined_from(opened, preferred, bad) or index_of(
            opened,
            folder=folder,
            settings=settings.recorded(workers.threads),
            mine=partial(discover, settings),
            workers=workers,
            bad=bad,
        )
    if (words := int(index.word_counts.sum())) < ENOUGH_WORDS:
        log.warning(
            "The corpus has %s, too small for word vectors to mean much: distances and "
            "neighbours need a million or more.",
            counted(words, "word"),
        )
    return index
