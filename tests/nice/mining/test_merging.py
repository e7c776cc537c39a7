import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clonetk.corpus.arrays import Phrases
from clonetk.nice.mining.mdl import prune, spelling_bits
from clonetk.nice.mining.merging import PASSES, find_triples, merge, plain_merge
from clonetk.nice.mining.pairs import PhraseTable
from clonetk.nice.mining.text import ShardedText


def units_of(merged):
    return np.concatenate([shard.tokens() for shard in merged.shards])


def scanned(tokens, phrase):
    return [at for at in range(len(tokens)) if tuple(tokens[at : at + len(phrase)]) == phrase]


@given(
    st.lists(st.integers(0, 5), min_size=1, max_size=80),
    st.tuples(st.integers(2, 6), st.lists(st.integers(1, 5), max_size=4)),
    st.integers(1, 4),
    st.lists(st.integers(0, 80), unique=True),
)
def test_counts_and_positions_equal_a_scan(text_of, tokens, parts, shards, cuts):
    tokens, phrase = [*tokens, 0], (parts[0], *parts[1])
    ngrams, expected = text_of(tokens, 7, shards).index.ngrams, scanned(tokens, phrase)
    assert ngrams.positions(phrase).tolist() == expected
    assert ngrams.counts(Phrases.of([phrase, (*phrase, -1)])).tolist() == [len(expected), 0]
    assert ngrams.token_counts().tolist() == [tokens.count(token) for token in range(7)]
    spans = np.array(sorted(cuts[len(cuts) % 2 :]), dtype=np.int64).reshape(-1, 2)
    outside = [at for at in expected if not any(low <= at < high for low, high in spans)]
    assert ngrams.without(spans).positions(phrase).tolist() == outside
    assert ngrams.without(spans).counts(Phrases.of([phrase])).tolist() == [len(outside)]


@given(
    st.lists(st.integers(0, 4), max_size=80),
    st.sets(st.lists(st.integers(2, 4), min_size=2, max_size=5).map(tuple), min_size=1),
)
def test_a_table_of_phrases_finds_what_a_scan_finds(tokens, phrases):
    tokens, phrases = np.array([*tokens, 0], dtype=np.int32), sorted(phrases)
    table, expected = PhraseTable(Phrases.of(phrases)), [scanned(tokens, p) for p in phrases]
    numbers, starts = table.uses(tokens)
    assert [starts[numbers == number].tolist() for number in range(len(phrases))] == expected
    assert table.counts(tokens).tolist() == list(map(len, expected))


def test_theta_is_a_ratio(text_of):
    # 2 and 3 each occur 5 times in 100 words, always together: 0.05 / (0.05 * 0.05) = 20.
    # No shard has them 5 times.
    text = text_of(([2, 3, 0] + [4, 0] * 18) * 5, 5, shards=5)
    lexicon = merge(text, theta=19.9, min_count=5, max_words=8).lexicon
    assert lexicon.words == [(2, 3)]
    assert lexicon.pmi == [pytest.approx(math.log2(20))]
    assert merge(text, theta=20.1, min_count=5, max_words=8).lexicon.words == []
    assert merge(text, theta=10, min_count=6, max_words=8).lexicon.words == []


def test_of_two_overlapping_pairs_the_stronger_is_merged(text_of):
    text = text_of([2, 3, 4, 1] * 5 + [2, 1] * 5 + [5, 0] * 400, 6)
    merged = merge(text, theta=10, min_count=5, max_words=2)
    assert [merged.lexicon.spelling(unit) for unit in units_of(merged)[:2]] == [(2,), (3, 4)]


def planted(seed):
    """Zipfian noise with punctuation, in which some sequences recur."""
    rng = np.random.default_rng(seed)
    phrases = [rng.integers(2, 200, size).tolist() for size in (2, 2, 3, 4, 7)]
    tokens = []
    for _ in range(1500):
        tokens += (rng.zipf(1.3, 4) % 200).tolist()
        tokens += phrases[rng.integers(5)] if rng.random() < 0.1 else []
    return np.array([*tokens, 0]), phrases


