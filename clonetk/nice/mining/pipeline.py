"""`mine-nice`: from a corpus to ranked, filtered candidate expressions.

1. `discover` is the paper's part: it merges words into units, prunes them, and learns vectors.
2. `candidate_table` lists the candidates with their signals.
3. `_Output` ranks and filters them, and makes their records.

The index keeps the results of the first two steps, so only the third is done on every run.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, compress, islice
from pathlib import Path

import numpy as np

from clonetk.core import DataError, UsageError, counted, digest, log, signature, track
from clonetk.core.files import PathLike
from clonetk.core.settings import called_with, recorded_in
from clonetk.corpus.arrays import Arrays, Longs, Mask, Phrases
from clonetk.corpus.index import Index
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import Corpus, open_corpus
from clonetk.corpus.store import has_index, index_of, mined_from, scratch_beside
from clonetk.corpus.workers import Workers, open_workers
from clonetk.nice.expressions import checked_entries, expression_id, lexicon_forms
from clonetk.nice.indexes import lemma_language, reading_settings
from clonetk.nice.matching.senses import Senses
from clonetk.nice.matching.sequences import Lexicon
from clonetk.nice.mining import vectors
from clonetk.nice.mining.candidates import NO_CANDIDATES, SLOT, Candidates, MinedText, plain_table
from clonetk.nice.mining.filters import CATEGORIES, Filters
from clonetk.nice.mining.like import likeness_to
from clonetk.nice.mining.mdl import Pruned, prune
from clonetk.nice.mining.merging import Merged, merge
from clonetk.nice.mining.pooling import pooled_table
from clonetk.nice.mining.ranking import RANKINGS, SIGNALS, unit_signals, with_signals
from clonetk.nice.mining.text import ShardedText, repeated_spans
from clonetk.nice.mining.types import FORMULA, TYPES, is_reliable_in_german
from clonetk.nice.settings import DEFAULT_RANKING, MineNiceArguments, MiningSettings
from clonetk.records import BadRows, Row, extended
from clonetk.records.schemas.expressions import ExpressionRecord
from clonetk.text.function_words import CLOSED_CLASSES
from clonetk.text.languages import UNDETERMINED
from clonetk.text.lemmas import INFINITIVE_ENDINGS
from clonetk.text.patterns.notation import Query, Slot, is_plain, parse
from clonetk.text.tokens import Forms, phrase_forms

_ENOUGH_WORDS = 1_000_000
_LOOKUPS_PER_RELEASE = 100


@called_with(MineNiceArguments)
def mine_nice(asked: MineNiceArguments) -> list[ExpressionRecord]:
    """The `top` candidates of a corpus (all of them for 0), best first.

    The index is reused while the corpus, the options of reading it and the settings of merging
    and vectors stay the same. `like` holds examples, or verdicts: the other candidates are then
    ranked by their likeness to those. `vectors` is "word2vec" or "counts"; the paper's ranking
    and `epochs` each imply word2vec. With `scheduler`, the address of a Dask scheduler, its
    workers read and count.
    """
    _check_arguments(asked)
    idioms = None if asked.idioms is None else lexicon_forms(asked.idioms)
    listed = (*(asked.idioms or ()), *(asked.like or ()))
    lists = {row.source for row in listed if isinstance(row, Row)}
    settings = asked.only(MiningSettings)
    with open_workers(asked.workers, asked.scheduler) as workers:
        if asked.scheduler and asked.vectors == "word2vec":
            log.warning("word2vec runs on this machine alone; --vectors counts uses the cluster.")
        with open_corpus(asked.corpus, asked.only(CorpusOptions), asked.bad, lists) as corpus:
            index = mined_index(corpus, settings, workers, folder=asked.index, bad=asked.bad)
        has_counts = index.manifest["settings"]["vectors"] == "counts"
        if has_counts and (asked.epochs is not None or asked.seed):
            log.warning("--epochs and --seed affect only --vectors word2vec; counts never vary.")
        language = _language_of_classes(index, asked.english)
        table = candidate_table(index, asked, language, workers)
    return _Output(index, table, asked, language).records(idioms)


def _check_arguments(asked: MineNiceArguments) -> None:
    """Refuse an unknown ranking, type or word, before the corpus is read."""
    for what, name, known in (("ranking", asked.rank, RANKINGS), ("type", asked.type, TYPES)):
        if name is not None and name not in known:
            raise UsageError(f"there is no {what} {name!r}", f"Give one of {', '.join(known)}.")
    word = asked.containing
    if word is None or _listed_forms(word):
        return
    if not (phrase_forms(word) and is_plain(parse(word))):
        fix = "Give one, as hand, or its forms, as 'hand*' or '[word=hand|hands]'."
        raise UsageError(f"--containing takes a word, and {word!r} is none", fix)


def _listed_forms(word: str) -> Query | None:
    """The query that `--containing` is, if it gives the spellings of one word."""
    match parse(word):
        case [Slot(query=Query(lemma=(), upos=(), tag=()) as query)]:
            return query
    return None


def _language_of_classes(index: Index, english: bool | None) -> str | None:
    """The corpus's language, if it has lists of function words. `english` is the flag."""
    if english or (english is None and index.is_english):
        return "en"
    return index.language if index.language in CLOSED_CLASSES.keys() - {"en"} else None


