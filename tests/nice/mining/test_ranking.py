import math

import numpy as np
import pytest

from clonetk import mine_nice, score_ranking
from clonetk.corpus.arrays import Phrases
from clonetk.nice.mining import ranking, vectors
from clonetk.nice.mining.ranking import distances, residuals
from clonetk.records.schemas.expressions import Dropped, without


def again(story, **options):
    return mine_nice(story, index=story.with_name("index"), epochs=5, workers=1, **options)


@pytest.mark.parametrize(("rank", "field"), [("paper", "distance"), ("frequency", "count")])
def test_a_ranking_sorts_by_its_field_with_nulls_last(story, mined, rank, field):
    values = [record[field] for record in again(story, rank=rank, top=0, keep_all=True)]
    known = [value for value in values if value is not None]
    assert len(values) == sum(record["segmented_count"] > 0 for record in mined)
    assert values[: len(known)] == sorted(known, reverse=True)


def test_the_default_score_can_be_worked_out_from_the_record(mined):
    assert len({record["type"] for record in mined}) >= 4
    for r in mined:
        opaque = r["context_residual"]
        if r["distance"] is not None:
            opaque = (r["distance"] * r["residual"] * opaque) ** (1 / 3)
        opaque = max(opaque, r["boundness"] / 2)
        free = 1 - max(r["left_nesting"], r["right_nesting"])
        closes = (r["closure"] + 0.01) / (r["closure"] + 0.05)
        opens = 0.6 + 0.8 * r["opening"]
        by_type = {
            "adverbial": opaque * free * opens * closes,
            "linking": (0.4 * opaque) ** 0.5 * free * opens,
            "verbal": opaque * (1 + free) / 2 * 0.1 * r["pmi"],
            "formula": opaque * free * 0.7 * closes,
            "binomial": opaque * free * 1.5 * closes,
            "other": opaque * free * 0.3 * closes,
        }
        common = math.log(r["count"]) ** 3 * r["dispersion"] * r["resistance"] ** 0.5
        assert r["score"] == pytest.approx(common * by_type[r["type"]], rel=1e-2, abs=1e-3)


def test_distance_is_from_the_sum_of_the_words_vectors():
    table = np.array([[3, 0], [0, 4]], dtype=np.float32)
    rows = np.array([-1, -1, 0, 1, -1], dtype=np.int32)
    own = np.array([[1, 0]] * 3, dtype=np.float32)
    found = distances(own, Phrases.of([(2, 3), (3, 4), (4, 4)]), table, rows)
    assert found[:2] == pytest.approx([1 - 3 / 5, 1])
    assert math.isnan(found[2])


def test_the_residual_singles_out_the_phrase_that_breaks_the_pattern():
    rng = np.random.default_rng(0)
    table = vectors.unit_length(rng.normal(size=(200, 8)).astype(np.float32))
    pairs = rng.integers(0, 200, (500, 2))
    own = table[pairs[:, 0]] - table[pairs[:, 1]]
    own[pairs[:, 0] == pairs[:, 1]] = table[0]
    own[0] = -own[0]
    rows = np.arange(200, dtype=np.int32)
    found = residuals(own, Phrases.of(pairs.tolist()), table, rows, np.full(500, 50))
    assert found[0] > 1.9
    assert np.median(found) < 0.05


def test_gold_by_hand():
    ranked = [{"expression": text} for text in ["at last", "he said", "by the way", "it was a"]]
    every, longer = score_ranking(ranked, ["By the way", "at last", "in vain"])
    assert every["precision_at"] == {"4": 0.5}
    assert every["average_precision"] == pytest.approx((1 + 2 / 3) / 2)
    assert (longer["n"], longer["average_precision"]) == (2, 1)


@pytest.mark.parametrize(
    ("expression", "entry", "is_long"),
    [
        ("d'abord", "D’abord", False),
        ("tout d'abord", "tout d'abord", True),
        ("因为我们", "因为 我们", False),
        ("so daß", "so dass", False),
        ("في الواقع", "فِي الوَاقِع", False),
        ("take X for granted", "take sth for granted", True),
        ("from X to X", "from X to X", True),
    ],
)
def test_gold_scores_every_record(expression, entry, is_long):
    signature = "clonetk:0.7.0|english:no"
    ranked = [{"expression": text, "signature": signature} for text in (expression, "l'eau")]
    every, longer = score_ranking(ranked, [entry])
    assert every["precision_at"] == {"2": 0.5}
    assert longer["n"] == longer["entries"] == is_long


def test_a_new_signal_works_with_a_stored_index(story, mined, monkeypatch):
    def length(index, candidates):
        return np.diff(candidates["edges"]).astype(float)

    monkeypatch.setitem(ranking.SIGNALS, "length", length)
    monkeypatch.setitem(ranking.RANKINGS, "pmi", lambda signals: signals["length"])
    for lemmas in (False, True):
        records = again(story, rank="pmi", top=0, keep_all=True, lemmas=lemmas)
        lengths = [len(record["expression"].split()) for record in records]
        assert [record["length"] for record in records] == lengths == sorted(lengths, reverse=True)


@pytest.mark.parametrize("dropped", Dropped)
def test_the_schema_drops_every_signal(dropped):
    assert without(dict.fromkeys([*ranking.SIGNALS, "mine"], 1), dropped) == {"mine": 1}
