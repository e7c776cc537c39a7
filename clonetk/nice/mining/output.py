"""Which of an index's candidates `mine-nice` writes, in what order, and what it says of them."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, compress, islice

import numpy as np

from clonetk.core import DataError, UsageError, counted, digest, log, signature, track
from clonetk.core.settings import recorded_in
from clonetk.corpus.arrays import Floats, Longs, Mask, Phrase
from clonetk.corpus.index import Index
from clonetk.nice.expressions import Expressions, checked_entries, expression_id
from clonetk.nice.indexes import lemma_language, reading_settings
from clonetk.nice.matching.senses import Attributes
from clonetk.nice.matching.sequences import Lexicon
from clonetk.nice.mining.candidates import SLOT, Candidates
from clonetk.nice.mining.filters import CATEGORIES, Filters
from clonetk.nice.mining.like import Likeness, like_scores
from clonetk.nice.mining.ranking import RANKINGS, SIGNALS, with_signals
from clonetk.nice.mining.settings import DEFAULT_RANKING, MineNiceArguments
from clonetk.nice.mining.types import FORMULA, TYPES, is_reliable_in_german
from clonetk.records import extended
from clonetk.records.schemas.expressions import ExpressionRecord
from clonetk.text.languages import UNDETERMINED
from clonetk.text.patterns.notation import Query, Slot, is_plain, parse
from clonetk.text.tokens import Forms, phrase_forms

_LOOKUPS_PER_RELEASE = 100


def check_arguments(asked: MineNiceArguments) -> None:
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


def chosen_records(
    index: Index,
    table: Candidates,
    asked: MineNiceArguments,
    english: bool,
    language: str | None,
    idioms: set[Forms] | None,
) -> list[ExpressionRecord]:
    """The best candidates that pass the filters. `language` is the one that gave their types."""
    # The other rankings are the paper's and its baselines, which know only merged units.
    is_ranked = table.arrays["segmented_count"] >= (0 if asked.rank == DEFAULT_RANKING else 1)
    if not (total := int(is_ranked.sum())):
        fix = "Give more text, or lower --min-count or --theta."
        raise DataError("no candidate was found", fix)
    _warn_of_skipped_filters(index, english, idioms is not None)
    table = Candidates(with_signals(index, table.arrays))
    scores, likeness = RANKINGS[asked.rank](table.arrays), None
    if asked.like is not None:
        likeness = _likeness_to(asked.like, index, table, scores)
        scores, is_ranked = likeness.scores, is_ranked & ~likeness.is_example
    if asked.containing is not None:
        is_ranked = is_ranked & _containing(index, table, asked.containing, english)
    order = _in_order(table, scores, is_ranked, asked)
    type_of = partial(_reliable_type, index, table, language)
    if asked.type is not None and language == "de":
        order = order[[type_of(number) is not None for number in order.tolist()]]
    left_out: Counter[str] = Counter()
    filters = Filters(index, idioms or (), english)
    passing = _filtered(index, table, order, filters, asked, left_out)
    most = min(asked.top or len(order), len(order))
    records = []
    for number, category in track(islice(passing, most), "filtering", most):
        record = _candidate_record(index, table, number, scores[number], category, asked.lemmas)
        record["type"] = type_of(number)
        if not english and index.is_cased:
            record |= _in_usual_case(index, table, number, record)
        records.append(record)
    if not records:
        wanted = f"has a form of {asked.containing!r} and " if asked.containing else ""
        wanted += f"is of the type {asked.type} and passed" if asked.type else "passed"
        cause = f"none of the {counted(total, 'candidate')} {wanted} the filters"
        raise DataError(cause, "Give --keep-all, a lower --min-words, or more text.")
    resolved = {
        "lemmas": asked.lemmas or None,
        "like": likeness.digest if likeness else None,
        "english": english,
        "idioms": digest(sorted(idioms), 8) if idioms else None,
    }
    stamp = signature(
        **reading_settings(index, asked),
        **index.manifest["settings"],
        **recorded_in(MineNiceArguments, asked) | resolved,
    )
    for place, record in enumerate(records, 1):
        record.update({"rank": place, "ranking": asked.rank, "index": str(index.folder)})
        record["signature"] = stamp
    words = int(index["mined_words"][0])
    _report_repeats(index, words)
    found = f"{counted(total, 'candidate')} used {asked.min_count_for(words)} times or more"
    _summarise(records, f"{found} in {counted(words, 'word')}", left_out)
    return records


def _containing(index: Index, table: Candidates, word: str, english: bool) -> Mask:
    """Which candidates have a form of the word. What fills a frame's slot does not count."""
    if query := _listed_forms(word):
        lexicon = Lexicon(index, index.language or UNDETERMINED)
        wanted = [Attributes(lexicon).step(query).ids]
    else:
        instead = f"give the forms, as in --containing '{word}*' or '[word={word}|...]'"
        # --no-english turns off English filters, but the word is still in the corpus's language.
        lexicon = Lexicon(index, lemma_language(index, index.language, english or None, instead))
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


