import json
import math
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from clonetk import find, mine_nice, score_ranking, substitute
from clonetk.core.errors import UsageError
from clonetk.corpus.arrays import Phrases
from clonetk.corpus.index import Index
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.store import index_of
from clonetk.nice.mining import vectors
from clonetk.nice.mining.contexts import context_signals
from clonetk.nice.mining.filters import Filters
from clonetk.nice.mining.merging import find_triples
from clonetk.nice.mining.pipeline import segment
from clonetk.nice.mining.ranking import distances, residuals
from clonetk.nice.mining.settings import MiningSettings
from clonetk.nice.mining.text import ShardedText
from clonetk.text.tokens import phrase_forms

QUICK = ("--epochs", 1, "--workers", 1)
FIXTURE = Path(__file__).parents[2] / "fixtures" / "index-1"


def again(story, **options):
    return mine_nice(story, index=story.with_name("index"), epochs=5, workers=1, **options)


def contexts_of(index, words, workers):
    no_marks = np.zeros(len(index.vocabulary), dtype=bool)
    return context_signals(ShardedText(index, workers), Phrases.of([words]), no_marks)


def test_planted_expressions_are_found_with_their_exact_counts(story, mined):
    text = story.read_text().lower()
    found = {record["expression"]: record for record in mined}
    assert {"by and large", "as it were", "in due course"} <= found.keys()
    assert [record["rank"] for record in mined] == list(range(1, len(mined) + 1))
    for expression, record in found.items():
        assert record["count"] == len(re.findall(rf"\b{expression}\b", text))
        assert record["segmented_count"] <= record["count"]
        assert expression in record["example"].lower()
        assert record["pmi"] > math.log2(10 if record["segmented_count"] else 1.5)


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


def test_word2vec_is_given_no_line_too_long_to_train(tmp_path):
    units = np.array([2, 1, 3, 4] * 20_000 + [0], dtype=np.int32)
    vectors.write_segmented(units, np.array([-1, -1, 0, 64, -1], np.int32), tmp_path / "out")
    lines = [line.split() for line in (tmp_path / "out").read_text().splitlines()]
    assert max(map(len, lines)) < 10_000
    assert sorted(Counter(word for line in lines for word in line).values()) == [20_000, 20_000]


def test_context_signals_by_hand(indexed, workers):
    index = indexed("So at Last we go. At last, we go. We go so at Last. We go so at last we do.")
    signals, capitals, *_ = contexts_of(index, index.encode(["at", "last"]), workers)
    expected = {"count": 4, "opening": 1 / 4, "left_nesting": 3 / 4, "closure": 2 / 4}
    expected |= {"right_nesting": 2 / 4, "dispersion": 1}
    assert {name: signals[name][0] for name in expected} == expected
    assert capitals.tolist() == [0, 2 / 4]


def test_a_triple_is_found_though_neither_of_its_pairs_passes(indexed, workers):
    index = indexed("now and then. " * 5 + "now. then. " * 5 + "and. " * 70 + "so. " * 205)
    # "now and" is 5 * 300 / (10 * 75) = 2, and "now and" with "then" is 5 * 300 / (5 * 10) = 30.
    text = ShardedText(index, workers)
    pairs = text.shards[0].bigrams()
    pairs = pairs.rows(pairs.rights >= 2).at_least(5)
    triples = find_triples(text, pairs, 10, 5)
    assert [index.spell(words) for words in triples.words] == ["now and then"]
    assert triples.pmi.tolist() == [pytest.approx(math.log2(30))]
    assert not len(find_triples(text, pairs, 31, 5).words)


@pytest.mark.parametrize(
    ("phrase", "category"),
    [
        ("mary barton", "named_entity"),
        ("dining room", "nominal_compound"),
        ("gave up", "compound_verb"),
        ("took a bath", "compound_verb"),
        ("kicked the bucket", "idiom"),
        ("made up his mind", "idiom"),
        ("in due course", None),
        ("the doctor", None),
    ],
)
def test_categories(mined, workers, phrase, category):
    index = Index(mined[0]["index"])
    words = index.encode(phrase.split())
    capitals = contexts_of(index, words, workers).capitals
    idioms = map(phrase_forms, ["to kick the bucket", "Make up one’s mind"])
    assert Filters(index, idioms, english=True).category(words, capitals) == category


def test_filtered_candidates_are_left_out_unless_kept(story, mined):
    kept = [r["expression"] for r in mined if not r["category"] and r["expression"] != "as it were"]
    assert len(kept) < len(mined) - 1
    assert [r["expression"] for r in again(story, top=0, idioms=["as it were"])] == kept


