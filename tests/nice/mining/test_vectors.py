from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from clonetk.corpus.arrays import PAUSE, SENTENCE_END, Phrases
from clonetk.nice.mining import vectors
from clonetk.nice.mining.vectors import COLUMNS, CONTEXTS, Axes

TYPES = 1300


def axes_of(units, types, merged, min_count):
    counts = np.bincount(units, minlength=types + len(merged))
    counts[[SENTENCE_END, PAUSE]] = 0
    return vectors.choose_axes(counts, Phrases.of(merged), min_count)


def cells(table):
    """The counts by row, position and context."""
    found = table.tocoo()
    places = zip(found.row.tolist(), found.col.tolist(), found.data.tolist(), strict=True)
    return {(row, *divmod(column, CONTEXTS)): count for row, column, count in places}


@pytest.fixture(scope="module")
def corpus():
    """Random units, with more common words than there are contexts."""
    rng = np.random.default_rng(0)
    merged = [rng.integers(2, TYPES, rng.integers(2, 5)).tolist() for _ in range(100)]
    units = rng.integers(2, TYPES + len(merged), 12_000).astype(np.int32)
    units[rng.random(len(units)) < 0.1] = PAUSE
    units[rng.random(len(units)) < 0.15] = SENTENCE_END
    return units, merged, axes_of(units, TYPES, merged, min_count=4)


def test_the_counts_are_those_worked_out_by_hand():
    of, course, yes, rare, of_course = range(2, 7)
    text = [yes, PAUSE, of_course, SENTENCE_END, of_course, yes, rare, yes, SENTENCE_END]
    units = np.array(text, dtype=np.int32)
    axes = axes_of(units, 6, [(of, course)], min_count=2)
    assert axes.rows.tolist() == [-1, -1, -1, -1, 0, -1, 1]
    # The contexts by frequency, with ties by id.
    end, pause, yes, of, course = range(5)
    assert cells(vectors.count_contexts(units, axes)) == {
        (0, 1, end): 1,
        (0, 2, pause): 1,
        (0, 3, of): 1,
        (0, 0, of): 1,
        (0, 1, course): 1,
        (0, 3, yes): 1,
        (0, 0, yes): 1,
        (0, 2, end): 1,
        (1, 0, yes): 1,
        (1, 1, pause): 1,
        (1, 2, end): 1,
        (1, 1, end): 1,
        (1, 2, yes): 1,
    }


def test_the_counts_are_those_of_a_plain_loop_over_words(corpus):
    units, merged, axes = corpus
    words, spans = [SENTENCE_END], []
    for unit in units.tolist():
        start = len(words)
        words += [unit] if unit < TYPES else merged[unit - TYPES]
        spans.append((axes.rows[unit], start, len(words)))
    words.append(SENTENCE_END)
    uses = Counter(word for word in words if word > PAUSE)
    common = sorted((word for word in uses if uses[word] >= 4), key=lambda w: (-uses[w], w))
    assert len(common) > CONTEXTS
    contexts = {word: at for at, word in enumerate([SENTENCE_END, PAUSE, *common][:CONTEXTS])}
    expected = Counter()
    for row, start, end in spans:
        for side in ([(1, start - 1), (0, start - 2)], [(2, end), (3, end + 1)]):
            for position, at in side:
                if row >= 0 and words[at] in contexts:
                    expected[row, position, contexts[words[at]]] += 1
                if words[at] == SENTENCE_END:
                    break
    assert cells(vectors.count_contexts(units, axes)) == expected


def test_any_cut_and_any_threads_give_the_same_bytes(corpus):
    units, _, axes = corpus
    with threadpool_limits(1):
        whole = vectors.reduce_table(vectors.count_contexts(units, axes), axes, workers=1)
    ends = np.flatnonzero(units == SENTENCE_END)
    cuts = [0, 0, ends[0] + 1, ends[40], ends[41] + 1, ends[700] + 1, len(units)]
    tables = [vectors.count_contexts(units[low:high], axes) for low, high in pairwise(cuts)]
    table = sum([sum(tables[:2:-1]), *tables[:3]])
    with threadpool_limits(2):
        in_shards = vectors.reduce_table(table, axes, workers=3)
    assert whole.inputs.any()
    assert in_shards.inputs.tobytes() == whole.inputs.tobytes()


def test_counts_of_a_unit_with_billions_of_uses_do_not_wrap():
    units = np.array([2], dtype=np.int32)
    axes = vectors.choose_axes(np.array([0, 0, 2**33]), Phrases.of([]), min_count=2)
    table = vectors.count_contexts(units, axes)
    for _ in range(33):
        table = table + table
    assert cells(table) == {(0, 1, SENTENCE_END): 2**33, (0, 2, SENTENCE_END): 2**33}


def test_positive_pmi_is_that_worked_out_by_hand():
    counts = csr_array(np.array([[3, 1, 0], [1, 1, 2]], dtype=np.uint32))
    weights = vectors.positive_pmi(counts, np.array([4, 2, 2]) / 8).toarray()
    assert weights == pytest.approx(np.array([[np.log(1.5), 0, 0], [0, 0, np.log(2)]]))


@pytest.mark.parametrize("sample", [60, 40])
def test_the_vectors_are_those_of_an_exact_svd(sample, monkeypatch):
    monkeypatch.setattr(vectors, "SAMPLE", sample)
    counts = np.random.default_rng(1).poisson(np.linspace(0.1, 1, 60)[:, None], (60, COLUMNS))
    axes = Axes(np.arange(60), np.arange(60), np.empty(0))
    found = vectors.reduce_table(csr_array(counts.astype(np.uint32)), axes, workers=1).inputs
    expected_counts = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    weights = np.log(np.maximum(counts / expected_counts, 1))
    _, values, right = np.linalg.svd(weights[-sample:], full_matrices=False)
    expected = weights @ right.T / np.sqrt(values)
    assert not found[:, sample:].any()
    assert found @ found.T == pytest.approx(expected @ expected.T, abs=1e-2)


def test_the_truncated_svd_keeps_the_leading_dimensions():
    rng = np.random.default_rng(2)
    left, right = np.linalg.qr(rng.normal(size=(2, 300, 200))).Q
    values = 0.95 ** np.arange(200)
    basis, found = vectors.truncated_svd((left * values @ right.T).astype(np.float32))
    assert found == pytest.approx(values[:100], rel=0.01)
    assert np.abs((basis * right[:, :100]).sum(axis=0)).min() > 0.98


def test_a_table_without_associations_gives_vectors_of_zeros():
    units = np.array([2, SENTENCE_END] * 5, dtype=np.int32)
    axes = axes_of(units, 3, [], min_count=2)
    found = vectors.reduce_table(vectors.count_contexts(units, axes), axes, workers=1)
    assert found.inputs.tolist() == [[0] * 100]


def test_word2vec_is_given_no_line_too_long_to_train(tmp_path):
    units = np.array([2, 1, 3, 4] * 20_000 + [0], dtype=np.int32)
    vectors.write_segmented(units, np.array([-1, -1, 0, 64, -1], np.int32), tmp_path / "out")
    lines = [line.split() for line in (tmp_path / "out").read_text().splitlines()]
    assert max(map(len, lines)) < 10_000
    assert sorted(Counter(word for line in lines for word in line).values()) == [20_000, 20_000]