def _reliable_type(
    index: Index, table: Candidates, language: str | None, number: int
) -> str | None:
    """A candidate's type, or None where it is too rough for anything but ranking."""
    name: str = TYPES[table.arrays["type"][number]]
    if language != "de" or table.is_frame(number):
        return name if language else None
    phrase = table.phrases.phrase(number)
    shares = dict(zip(phrase, table.capitals(number).tolist(), strict=True))
    sides = table.opening_and_closure(number)
    for form in (form for form in table.forms(number) if len(form) > 1):
        words = [index.vocabulary[word] for word in form]
        if is_reliable_in_german(name, words, [shares.get(word, 0) for word in form], *sides):
            return name
    return None


def _in_usual_case(
    index: Index, table: Candidates, number: int, record: ExpressionRecord
) -> ExpressionRecord:
    """The expression and its forms, with a capital for each word that mostly has one in it."""
    shares = zip(table.phrases.phrase(number), table.capitals(number).tolist(), strict=True)
    capitalised = {index.vocabulary[word] for word, share in shares if share > 0.5}
    for form in table.forms(number) if table.is_frame(number) else ():
        start = index.ngrams.positions(form)[0]
        capitals = index.capitals[start + 1 : start + len(form)]
        capitalised.update(index.vocabulary[word] for word in compress(form[1:], capitals))
    if not capitalised:
        return {}
    cased = ExpressionRecord()
    if not table.is_frame(number):
        cased["expression"] = index.with_capitals(record["expression"], capitalised)
    if "forms" in record:
        cased["forms"] = [index.with_capitals(form, capitalised) for form in record["forms"]]
    return cased


def _in_order(
    table: Candidates, scores: Floats, is_ranked: Mask, asked: MineNiceArguments
) -> Longs:
    """The ranked candidates of the wanted length and type, best first."""
    is_wanted = is_ranked & (np.diff(table.phrases.edges) >= asked.min_words)
    if asked.type is not None:
        is_wanted &= table.arrays["type"] == TYPES.index(asked.type)
    order = np.lexsort((-table.arrays["count"], -scores))
    wanted: Longs = order[is_wanted[order]]
    return wanted


def _filtered(
    index: Index,
    table: Candidates,
    order: Longs,
    filters: Filters,
    asked: MineNiceArguments,
    left_out: Counter[str],
) -> Iterator[tuple[int, str | None]]:
    """Each candidate's number and category. `left_out` counts the filtered ones."""
    for tried, number in enumerate(order.tolist()):
        if tried % _LOOKUPS_PER_RELEASE == 0:
            index.shards.release()
        phrase, capitals = table.phrases.phrase(number), table.capitals(number).tolist()
        # The paper's filters spare no formula.
        is_formula = asked.rank == DEFAULT_RANKING and table.arrays["type"][number] == FORMULA
        category = filters.category(phrase, capitals, is_formula)
        category = category or filters.category_by_uses(phrase, *table.opening_and_closure(number))
        if category and not asked.keep_all:
            left_out[category] += 1
        else:
            yield number, category


def _candidate_record(
    index: Index,
    table: Candidates,
    number: int,
    score: float,
    category: str | None,
    with_forms: bool,
) -> ExpressionRecord:
    """A candidate's record, with its `rank` and `type` still to be set."""
    expression = table.citations.get(number) or index.spell(table.phrases.phrase(number))
    is_frame = table.is_frame(number)
    key = checked_entries([expression])[0].key if is_frame else phrase_forms(expression)
    record = ExpressionRecord(
        id=expression_id(key),
        expression=expression,
        rank=0,
        score=_json_number("score", score),
        type=None,
    )
    values = {name: _json_number(name, table.arrays[name][number]) for name in SIGNALS}
    sentence = index.sentence_numbers(np.array([int(table.arrays["example"][number])]))
    last = ExpressionRecord(category=category, example=index.sentence(int(sentence[0])))
    if with_forms:
        forms = table.forms(number)
        last |= {"forms": list(map(index.spell, forms)), "form_counts": list(forms.values())}
    return extended({**record, **values}, last)


def _likeness_to(
    examples: Expressions, index: Index, table: Candidates, default: Floats
) -> Likeness:
    """An example may name a pooled candidate by its citation form, or by any of its forms."""

    def spelled(phrase: Phrase) -> Forms:
        return tuple([index.vocabulary[word] for word in phrase])

    words = list(map(spelled, table.phrases.unpacked()))
    forms = {}
    for number, citation in table.citations.items():
        if table.is_frame(number):
            cut = [(w,) if w == SLOT else index.forms(w) for w in citation.split(" ")]
            words[number] = sum(cut, ())
        else:
            words[number] = index.forms(citation)
            forms[number] = list(map(spelled, table.forms(number)))
    signals = {name: table.arrays[name] for name in (*SIGNALS, "type")}
    return like_scores(signals, words, default, examples, tokenise=index.forms, forms=forms)


def _json_number(name: str, value: float) -> float | None:
    if name.endswith("count"):
        return int(value)
    return None if math.isnan(value) else round(float(value), 6)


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
    total = index.word_count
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
