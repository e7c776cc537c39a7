"""`substitute`: the NICE paper's two tests by leave-one-out substitution (section 5).

`naturalness` is its equations 1 to 3, and `semantic_shift` its equation 4. The comparison groups
are drawn from the corpus: the paper's three, and one matched in length and count.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from itertools import cycle, islice
from statistics import fmean
from typing import NamedTuple, get_args

import numpy as np

from clonetk.core import DataError, UsageError, counted, log, signature
from clonetk.core.settings import called_with
from clonetk.corpus.arrays import FIRST_WORD, Ids, Phrase, Phrases
from clonetk.corpus.index import Index
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.workers import Workers
from clonetk.models.embedding import DEFAULT_MODEL, Embed, load_embedder
from clonetk.nice.expressions import Entry, checked_entries, expression_id, first_few
from clonetk.nice.indexes import (
    corpus_language,
    index_folder,
    index_named_by,
    list_files,
    reading_settings,
    without_stale_measures,
)
from clonetk.nice.matching.matcher import Matcher
from clonetk.nice.matching.sequences import Matches
from clonetk.nice.mining.neighbours import nearest_words, substitution_counts
from clonetk.nice.mining.pipeline import mined_index
from clonetk.nice.mining.vectors import Vectors
from clonetk.nice.settings import MiningSettings, SubstituteArguments, VectorKind
from clonetk.nice.word_kinds import WordKinds
from clonetk.records import extended
from clonetk.records.schemas.expressions import COMPARISON_GROUPS, MeasureRecord
from clonetk.records.upgrade import upgraded
from clonetk.text.patterns.notation import is_plain
from clonetk.text.tags import tag
from clonetk.text.tokens import normalise, written_words

MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# As its model card lists them, with "no" for Norwegian beside "nb".
_ITS_LANGUAGES = """ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt
    lv mk mn mr ms my nb nl no pl pt ro ru sk sl sq sr sv th tr uk ur vi zh"""
_USUAL_LENGTHS = (5, 30)
_MOST_CHARACTERS = 400
_NO_SHIFT = MeasureRecord(
    semantic_distance=None, semantic_similarity=None, semantic_excess=None, semantic_sentences=None
)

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


class Substitution(NamedTuple):
    """An expression with one word changed, and how often the corpus has it."""

    phrase: Phrase
    uses: int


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
    given = _as_phrases(given, stored)
    if not stored.counts([stored.encode(item.forms) for item in given]).any():
        cause = (
            f"none of the expressions occurs in the corpus: {first_few([e.record for e in given])}"
        )
        raise DataError(cause, "Check the list and the corpus.")
    model = embed = None
    if asked.semantic:
        model = asked.model or _default_model(stored, asked.language, english)
        embed = load_embedder(model, asked.device)
    items = given + _comparisons(given, stored, asked.baselines, asked.seed, english)
    phrases = [stored.encode(item.forms) for item in items]
    counts = stored.counts(phrases).tolist()
    kinds = WordKinds(stored, english) if asked.same_kind else None
    changed = substitutions(stored, phrases, asked.neighbours, kinds)
    shifts = [_NO_SHIFT] * len(items)
    if embed:
        families = [
            (phrase, [other.phrase for other in others if other.uses and count])
            for phrase, count, others in zip(phrases, counts, changed, strict=True)
        ]
        shifts = _measure_shifts(stored, families, embed, asked.sentences, asked.seed)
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
        is_whole = substituted == _word_count(phrase)
        record |= naturalness(count, uses if is_whole else [], _word_count(phrase)) | shift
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


def _word_count(phrase: Phrase) -> int:
    return sum(token >= FIRST_WORD for token in phrase)


def substitutions(
    index: Index, phrases: Sequence[Phrase], k: int, kinds: WordKinds | None = None
) -> list[list[Substitution]]:
    """S_E for each phrase: each word replaced in turn by each of its `k` nearest neighbours.

    The commonest come first, and among equals the nearest. With `kinds`, which the paper does
    not use, the neighbours are the nearest words of the same kind.
    """
    packed = Phrases.of(phrases)
    if kinds:
        nearest = kinds.nearest(packed, k)
    else:
        nearest = nearest_words(index, packed.words, index.word_counts, k)
    counts = substitution_counts(index.ngrams, packed, nearest).tolist()
    neighbours = nearest.tolist()
    found = []
    for phrase, start in zip(phrases, packed.edges.tolist(), strict=False):
        own = [
            Substitution((*phrase[:at], word, *phrase[at + 1 :]), counts[start + at][rank])
            for rank in range(k)
            for at in range(len(phrase))
            if (word := neighbours[start + at][rank]) >= 0
        ]
        found.append(sorted(own, key=lambda substitution: -substitution.uses))
    return found


def naturalness(count: int, counts: Sequence[int], words: int) -> MeasureRecord:
    """Sub_N per word, CR and MR from an expression's count and those of its substitutions.

    >>> naturalness(10, [6, 2, 0, 0], words=2)
    {'naturalness': 2.0, 'count_ratio': 0.8, 'match_ratio': 0.5}
    """
    if not count or not counts:
        return MeasureRecord(naturalness=None, count_ratio=None, match_ratio=None)
    cr = sum(counts) / count
    mr = sum(min(1, uses) for uses in counts) / len(counts)
    return MeasureRecord(naturalness=count * cr * mr / words, count_ratio=cr, match_ratio=mr)


def _as_phrases(entries: Sequence[Entry], index: Index) -> list[Entry]:
    """The entries, with `forms` as the index cuts them.

    Substitution needs definite words, so a pattern is measured by its commonest form in the
    corpus, which its record names as `measured_form`.
    """
    matcher = Matcher(index)
    phrases = [
        entry._replace(forms=index.forms(entry.record["expression"]))
        if is_plain(entry.parts)
        else _commonest_form(entry, index, matcher)
        for entry in entries
    ]
    if patterns := [entry.record for entry in entries if not is_plain(entry.parts)]:
        log.info(
            'Measured %s by the commonest form; see "measured_form": %s',
            counted(len(patterns), "pattern"),
            first_few(patterns),
        )
    return phrases


def commonest_phrase(index: Index, matches: Matches) -> Phrase:
    """The tokens that the matches most often are. There must be a match."""
    return matches.phrases(index).most_common(1)[0][0]


def _commonest_form(entry: Entry, index: Index, matcher: Matcher) -> Entry:
    found = matcher.matches(entry)
    if not found:
        # The pattern's own text is no token of any index, so it is counted 0 times.
        record = extended(entry.record, MeasureRecord(measured_form=None))
        return entry._replace(record=record, forms=(f"({entry.record['expression']})",))
    phrase = commonest_phrase(index, found)
    record = extended(entry.record, MeasureRecord(measured_form=index.spell(phrase)))
    return entry._replace(record=record, forms=tuple(index.vocabulary[word] for word in phrase))


def _default_model(index: Index, named: str | None, english: bool) -> str:
    """The embedding model for a corpus. `named` is its language, if the user gave that."""
    if english:
        return DEFAULT_MODEL
    language = corpus_language(index, named)
    if language and language not in _ITS_LANGUAGES.split():
        cause = f"no default embedding model knows the corpus's language, {language}"
        raise UsageError(cause, "Name one that does with --model, or give --no-semantic.")
    return MULTILINGUAL_MODEL


def semantic_shift(own: Vectors, others: Sequence[Vectors]) -> MeasureRecord:
    """The shift from an expression's sentences to each substitution's, given as unit vectors.

    The distance compares the means of equally many sentences on both sides. Means of few sentences
    lie further apart by chance alone, so beside it stands the excess, which does not depend on
    their number: the mean cosine between two of the expression's own sentences, less the mean
    cosine between one of its own and one of the substitution's.
    """
    others = [other for other in others if len(other)]
    if not len(own) or not others:
        return _NO_SHIFT
    sizes = [min(len(own), len(other)) for other in others]
    similarity = fmean(
        _cosine(own[:size].mean(axis=0), other[:size].mean(axis=0))
        for size, other in zip(sizes, others, strict=True)
    )
    excess = None
    if len(own) > 1:
        within = (own @ own.T)[np.triu_indices(len(own), 1)].mean()
        excess = float(within) - fmean(float((own @ other.T).mean()) for other in others)
    return MeasureRecord(
        semantic_distance=1 - similarity,
        semantic_similarity=similarity,
        semantic_excess=excess,
        semantic_sentences=fmean(sizes),
    )


def _cosine(one: Vectors, other: Vectors) -> float:
    return min(1.0, float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other))))


def _measure_shifts(
    index: Index,
    families: Sequence[tuple[Phrase, Sequence[Phrase]]],
    embed: Embed,
    sentences: int,
    seed: int,
) -> list[MeasureRecord]:
    """The shift of each phrase to its attested substitutions. Each sentence is embedded once."""
    rows: dict[str, int] = {}
    sample = cache(partial(sample_sentences, index, most=sentences, seed=seed))

    def rows_of(texts: list[str]) -> list[int]:
        return [rows.setdefault(text, len(rows)) for text in texts]

    plan = []
    for phrase, attested in families:
        own = sample(phrase) if attested else []
        plan.append((rows_of(own), [rows_of(sample(other)[: len(own)]) for other in attested]))
    if not rows:
        return [_NO_SHIFT] * len(plan)
    vectors = embed(list(rows))
    return [semantic_shift(vectors[own], [vectors[o] for o in others]) for own, others in plan]


def sample_sentences(index: Index, phrase: Phrase, most: int, seed: int) -> list[str]:
    """Distinct sentences that hold a phrase, at random, but those of a usual length first."""
    positions = np.random.default_rng([seed, *phrase]).permutation(index.ngrams.positions(phrase))
    positions = positions[: 50 * most]
    numbers = index.sentence_numbers(positions)
    lengths = index.sentence_lengths(numbers)
    unusual = (lengths < _USUAL_LENGTHS[0]) | (lengths > _USUAL_LENGTHS[1])
    texts: dict[int, str] = {}
    for at in np.argsort(unusual, kind="stable").tolist():
        if len(texts) == most:
            break
        if numbers[at] not in texts and (
            found := index.occurrence(int(positions[at]), len(phrase))
        ):
            text = _around(found.sentence, *found.span)
            if text not in texts.values():
                texts[numbers[at]] = text
    return list(texts.values())


def _around(sentence: str, start: int, end: int) -> str:
    """Models cut off a long sentence's end, where the phrase may be, so cut around it instead."""
    if len(sentence) <= _MOST_CHARACTERS:
        return sentence
    low = sentence.rfind(" ", 0, max(0, start - _MOST_CHARACTERS // 3)) + 1
    high = sentence.find(" ", end + _MOST_CHARACTERS // 3)
    return sentence[low:high] if high > 0 else sentence[low:]


def _comparisons(
    given: Sequence[Entry], index: Index, size: int, seed: int, english: bool
) -> list[Entry]:
    """`size` distinct phrases for each group, none of them one of those given."""
    if not size:
        return []
    if any(item.record.get("group") in COMPARISON_GROUPS for item in given):
        raise UsageError("the input has comparison groups already", "Drop --baselines.")
    by_phrase = {index.encode(item.forms): item for item in given}
    attested = [p for p, n in zip(by_phrase, index.counts(list(by_phrase)), strict=True) if n]
    groups = _tagged_phrases(index, attested, size, seed) if english else {}
    groups["random"] = _random_trigrams(index, attested, size, seed)
    groups["matched"] = _matched_phrases(index, attested, size, seed)
    if not english:
        log.warning(
            "The corpus is not taken for English, so the groups an and vn, which need an English "
            "tagger, are off. --english turns them on."
        )
    items = []
    for group, drawn in groups.items():
        if len(drawn) < size:
            log.warning("The corpus gave only %d of %d for the group %s.", len(drawn), size, group)
        for phrase, partner in drawn.items():
            forms = tuple(index.vocabulary[word] for word in phrase)
            name = f"{group}-{expression_id(forms)}"
            record = MeasureRecord(id=name, expression=" ".join(forms), group=group)
            if partner:
                record["matched_to"] = by_phrase[partner].record["expression"]
                record["matched_count"] = int(index.counts([partner])[0])
            items.append(Entry(record, forms, ""))
    return items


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
    for length in sorted({_word_count(partner) for partner in partners}):
        rows = rng.permutation(np.unique(_random_ngrams(index, length, _POSITIONS, rng), axis=0))
        edges = np.arange(len(rows) + 1) * length
        log_counts = np.log(index.ngrams.counts(Phrases(rows.ravel(), edges)))
        for partner in (partner for partner in partners if _word_count(partner) == length):
            miss = np.abs(log_counts - np.log(index.counts([partner])[0]))
            order = np.argsort(np.maximum(miss, _CLOSE), kind="stable")
            nearest = (tuple(rows[at].tolist()) for at in order)
            if phrase := next((phrase for phrase in nearest if phrase not in taken), None):
                taken.add(phrase)
                drawn[phrase] = partner
    return drawn