def mined_index(
    corpus: Corpus,
    settings: MiningSettings,
    workers: Workers,
    *,
    folder: PathLike | None = None,
    preferred: PathLike | None = None,
    bad: BadRows | None = None,
) -> Index:
    """A corpus's index with its candidates and vectors, made now unless it is stored.

    The folder `preferred` serves if it was mined from this corpus, whatever its settings. Unless
    the settings name their vectors, an index in `folder` may keep word2vec's.
    """
    if not (index := mined_from(corpus, preferred, bad)):
        if folder and settings.vectors is None:
            word2vec = replace(settings, vectors="word2vec")
            if has_index(folder, corpus, word2vec.recorded(workers.threads)):
                log.info("The index has word2vec's vectors; --vectors counts replaces them.")
                settings = word2vec
        index = index_of(
            corpus,
            folder=folder,
            settings=settings.recorded(workers.threads),
            mine=partial(discover, settings),
            workers=workers,
            bad=bad,
        )
    if (words := index.word_count) < _ENOUGH_WORDS:
        log.warning(
            "The corpus has %s, too small for word vectors to mean much: distances and "
            "neighbours need a million or more.",
            counted(words, "word"),
        )
    return index


def discover(settings: MiningSettings, index: Index, workers: Workers) -> Arrays:
    """The arrays that mining adds to an index: words' vectors, the units, and their own signals.

    A passage that repeats an earlier document is left out first.
    """
    text = ShardedText(index, workers, repeated_spans(index, workers))
    words = int(text.word_counts.sum())
    merged, pruned = segment(text, settings)
    if pruned.counts.max() < (min_count := settings.min_count_for(words)):
        cause = f"the corpus is too small: no word of it occurs {min_count} times"
        raise DataError(cause, "Give more text, or lower --min-count.")
    if settings.vectors == "word2vec":
        unit_vectors = vectors.train(
            vectors.segmented_corpus(merged, pruned, workers),
            pruned.counts,
            min_count=min_count,
            epochs=settings.epochs_for(words),
            seed=settings.seed,
            workers=workers.threads,
        )
    else:
        unit_vectors = vectors.from_counts(merged, pruned, min_count, workers)
    word_rows = unit_vectors.rows[: text.types]
    kept = np.flatnonzero(pruned.counts[text.types :])
    units, phrases = text.types + kept, Phrases.of([merged.lexicon.words[at] for at in kept])
    columns: Arrays = {
        "words": phrases.words,
        "edges": phrases.edges,
        "segmented_count": pruned.counts[units].astype(np.float64),
        "pmi": np.array(merged.lexicon.pmi)[kept],
        "mdl_gain": pruned.gains[units],
        **(unit_signals(unit_vectors, units, phrases, pruned.counts[units]) if len(kept) else {}),
    }
    return {
        "vectors": unit_vectors.inputs[: word_rows.max() + 1],
        "vector_rows": word_rows,
        **{f"candidate_{name}": column for name, column in columns.items()},
        "repeated_spans": text.skipped,
        "mined_words": np.array([words]),
    }


