from collections import Counter

import numpy as np
import pytest

from clonetk.corpus import tallies
from clonetk.corpus.tallies import Tally
from clonetk.corpus.workers import Workers


@pytest.mark.parametrize(("shards", "most_rows"), [(1, 10**6), (7, 10**6), (7, 40), (30, 5)])
def test_sums_are_exact_and_in_order_of_first_occurrence(tmp_path, monkeypatch, shards, most_rows):
    monkeypatch.setattr(tallies, "MOST_ROWS", most_rows)
    pairs = (np.random.default_rng(0).zipf(1.3, (2000, 2)) % 40 - 2).astype(np.int32)
    counts = Counter((a, b) for a, b in pairs.tolist() if min(a, b) >= 0)
    expected = sorted(((*pair, n) for pair, n in counts.items() if n >= 2), key=lambda row: row[0])
    workers = Workers(2)
    with workers.working_in(tmp_path):
        paths = workers.new_paths(shards)
        for part, path in zip(np.array_split(pairs, shards), paths, strict=True):
            Tally.of(*part.T).save(path)
        found = tallies.frequent(workers, paths, 2, "")
        ranges = list(tallies.summed(workers, paths, len, ""))
    assert list(zip(*found, strict=True)) == expected
    assert (len(ranges) > 5) == (most_rows < 100)


def test_a_sum_may_pass_32_bits(tmp_path):
    one = Tally(*np.array([[2], [3]], dtype=np.int32), np.array([2**31 - 1]))
    one.save(tmp_path / "one")
    total = tallies.frequent(Workers(1), [tmp_path / "one"] * 3, 1, "")
    assert total.counts.tolist() == [3 * (2**31 - 1)]