@pytest.mark.parametrize("seed", range(4))
def test_merging_finds_long_units_loses_no_word_and_never_crosses_punctuation(text_of, seed):
    tokens, phrases = planted(seed)
    merged = merge(text_of(tokens, 200), theta=10, min_count=3, max_words=7)
    units, lexicon = units_of(merged), merged.lexicon
    assert [word for unit in units for word in lexicon.spelling(unit)] == tokens.tolist()
    assert tuple(phrases[-1]) in lexicon.words
    assert min(map(min, lexicon.words)) >= 2
    assert max(map(len, lexicon.words)) == 7
    assert len(set(lexicon.words)) == len(lexicon.words)
    sharded = merge(text_of(tokens, 200, 3), theta=10, min_count=3, max_words=7)
    assert units_of(sharded).tolist() == units.tolist()


@pytest.mark.parametrize("seed", range(40))
def test_the_compiled_merge_equals_the_plain_one(text_of, seed):
    """Few word types, so that pairs overlap, tie and repeat a word."""
    rng = np.random.default_rng(seed)
    types = int(rng.integers(10, 20))
    pieces = [rng.integers(2, types, rng.integers(1, 5)).tolist() for _ in range(8)]
    clauses = [
        [word for at in rng.integers(8, size=rng.integers(5)) for word in pieces[at]]
        for _ in range(60)
    ]
    settings = {
        "theta": float(rng.choice([1, 1.5, 2])),
        "min_count": int(rng.integers(2, 5)),
        "max_words": int(rng.integers(2, 9)),
    }
    tokens = [token for clause in clauses for token in (*clause, 0)]
    merged = merge(text_of(tokens, types, 1 + seed % 3), **settings)
    units, lexicon = units_of(merged), merged.lexicon
    plain = plain_merge([list(map(str, clause)) for clause in clauses], **settings, passes=PASSES)
    assert lexicon.words
    assert [tuple(map(str, lexicon.spelling(unit))) for unit in units] == [
        unit for clause in plain for unit in (*clause, ("0",))
    ]


def description_length(counts, spelling):
    total = sum(counts.values())
    return sum(-n * math.log2(n / total) + spelling[unit] for unit, n in counts.items() if n)


@pytest.mark.parametrize("seed", range(4))
def test_each_gain_is_what_removing_the_unit_would_cost(text_of, seed):
    tokens, _ = planted(seed)
    text = text_of(tokens, 200, 2)
    segmented, word_counts = merge(text, theta=3, min_count=2, max_words=8), text.word_counts
    merged, lexicon = units_of(segmented), segmented.lexicon
    pruned = prune(segmented.counts, lexicon, word_counts, 2)
    units, gains = pruned.applied(merged), pruned.gains
    assert pruned.counts[2:].tolist() == np.bincount(units, minlength=len(lexicon))[2:].tolist()
    assert [word for unit in units for word in lexicon.spelling(unit)] == tokens.tolist()
    spelling = spelling_bits(lexicon, word_counts)
    counts = Counter(unit for unit in units.tolist() if unit >= 2)
    length = description_length(counts, spelling)
    assert length < description_length(Counter(u for u in merged.tolist() if u >= 2), spelling)

    def pieces(unit):
        parts = lexicon.parts[unit - 200]
        return [
            p for part in parts for p in ([part] if part < 200 or counts[part] else pieces(part))
        ]

    survivors = [unit for unit in counts if unit >= 200]
    assert survivors
    for unit in survivors:
        without = counts + Counter(pieces(unit) * counts[unit])
        del without[unit]
        assert gains[unit] >= 0
        assert gains[unit] == pytest.approx(description_length(without, spelling) - length)


def test_a_triple_is_found_though_neither_of_its_pairs_passes(indexed, workers):
    index = indexed("now and then. " * 5 + "now. then. " * 5 + "and. " * 70 + "so. " * 205)
    # "now and" is 5 * 300 / (10 * 75) = 2, and "now and" with "then" is 5 * 300 / (5 * 10) = 30.
    text = ShardedText(index, workers)
    pairs = text.shards[0].bigrams()
    pairs = pairs.rows(pairs.rights >= 2).at_least(5)
    triples, pmi = find_triples(text, pairs, 10, 5)
    assert [index.spell(words) for words in triples] == ["now and then"]
    assert pmi.tolist() == [pytest.approx(math.log2(30))]
    assert not len(find_triples(text, pairs, 31, 5)[0])