def segment(text: ShardedText, settings: MiningSettings) -> tuple[Merged, Pruned]:
    """Everything before the vectors: the merged corpus, and what pruning leaves of its units."""
    min_count = settings.min_count_for(int(text.word_counts.sum()))
    merged = merge(
        text,
        theta=settings.theta,
        min_count=min_count,
        max_words=settings.max_words,
        triples=settings.triples and settings.max_words >= 3,
    )
    return merged, prune(merged.counts, merged.lexicon, text.word_counts, min_count)


def candidate_table(
    index: Index, asked: MineNiceArguments, language: str | None, workers: Workers
) -> Candidates:
    """The word-for-word candidates, or with `lemmas` the pooled ones."""
    if language is None:
        known = "word classes are known for English, French and German only"
        fix = "Leave it out, or name one of those with --language."
        if asked.lemmas and index.language not in INFINITIVE_ENDINGS:
            verbs = "verbs are known for English, French, German, Italian, Portuguese and Spanish"
            raise DataError(f"--lemmas cannot pool this corpus's forms: {verbs} only", fix)
        if asked.type:
            raise DataError(f"--type cannot choose among this corpus's candidates: {known}", fix)
        log.info("`type` is null: %s.", known)

    min_count = asked.min_count_for(int(index["mined_words"][0]))

    def word_for_word(folder: Path | None) -> Arrays:
        with scratch_beside(folder, workers):
            text = MinedText(index, workers, language, min_count, rarest=min_count)
            return plain_table(text, asked.max_words)

    def pooled(folder: Path | None) -> Arrays:
        log.info("Pooling the candidates' forms. The index will keep them.")
        with scratch_beside(folder, workers):
            return pooled_table(MinedText(index, workers, language, min_count, rarest=1), plain)

    suffix = language or UNDETERMINED
    plain = Candidates(index.layer(f"plain_{suffix}", word_for_word))
    return Candidates(index.layer(f"pooled_{suffix}", pooled)) if asked.lemmas else plain


