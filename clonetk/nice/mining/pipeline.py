"""`mine-nice`: from a corpus to ranked, filtered candidate expressions."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from clonetk.core import DataError, UsageError, counted, digest, log, signature, track
from clonetk.core.files import PathLike, Paths
from clonetk.corpus.arrays import Longs, cores
from clonetk.corpus.index import Index
from clonetk.corpus.options import CorpusOptions
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.store import index_of, mined_from
from clonetk.nice.expressions import Expressions, lexicon_forms
from clonetk.nice.indexes import reading_settings
from clonetk.nice.mining.candidates.stored import candidate_table
from clonetk.nice.mining.candidates.table import Table
from clonetk.nice.mining.candidates.types import FORMULA, TYPES
from clonetk.nice.mining.discovery import DEFAULT_VECTORS, MiningSettings, discover
from clonetk.nice.mining.filters import CATEGORIES, Filters
from clonetk.nice.mining.ranking import DEFAULT_RANKING, RANKINGS
from clonetk.nice.mining.rows import candidate_record, likeness_to
from clonetk.records import BadRows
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
    bad: BadRows | None = None,
) -> list[ExpressionRecord]:
    """The `top` candidates of a corpus (all of them for 0), best first.

    The arguments from `lines` on decide the index, which is reused while they and the corpus stay
    the same. Those before it only choose and order what is written. `like` holds examples,
    or verdicts: the other candidates are then ranked by their likeness to those. `vectors` is
    "word2vec" or "counts"; the paper's ranking and `epochs` each imply word2vec.
    """
    if rank not in RANKINGS:
        raise UsageError(f"there is no ranking {rank!r}", f"Give one of {', '.join(RANKINGS)}.")
    if type is not None and type not in TYPES:
        raise UsageError(f"there is no type {type!r}", f"Give one of {', '.join(TYPES)}.")
    if top < 0 or min_words > max_words:
        raise UsageError("--top cannot be negative, nor --min-words above --max-words")
    known = lexicon_forms(idioms) if idioms is not None else set()
    examples = None if like is None else list(like)
    if vectors is None:
        vectors = "word2vec" if rank == "paper" or epochs is not None else DEFAULT_VECTORS
    settings = MiningSettings(float(theta), min_count, max_words, triples, epochs, seed, vectors)
    if vectors == "counts" and (epochs is not None or seed):
        log.warning("--epochs and --seed affect only --vectors word2vec; counts never vary.")
    options = CorpusOptions(lines, corpus_format, text_column, metadata, where, language)
    mined = mined_index(corpus, settings, options=options, folder=index, workers=workers, bad=bad)
    english = mined.is_english if english is None else english
    table = candidate_table(mined, settings, english, lemmas, workers or cores())
    # The other rankings are the paper's and its baselines, which know only merged units.
    is_default = rank == DEFAULT_RANKING
    is_ranked = table.arrays["segmented_count"] >= (0 if is_default else 1)
    if not (total := int(is_ranked.sum())):
        raise DataError(
            "no candidate was found", "Give more text, or lower --min-count or --theta."
        )
    _warn_of_skipped_filters(mined, english, idioms is not None)
    scores, likeness = RANKINGS[rank](table.arrays), None
    if examples is not None:
        likeness = likeness_to(examples, mined, table, scores)
        scores, is_ranked = likeness.scores, is_ranked & ~likeness.is_example
    is_ranked &= np.diff(table.phrases.edges) >= min_words
    if type is not None:
        is_ranked &= table.arrays["type"] == TYPES.index(type)
    stamp = signature(
        corpus=mined.manifest["corpus"],
        lines=lines,
        **reading_settings(mined, options),
        **mined.manifest["settings"],
        rank=rank,
        keep_all=keep_all,
        min_words=min_words,
        type=type,
        lemmas=lemmas or None,
        like=likeness and likeness.digest,
        english=english,
        idioms=digest(sorted(known), 8) if known else None,
    )
    left_out: Counter[str] = Counter()
    order = np.lexsort((-table.arrays["count"], -scores))
    filters = Filters(mined, known, english)
    ranked = _filtered(table, order[is_ranked[order]], filters, is_default, keep_all, left_out)
    most = int(is_ranked.sum())
    records = [
        candidate_record(mined, table, number, scores[number], category, lemmas)
        for number, category in track(
            islice(ranked, top or None), "filtering", min(top or most, most)
        )
    ]
    if not records:
        wanted = f"is of the type {type} and passed" if type else "passed"
        cause = f"none of the {counted(total, 'candidate')} {wanted} the filters"
        raise DataError(cause, "Give --keep-all, a lower --min-words, or more text.")
    for place, record in enumerate(records, 1):
        record.update({"rank": place, "ranking": rank, "index": str(mined.folder)})
        record["signature"] = stamp
    words = int(mined["mined_words"][0])
    _report_repeats(mined, words)
    found = f"{counted(total, 'candidate')} used {settings.min_count_for(words)} times or more"
    _summarise(records, f"{found} in {counted(words, 'word')}", left_out)
    return records


def mined_index(
    corpus: Paths,
    settings: MiningSettings,
    preferred: PathLike | None = None,
    *,
    options: CorpusOptions | None = None,
    folder: PathLike | None = None,
    workers: int | None = None,
    bad: BadRows | None = None,
) -> Index:
    """A corpus's index with its candidates and vectors, made now unless it is stored.

    The folder `preferred` serves if it was mined from this corpus, whatever its settings.
    """
    threads = workers or cores()
    with open_corpus(corpus, options) as opened:
        index = mined_from(opened, preferred, bad) or index_of(
            opened,
            folder=folder,
            settings=settings.recorded(threads),
            mine=lambda ngrams, arrays: discover(ngrams, arrays, settings, threads),
            bad=bad,
        )
    if (words := int(index.word_counts.sum())) < ENOUGH_WORDS:
        log.warning(
            "The corpus has %s, too small for word vectors to mean much: distances and "
            "neighbours need a million or more.",
            counted(words, "word"),
        )
    return index


def _filtered(
    table: Table,
    order: Longs,
    filters: Filters,
    is_default: bool,
    keep_all: bool,
    left_out: Counter[str],
) -> Iterator[tuple[int, str | None]]:
    """Each candidate's number and category. `left_out` counts the filtered ones."""
    for number in order.tolist():
        phrase, capitals = table.phrases.phrase(number), table.capitals(number).tolist()
        if is_default:
            is_formula = table.arrays["type"][number] == FORMULA
            category = filters.default_category(phrase, capitals, is_formula)
        else:
            category = filters.category(phrase, capitals)
        if category and not keep_all:
            left_out[category] += 1
        else:
            yield number, category


