"""`substitute`: the NICE paper's two substitution tests, for expressions and comparison groups.

The groups are drawn from the corpus: the paper's three, and one matched in length and count.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice
from typing import get_args

import numpy as np

from clonetk.core import DataError, UsageError, counted, log, signature
from clonetk.core.settings import called_with
from clonetk.corpus.arrays import FIRST_WORD, Ids, Phrase, Phrases
from clonetk.corpus.index import Index
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.workers import Workers
from clonetk.models.embedding import load_embedder
from clonetk.nice.expressions import Entry, checked_entries, expression_id, first_few
from clonetk.nice.indexes import (
    index_folder,
    index_named_by,
    list_files,
    reading_settings,
    without_stale_measures,
)
from clonetk.nice.mining.pipeline import mined_index
from clonetk.nice.mining.settings import MiningSettings, VectorKind
from clonetk.nice.settings import SubstituteArguments
from clonetk.nice.substitution.naturalness import (
    NO_SHIFT,
    as_phrases,
    default_model,
    measure_shifts,
    naturalness,
    substitutions,
    word_count,
)
from clonetk.nice.substitution.word_kinds import WordKinds
from clonetk.records import extended
from clonetk.records.schemas.expressions import COMPARISON_GROUPS, MeasureRecord
from clonetk.records.upgrade import upgraded
from clonetk.text.tags import tag
from clonetk.text.tokens import normalise, written_words

# In BNC tags. Runs of nouns are set aside first, so that "old dining room" gives no "old dining".
_GRAMMAR = """
    compound: {<NN.><NN.>+}
    an: {<AJ0><NN.>}
    vn: {<VV.><AT0|DT0|DPS><NN.>}