class _Output:
    """What is written from a table. `language` is the one that gave the candidates their types."""

    def __init__(
        self, index: Index, table: Candidates, asked: MineNiceArguments, language: str | None
    ) -> None:
        self._index, self._asked, self._language = index, asked, language
        self._table = Candidates(with_signals(index, table.arrays))
        self._english = language == "en"
        self._left_out: Counter[str] = Counter()

    def records(self, idioms: set[Forms] | None) -> list[ExpressionRecord]:
        """The best candidates that pass the filters."""
        index, arrays, asked = self._index, self._table.arrays, self._asked
        # The other rankings are the paper's and its baselines, which know only merged units.
        is_ranked = arrays["segmented_count"] >= (0 if asked.rank == DEFAULT_RANKING else 1)
        if not (total := int(is_ranked.sum())):
            raise DataError(*NO_CANDIDATES)
        self._warn_of_skipped_filters(idioms is not None)
        scores, likeness = RANKINGS[asked.rank](arrays), None
        if asked.like is not None:
            likeness = likeness_to(asked.like, index, self._table, scores)
            scores, is_ranked = likeness.scores, is_ranked & ~likeness.is_example
        order = np.lexsort((-arrays["count"], -scores))
        order = order[self._are_wanted(is_ranked)[order]]
        resolved = {
            "lemmas": asked.lemmas or None,
            "like": likeness.digest if likeness else None,
            "english": self._english,
            "idioms": digest(sorted(idioms), 8) if idioms else None,
        }
        stamp = signature(
            **reading_settings(index, asked),
            **index.manifest["settings"],
            **recorded_in(MineNiceArguments, asked) | resolved,
        )
        last = ExpressionRecord(ranking=asked.rank, index=str(index.folder), signature=stamp)
        most = min(asked.top or len(order), len(order))
        passing = track(islice(self._filtered(order, idioms), most), "filtering", most)
        records = [
            self._record(number, rank, scores[number], category) | last
            for rank, (number, category) in enumerate(passing, 1)
        ]
        self._summarise(records, total)
        return records

    def _are_wanted(self, is_ranked: Mask) -> Mask:
        """Which of the ranked candidates have the length, word and type that were asked for."""
        table, asked = self._table, self._asked
        is_wanted = is_ranked & (np.diff(table.phrases.edges) >= asked.min_words)
        if asked.containing is not None:
            is_wanted &= self._containing(asked.containing)
        if asked.type is not None:
            is_wanted &= table.arrays["type"] == TYPES.index(asked.type)
        if asked.type is not None and self._language == "de":
            numbers = np.flatnonzero(is_wanted).tolist()
            is_wanted[numbers] = [self._type(number) is not None for number in numbers]
        return is_wanted

    def _containing(self, word: str) -> Mask:
        """Which candidates have a form of the word. What fills a frame's slot does not count."""
        index, table = self._index, self._table
        if query := _listed_forms(word):
            lexicon = Lexicon(index, index.language or UNDETERMINED)
            wanted = [Senses(lexicon).queried(query).ids]
        else:
            instead = f"give the forms, as in --containing '{word}*' or '[word={word}|...]'"
            # --no-english turns off English filters, but the word is in the corpus's language.
            language = lemma_language(index, index.language, self._english or None, instead)
            lexicon = Lexicon(index, language)
            wanted = list(map(lexicon.inflections, index.forms(word)))
        found, (words, edges) = np.ones(len(table), dtype=np.bool_), table.phrases
        for ids in wanted:
            has = np.logical_or.reduceat(lexicon.table(ids)[words], edges[:-1])
            for number, citation in table.citations.items():
                fixed = " ".join(part for part in citation.split(" ") if part != SLOT)
                forms = table.forms(number) if fixed == citation else ()
                has[number] = not ids.isdisjoint(chain(index.encode(index.forms(fixed)), *forms))
            found &= has
        return found

    def _filtered(
        self, order: Longs, idioms: set[Forms] | None
    ) -> Iterator[tuple[int, str | None]]:
        """The number and category of each candidate that is not left out."""
        table, asked = self._table, self._asked
        filters = Filters(self._index, idioms or (), self._english)
        for tried, number in enumerate(order.tolist()):
            if tried % _LOOKUPS_PER_RELEASE == 0:
                self._index.shards.release()
            phrase, capitals = table.phrases.phrase(number), table.capitals(number).tolist()
            # The paper's filters spare no formula.
            is_formula = asked.rank == DEFAULT_RANKING and table.arrays["type"][number] == FORMULA
            category = filters.category(
                phrase, capitals, is_formula, table.citations.get(number, "")
            )
            sides = table.opening_and_closure(number)
            category = category or filters.category_by_uses(phrase, *sides)
            if category and not asked.keep_all:
                self._left_out[category] += 1
            else:
                yield number, category

    def _record(
        self, number: int, rank: int, score: float, category: str | None
    ) -> ExpressionRecord:
        index, table, is_frame = self._index, self._table, self._table.is_frame(number)
        expression = table.citations.get(number) or index.spell(table.phrases.phrase(number))
        key = checked_entries([expression])[0].key if is_frame else phrase_forms(expression)
        capitalised = self._capitalised(number)

        def cased(text: str) -> str:
            return index.with_capitals(text, capitalised) if capitalised else text

        record = ExpressionRecord(
            id=expression_id(key),
            expression=expression if is_frame else cased(expression),
            rank=rank,
            score=_json_number("score", score),
            type=self._type(number),
        )
        values = {name: _json_number(name, table.arrays[name][number]) for name in SIGNALS}
        [sentence] = index.sentence_numbers(np.array([int(table.arrays["example"][number])]))
        last = ExpressionRecord(category=category, example=index.sentence(int(sentence)))
        if self._asked.lemmas:
            forms = table.forms(number)
            last["forms"] = [cased(index.spell(form)) for form in forms]
            last["form_counts"] = list(forms.values())
        return extended({**record, **values}, last)

    def _capitalised(self, number: int) -> set[str]:
        """Outside English, the words that mostly have a capital in a candidate."""
        index, table = self._index, self._table
        if self._english or not index.is_cased:
            return set()
        words = list(compress(table.phrases.phrase(number), table.capitals(number) > 0.5))
        for form in table.forms(number) if table.is_frame(number) else ():
            start = index.ngrams.positions(form)[0]
            words += compress(form[1:], index.capitals[start + 1 : start + len(form)])
        return {index.vocabulary[word] for word in words}

    def _type(self, number: int) -> str | None:
        """A candidate's type, or None where it is too rough for anything but ranking."""
        table = self._table
        name: str = TYPES[table.arrays["type"][number]]
        if self._language != "de" or table.is_frame(number):
            return name if self._language else None
        shares = dict(zip(table.phrases.phrase(number), table.capitals(number), strict=True))
        for form in (form for form in table.forms(number) if len(form) > 1):
            words = [self._index.vocabulary[word] for word in form]
            capitals = [shares.get(word, 0) for word in form]
            if is_reliable_in_german(name, words, capitals, *table.opening_and_closure(number)):
                return name
        return None

    def _warn_of_skipped_filters(self, has_idioms: bool) -> None:
        if not self._english:
            log.warning(
                "The corpus is not taken for English, so the English-only steps are off: nominal "
                "compounds and compound verbs are not filtered, and idioms match only as listed. "
                "--english turns them on."
            )
        if not self._index.is_cased:
            log.warning("The corpus is all in one case, so names cannot be told from other words.")
        if not has_idioms:
            log.info("Known idioms were not removed: --idioms FILE does that.")

    def _summarise(self, records: list[ExpressionRecord], total: int) -> None:
        index, asked, left_out = self._index, self._asked, self._left_out
        if not records:
            wanted = f"has a form of {asked.containing!r} and " if asked.containing else ""
            wanted += f"is of the type {asked.type} and passed" if asked.type else "passed"
            cause = f"none of the {counted(total, 'candidate')} {wanted} the filters"
            raise DataError(cause, "Give --keep-all, a lower --min-words, or more text.")
        words = int(index["mined_words"][0])
        if repeated := index.word_count - words:
            log.info(
                "Set aside %s (%.1f%%) in %s repeated from an earlier document.",
                counted(repeated, "word"),
                100 * repeated / index.word_count,
                counted(len(index["repeated_spans"]), "passage"),
            )
        passed = ", ".join(f"{left_out[name]:,} {name}" for name in CATEGORIES if left_out[name])
        log.info(
            "Wrote %s of %s used %d times or more in %s.%s",
            f"{len(records):,}",
            counted(total, "candidate"),
            asked.min_count_for(words),
            counted(words, "word"),
            passed and f" Left out: {passed}.",
        )
        if unknown := sum(record["distance"] is None for record in records):
            log.info(
                "`distance` is null for %s: never merged, or of words too rare to have vectors.",
                counted(unknown, "candidate"),
            )


def _json_number(name: str, value: float) -> float | None:
    if name.endswith("count"):
        return int(value)
    return None if math.isnan(value) else round(float(value), 6)