def _warn_of_skipped_filters(index: Index, english: bool, has_idioms: bool) -> None:
    if not english:
        log.warning(
            "The corpus is not taken for English, so the English-only steps are off: nominal "
            "compounds and compound verbs are not filtered, and idioms match only as listed. "
            "--english turns them on."
        )
    if not index.is_cased:
        log.warning("The corpus is all in one case, so names cannot be told from other words.")
    if not has_idioms:
        log.info("Known idioms were not removed: --idioms FILE does that.")


def _report_repeats(index: Index, mined_words: int) -> None:
    total = int(index.word_counts.sum())
    if mined_words < total:
        log.info(
            "Set aside %s (%.1f%%) in %s repeated from an earlier document.",
            counted(total - mined_words, "word"),
            100 * (total - mined_words) / total,
            counted(len(index["repeated_spans"]), "passage"),
        )


def _summarise(records: list[ExpressionRecord], found: str, left_out: Counter[str]) -> None:
    passed = ", ".join(f"{left_out[name]:,} {name}" for name in CATEGORIES if left_out[name])
    log.info("Wrote %s of %s.%s", f"{len(records):,}", found, passed and f" Left out: {passed}.")
    if unknown := sum(record["distance"] is None for record in records):
        log.info(
            "`distance` is null for %s: never merged, or of words too rare to have vectors.",
            counted(unknown, "candidate"),
        )