"""
_SENTENCES_PER_DRAW = 50
_LONGEST_TAGGED = 100
_POSITIONS = 200_000
_CLOSE = np.log(1.1)

Group = dict[Phrase, Phrase | None]
"""Each phrase of a comparison group, and in the matched group the expression that it matches."""


@called_with(SubstituteArguments)
def substitute(asked: SubstituteArguments) -> list[MeasureRecord]:
    """Each expression with its measures, followed by `baselines` of each comparison group.

    They are looked up in `corpus`, which is mined if it has not been, or else in the folder
    `index`, or else in the index that the records name. `same_kind` replaces a word only by words
    of its kind, which the paper does not do. With no `model`, the corpus's language chooses one.
    """
    given = checked_entries(asked.expressions, asked.bad)
    stored = _index_with_vectors(given, asked)
    english = asked.english
    if english is None:
        english = asked.language == "en" if asked.language else stored.is_english
    given = as_phrases(given, stored)
    if not stored.counts([stored.encode(item.forms) for item in given]).any():
        cause = (
            f"none of the expressions occurs in the corpus: {first_few([e.record for e in given])}"
        )
        raise DataError(cause, "Check the list and the corpus.")
    model = embed = None
    if asked.semantic:
        model = asked.model or default_model(stored, asked.language, english)
        embed = load_embedder(model, asked.device)
    items = given + _comparisons(given, stored, asked.baselines, asked.seed, english)
    phrases = [stored.encode(item.forms) for item in items]
    counts = stored.counts(phrases).tolist()
    kinds = WordKinds(stored, english) if asked.same_kind else None
    changed = substitutions(stored, phrases, asked.neighbours, kinds)
    shifts = [NO_SHIFT] * len(items)
    if embed:
        families = [
            (phrase, [other.phrase for other in others if other.uses and count])
            for phrase, count, others in zip(phrases, counts, changed, strict=True)
        ]
        shifts = measure_shifts(stored, families, embed, asked.sentences, asked.seed)
    stamp = signature(
        **reading_settings(stored, asked),
        **stored.manifest["settings"],
        neighbours=asked.neighbours,
        same_kind=asked.same_kind or None,
        sentences=asked.sentences if asked.semantic else None,
        model=model,
        baselines=asked.baselines,
        english=english if asked.baselines or asked.same_kind else None,
        sample_seed=asked.seed,
    )
    records = []
    for item, phrase, count, others, shift in zip(
        items, phrases, counts, changed, shifts, strict=True
    ):
        others = others if count else []
        uses = [other.uses for other in others]
        group = item.record.get("group") or "nice"
        kept = without_stale_measures(item.record, stored)
        record = extended(kept, MeasureRecord(group=group, count=count))
        if "signature" in record:
            record.setdefault("mining_signature", record["signature"])
        substituted = sum(
            any(other.phrase[at] != word for other in others) for at, word in enumerate(phrase)
        )
        # Without one word's substitutions, the sum of their counts would be too low.
        is_whole = substituted == word_count(phrase)
        record |= naturalness(count, uses if is_whole else [], word_count(phrase)) | shift
        record["substitutions"] = [stored.spell(other.phrase) for other in others]
        record["substitution_counts"] = uses
        record["substituted_words"] = substituted
        records.append(record | MeasureRecord(index=str(stored.folder), signature=stamp))
    _summarise(records, asked.semantic, asked.same_kind)
    return records


def _index_with_vectors(given: Sequence[Entry], asked: SubstituteArguments) -> Index:
    if asked.corpus:
        options, lists = asked.only(CorpusOptions), list_files(given)
        with open_corpus(asked.corpus, options, asked.bad, lists) as corpus:
            stored = mined_index(
                corpus,
                MiningSettings(),
                Workers(asked.workers),
                folder=asked.index,
                preferred=asked.index or index_folder(given),
                bad=asked.bad,
            )
    elif asked.where:
        cause = "--where needs vectors made from that part of the corpus"
        raise UsageError(cause, "Name the corpus: --corpus PATH.")
    else:
        stored = index_named_by(given, asked, asked.index, "--corpus PATH")
    if not stored.is_mined:
        raise DataError("the index has no word vectors", "Give --corpus PATH.", str(stored.folder))
    vectors = stored.manifest["settings"]["vectors"]
    named = (upgraded(entry.record).get("vectors") for entry in given)
    if mined_with := [kind for kind in named if kind in get_args(VectorKind) and kind != vectors]:
        log.warning(
            "The expressions were mined with --vectors %s, but the index's are %s, so words have "
            "other neighbours here.",
            mined_with.pop(),
            vectors,
        )
    return stored


def _comparisons(
    given: Sequence[Entry], index: Index, size: int, seed: int, english: bool
) -> list[Entry]:
    if not size:
        return []
    if any(item.record.get("group") in COMPARISON_GROUPS for item in given):
        raise UsageError("the input has comparison groups already", "Drop --baselines.")
    by_phrase = {index.encode(item.forms): item for item in given}
    attested = [p for p, n in zip(by_phrase, index.counts(list(by_phrase)), strict=True) if n]
    items = []
    for group, drawn in _draw_baselines(index, attested, size, seed, english).items():
        for phrase, partner in drawn.items():
            forms = tuple(index.vocabulary[word] for word in phrase)
            name = f"{group}-{expression_id(forms)}"
            record = MeasureRecord(id=name, expression=" ".join(forms), group=group)
            if partner:
                record["matched_to"] = by_phrase[partner].record["expression"]
                record["matched_count"] = int(index.counts([partner])[0])
            items.append(Entry(record, forms, ""))
    return items


def _summarise(records: Sequence[MeasureRecord], semantic: bool, same_kind: bool) -> None:
    if absent := [record for record in records if not record["count"]]:
        what = counted(len(absent), "expression")
        log.warning("The corpus lacks %s, whose measures are null: %s", what, first_few(absent))
    if partly := [r for r in records if r["count"] and r["naturalness"] is None]:
        log.warning(
            "Naturalness is null for %s in which a word has no %s: %s",
            counted(len(partly), "expression"),
            "neighbour of its kind" if same_kind else "vector",
            first_few(partly),
        )
    sizes = Counter(str(record["group"]) for record in records)
    log.info("Measured %s.", ", ".join(f"{size:,} {group}" for group, size in sizes.items()))
    unshifted = Counter(
        str(r["group"]) for r in records if r["count"] and r["semantic_distance"] is None
    )
    if not semantic:
        log.info("Semantic shift is null, as --no-semantic asks.")
    elif unshifted:
        shares = ", ".join(f"{unshifted[name]} of {size} {name}" for name, size in sizes.items())
        log.info("Semantic shift is null where no substitution is attested: %s.", shares)


def _draw_baselines(
    index: Index, targets: Sequence[Phrase], size: int, seed: int, english: bool
) -> dict[str, Group]:
    """`size` distinct phrases for each group, none of them a target. Targets must be attested."""
    groups = {"random": _random_trigrams(index, targets, size, seed)}
    groups["matched"] = _matched_phrases(index, targets, size, seed)
    if english:
        groups = _tagged_phrases(index, targets, size, seed) | groups
    else:
        log.warning(
            "The corpus is not taken for English, so the groups an and vn, which need an English "
            "tagger, are off. --english turns them on."
        )
    for group, drawn in groups.items():
        if len(drawn) < size:
            log.warning("The corpus gave only %d of %d for the group %s.", len(drawn), size, group)
    return groups


def _tagged_phrases(
    index: Index, targets: Sequence[Phrase], size: int, seed: int
) -> dict[str, Group]:
    """Tag sentences in random order, and take the phrases that fit, until both groups are full."""
    from nltk.chunk import RegexpParser

    parser = RegexpParser(_GRAMMAR)
    found: dict[str, Group] = {"an": {}, "vn": {}}
    taken, total = set(targets), index.sentence_count
    rng = np.random.default_rng([seed, 0])
    for number in rng.choice(total, min(total, _SENTENCES_PER_DRAW * size), replace=False):
        if all(len(phrases) >= size for phrases in found.values()):
            break
        words = [word or "," for word in written_words(index.sentence(int(number)))]
        words = [*words[:_LONGEST_TAGGED], "."]
        for chunk in parser.parse(list(zip(words, tag(words), strict=True))).subtrees():
            if chunk.label() in found:
                phrase = index.encode(normalise(word) for word, _ in chunk.leaves())
                if phrase not in taken and min(phrase) >= FIRST_WORD:
                    found[chunk.label()][phrase] = None
    return {group: dict.fromkeys(islice(found[group], size)) for group in found}


def _random_ngrams(index: Index, length: int, draws: int, rng: np.random.Generator) -> Ids:
    """Runs of words from random places, a row each, so that common ones come up more often."""
    tokens = index.tokens
    places = max(0, len(tokens) - length)
    starts = rng.choice(places, min(draws, places), replace=False)
    rows: Ids = tokens[starts[:, None] + np.arange(length)]
    return rows[(rows >= FIRST_WORD).all(axis=1)]


def _random_trigrams(index: Index, targets: Sequence[Phrase], size: int, seed: int) -> Group:
    rows = _random_ngrams(index, 3, 20 * size + 1000, np.random.default_rng([seed, 1]))
    taken = set(targets)
    distinct = dict.fromkeys(map(tuple, rows.tolist()))
    return dict.fromkeys(islice((phrase for phrase in distinct if phrase not in taken), size))


def _matched_phrases(index: Index, targets: Sequence[Phrase], size: int, seed: int) -> Group:
    """For targets in random order, a phrase as long, within 10% of its count if there is one."""
    rng = np.random.default_rng([seed, 2])
    partners = list(islice(cycle(targets[at] for at in rng.permutation(len(targets))), size))
    taken = set(targets)
    drawn: Group = {}
    for length in sorted({word_count(partner) for partner in partners}):
        rows = rng.permutation(np.unique(_random_ngrams(index, length, _POSITIONS, rng), axis=0))
        edges = np.arange(len(rows) + 1) * length
        log_counts = np.log(index.ngrams.counts(Phrases(rows.ravel(), edges)))
        for partner in (partner for partner in partners if word_count(partner) == length):
            miss = np.abs(log_counts - np.log(index.counts([partner])[0]))
            order = np.argsort(np.maximum(miss, _CLOSE), kind="stable")
            nearest = (tuple(rows[at].tolist()) for at in order)
            if phrase := next((phrase for phrase in nearest if phrase not in taken), None):
                taken.add(phrase)
                drawn[phrase] = partner
    return drawn