def test_gold_by_hand():
    ranked = [{"expression": text} for text in ["at last", "he said", "by the way", "it was a"]]
    every, longer = score_ranking(ranked, ["By the way", "at last", "in vain"])
    assert every["precision_at"] == {"4": 0.5}
    assert every["average_precision"] == pytest.approx((1 + 2 / 3) / 2)
    assert (longer["n"], longer["average_precision"]) == (2, 1)


def test_an_index_is_reused_only_for_the_same_content_and_settings(cli, story, tmp_path):
    corpus = Path(shutil.copy(story, tmp_path / "my corpus.txt"))
    gold = tmp_path / "gold.txt"
    gold.write_text("as it were\n")
    first = cli("mine-nice", corpus, *QUICK)
    assert "too small" in first.stderr
    assert "idioms were not removed" in first.stderr
    second = cli("mine-nice", corpus, *QUICK, "--rank", "frequency", "--gold", gold)
    assert "Reusing" in second.stderr
    assert "average precision" in second.stderr
    assert "Reusing" in cli("mine-nice", *QUICK, stdin=corpus.read_bytes()).stderr
    assert "Reusing" not in cli("mine-nice", corpus, *QUICK, "--theta", 12).stderr
    corpus.write_text(corpus.read_text().replace("due", "dud"))
    changed = cli("mine-nice", corpus, *QUICK).records
    assert "in dud course" in [record["expression"] for record in changed]
    assert len(cli("mine-nice", "--list-cache").records) == 3
    assert cli("mine-nice", "--clear-cache").code == 0
    assert cli("mine-nice", "--list-cache").records == []
    assert cli("mine-nice", story, *QUICK).records == first.records
    (Path(first.records[0]["index"]) / "shard-00000.arrays").write_bytes(b"")
    assert cli("mine-nice", story, *QUICK).records == first.records


def test_a_named_index_is_remade_when_stale_and_never_replaces_other_files(story, tmp_path):
    folder = tmp_path / "index"
    before = mine_nice(story, index=folder, epochs=1, top=0)
    after = mine_nice(story, index=folder, epochs=1, top=0, max_words=2)
    assert max(r["expression"].count(" ") for r in before) > 1
    assert max(r["expression"].count(" ") for r in after) == 1
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match=r"notes\.txt"):
        mine_nice(story, index=folder, epochs=1)
    assert (folder / "notes.txt").read_text() == "mine"


def test_underscores_are_letters_and_other_languages_turn_the_english_steps_off(cli, story):
    text = re.sub(r"\w+", lambda word: f"{word[0]}é", story.read_text())
    result = cli("mine-nice", *QUICK, "--top", 0, stdin=text.replace("asé ité", "asé_ité"))
    assert "English-only steps are off" in result.stderr
    found = {record["expression"]: record["count"] for record in result.records}
    assert found["asé_ité wereé"] == text.count("asé ité")
    assert "diningé roomé" in " ".join(found)
    assert "--lemmas cannot pool" in cli("mine-nice", *QUICK, "--lemmas", stdin=text).stderr


def test_a_corpus_with_nothing_to_find_is_an_error(cli):
    assert "too small" in cli("mine-nice", stdin="One line.").stderr
    result = cli("mine-nice", *QUICK, stdin="So. " * 9)
    assert (result.code, "no candidate" in result.stderr) == (1, True)


def test_an_index_named_as_the_corpus_gets_advice(cli):
    message = " ".join(cli("mine-nice", FIXTURE).stderr.split())
    assert "such as an index, and not a corpus. Name the texts, and give --index" in message


def test_the_first_index_format_still_opens():
    stored = [json.loads(line) for line in FIXTURE.with_suffix(".jsonl").read_text().splitlines()]
    records = [record | {"index": str(FIXTURE)} for record in stored]
    measured = substitute(records, semantic=False)
    assert [r["count"] for r in measured] == [r["count"] for r in stored]
    assert [r["substitution_counts"] for r in measured] == [
        r["substitution_counts"] for r in stored
    ]
    occurrences = list(find(records[:1], min_words=0))
    assert len(occurrences) == stored[0]["count"]
    assert stored[0]["example"] in [occurrence["sentence"] for occurrence in occurrences]


def test_the_papers_examples_form_in_the_novels(shared, workers):
    with open_corpus(shared / "novels") as corpus:
        index = index_of(corpus)
    merged, pruned = segment(ShardedText(index, workers), MiningSettings())
    found = {index.spell(merged.lexicon.spelling(unit)) for unit in np.flatnonzero(pruned.gains)}
    assert {"as a matter of course", "a moment or two", "as far as i know"} <= found
    assert {"a second glance", "now and then"} <= found
