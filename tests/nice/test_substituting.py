import csv
import random
import re
import zlib

import numpy as np
import pytest
from gensim.models import KeyedVectors
from scipy.stats import mannwhitneyu

from clonetk import measure, mine_nice, plot, substitute, table
from clonetk.core.errors import DataError, UsageError
from clonetk.corpus.index import Index
from clonetk.models.embedding import load_embedder
from clonetk.nice import substituting
from clonetk.nice.mining.ranking import RANKINGS
from clonetk.nice.substituting import naturalness, sample_sentences, semantic_shift


@pytest.fixture
def embedded(monkeypatch):
    """Stands a random vector for each sentence in for the model, and lists what was embedded."""
    seen = []

    def embed(sentences):
        seen.extend(sentences)
        rows = [np.random.default_rng(zlib.crc32(s.encode())).normal(1, size=8) for s in sentences]
        return np.array([row / np.linalg.norm(row) for row in rows], dtype=np.float32)

    monkeypatch.setattr(substituting, "load_embedder", lambda model, device: embed)
    return seen


def test_naturalness_by_hand():
    def measures(*values):
        return dict(zip(("naturalness", "count_ratio", "match_ratio"), values, strict=True))

    assert naturalness(10, [6, 2, 0, 0], words=2) == measures(2.0, 0.8, 0.5)
    assert naturalness(10, [0, 0], words=3) == measures(0, 0, 0)
    assert naturalness(0, [3], words=2) == measures(None, None, None)


def test_shift_by_hand_takes_equally_many_sentences_on_both_sides():
    x, y = np.eye(2, dtype=np.float32)
    shift = semantic_shift(np.array([x, y]), [np.array([y]), np.array([x, y])])
    assert shift["semantic_distance"] == pytest.approx((1 + 0) / 2)
    assert shift["semantic_similarity"] == pytest.approx(0.5)
    assert shift["semantic_excess"] == pytest.approx(0 - 0.5)
    assert shift["semantic_sentences"] == 1.5
    assert semantic_shift(np.array([x]), [])["semantic_distance"] is None


def test_substitutions_are_gensims_neighbours_with_exact_counts(story, mined):
    index, text = Index(mined[0]["index"]), story.read_text().lower()
    words = [w for w, row in zip(index.vocabulary, index["vector_rows"], strict=True) if row >= 0]
    reference = KeyedVectors(index["vectors"].shape[1])
    reference.add_vectors(words, index["vectors"])
    [record] = substitute(["old box"], index=index.folder, neighbours=30, semantic=False)
    expected = [f"{word} box" for word, _ in reference.most_similar("old", topn=30)]
    expected += [f"old {word}" for word, _ in reference.most_similar("box", topn=30)]
    assert sorted(record["substitutions"]) == sorted(expected)
    counts = [len(re.findall(rf"\b{phrase}\b", text)) for phrase in record["substitutions"]]
    assert record["substitution_counts"] == counts
    assert sum(counts) > 0
    assert record["naturalness"] == pytest.approx(sum(counts) * np.count_nonzero(counts) / 60 / 2)


def test_each_sentence_is_embedded_once_and_judged_records_keep_their_fields(mined, embedded):
    judged = [record | {"votes": 3} for record in mined]
    records = substitute(judged, baselines=5)
    assert len(embedded) == len(set(embedded)) > 0
    for before, after in zip(judged, records, strict=False):
        assert all(after[name] == before[name] for name in before.keys() - {"signature"})
        assert (after["group"], after["mining_signature"]) == ("nice", before["signature"])
    for record in records:
        assert (record["semantic_distance"] is None) == (not any(record["substitution_counts"]))
    assert substitute(judged, baselines=5) == records


def test_the_groups_are_what_they_claim(mined):
    targets = ["near the garden", "the farmer", "old box"]
    records = substitute(targets, index=mined[0]["index"], baselines=2, semantic=False)
    groups = {
        group: [record for record in records if record["group"] == group]
        for group in ("an", "vn", "random", "matched")
    }
    assert [len({r["expression"] for r in group}) for group in groups.values()] == [2] * 4
    assert len({record["id"] for record in records}) == len(records)
    assert all(r["count"] and r["expression"] not in targets for r in records[3:])
    adjectives = "old|new|red|green|small|large|heavy|broken|cheap|dark|good|due"
    assert all(re.fullmatch(rf"({adjectives}) \w+", r["expression"]) for r in groups["an"])
    assert all(re.fullmatch(r"\w+ (the|a|his|that) \w+", r["expression"]) for r in groups["vn"])
    assert all(len(r["expression"].split()) == 3 for r in groups["random"])
    counts = {record["expression"]: record["count"] for record in records}
    for record in groups["matched"]:
        assert len(record["expression"].split()) == len(record["matched_to"].split())
        assert record["count"] == pytest.approx(counts[record["matched_to"]], rel=0.15)


def test_a_phrase_at_the_end_of_a_long_sentence_reaches_the_model(indexed):
    index = indexed("and so " * 200 + "at last.")
    [text] = sample_sentences(index, index.encode(["at", "last"]), 5, seed=0)
    assert text.endswith("and so at last.")
    assert len(text) < 200


def test_a_plain_list_needs_a_corpus_and_absent_expressions_are_named(cli, story):
    listed = "As it were\nnot in there\n"
    refused = cli("substitute", "--no-semantic", stdin=listed)
    assert (refused.code, "--corpus" in refused.stderr) == (2, True)
    result = cli("substitute", "--no-semantic", "--corpus", story, stdin=listed)
    present, absent = result.records
    assert present["count"] == story.read_text().count("as it were")
    assert (absent["count"], absent["naturalness"]) == (0, None)
    assert '"not in there"' in result.stderr


def p_values(records):
    """The table's corrected p for each measure and group that it tests."""
    rows = csv.DictReader(table(records, format="csv").splitlines())
    return {(row["measure"], row["group"]): float(row["p_holm"]) for row in rows if row["p_holm"]}


def raw_p(records, measure, group):
    nices, others = (
        [r[measure] for r in records if r["group"] == name and r[measure] is not None]
        for name in ("nice", group)
    )
    return mannwhitneyu(nices, others).pvalue


@pytest.fixture(scope="module")
def from_shuffled(story, tmp_path_factory):
    """The default ranking's top in words of random order, where no phrase is an expression."""
    words = re.findall(r"\w+", story.read_text().lower())
    random.Random(0).shuffle(words)
    lines = (" ".join(words[at : at + 12]).capitalize() for at in range(0, len(words), 12))
    path = tmp_path_factory.mktemp("shuffled") / "shuffled.txt"
    path.write_text(".\n".join(lines))
    return mine_nice(path, top=30, keep_all=True, language="en", index=path.with_name("index"))


def test_the_default_ranking_is_not_reported_to_differ_in_shuffled_text(from_shuffled):
    records = substitute(from_shuffled, baselines=30, english=False, semantic=False)
    assert raw_p(records, "naturalness", "random") < 0.01
    assert p_values(records) == {}
    assert "--rank paper" in table(records)
    assert "No test" in plot(records).axes[0].get_title()
    signed_only = [{k: v for k, v in record.items() if k != "ranking"} for record in records]
    assert p_values(signed_only) == {}


@pytest.mark.parametrize("ranking", [*RANKINGS, "like", "3"])
def test_only_the_papers_ranking_and_lists_of_ones_own_are_tested(ranking):
    records = [{"expression": "a b", "group": "nice", "naturalness": 0, "ranking": ranking}]
    records.append({"expression": "c d", "group": "an", "naturalness": 1})
    assert bool(p_values(records)) == (ranking in ("paper", "3"))
    records[0]["mining_signature"] = "clonetk:0.4.0|rank:paper|like:0a1b"
    assert p_values(records) == {}


@pytest.mark.parametrize("seed", range(3))
def test_frequency_alone_is_not_reported_as_semantic_shift(from_shuffled, embedded, seed):
    listed = [record["expression"] for record in from_shuffled]
    options = {"index": from_shuffled[0]["index"], "english": False, "neighbours": 3, "seed": seed}
    records = substitute(listed, baselines=30, **options)
    assert raw_p(records, "semantic_similarity", "random") < 0.05
    ps = {key: p for key, p in p_values(records).items() if key[0] != "Naturalness"}
    assert ps.keys() == {("Semantic excess", "Random"), ("Semantic excess", "Matched")}
    assert min(ps.values()) > 0.05
    one_each = p_values(substitute(listed, baselines=30, sentences=1, **options))
    assert one_each["Semantic similarity", "Random"] > 0.05


def test_a_pair_that_is_poor_or_lacks_a_value_is_left_out_of_the_test():
    records = []
    unusable = [("c", 90, 0, 2), ("d", None, 0, 10), ("e", 90, None, 10)]
    for name, own, other, count in [("a", 1, 2, 10), ("b", 3, 4, 11), *unusable]:
        records.append({"expression": name, "group": "nice", "naturalness": own, "count": 10})
        match = {"matched_to": name, "matched_count": 10, "count": count}
        records.append({"expression": name * 2, "group": "matched", "naturalness": other, **match})
    _, row = csv.DictReader(table(records, format="csv").splitlines())
    assert (float(row["u"]), float(row["effect"])) == (1, -0.5)


def test_naturalness_is_null_unless_every_word_was_substituted(mined):
    index = Index(mined[0]["index"])
    rows = dict(zip(index.vocabulary, index["vector_rows"], strict=True))
    records = substitute(mined, semantic=False)
    for record in records:
        is_whole = all(rows[word] >= 0 for word in record["expression"].split())
        assert (record["naturalness"] is not None) == is_whole
    partly = next(r for r in records if r["substitutions"] and r["naturalness"] is None)
    [row] = csv.DictReader(table([partly | {"naturalness": 0.0}], format="csv").splitlines())
    assert (row["n"], row["null"]) == ("0", "1")


def test_the_default_model_knows_the_language(mined, embedded):
    def model(**options):
        [record] = substitute(["old box"], index=mined[0]["index"], **options)
        return re.search(r"model:(?:.*?/)?([^|]*)", record["signature"])[1]

    assert model() == "all-MiniLM-L6-v2"
    assert model(language="fr") == "paraphrase-multilingual-MiniLM-L12-v2"
    assert model(language="te", model="mine") == "mine"
    with pytest.raises(UsageError, match="--model"):
        model(language="te")


def test_an_index_that_changed_or_vanished_is_refused(mined, tmp_path):
    with pytest.raises(DataError, match="has changed"):
        substitute([mined[0] | {"count": 1}], semantic=False)
    with pytest.raises(DataError, match="no index here"):
        substitute([mined[0] | {"index": str(tmp_path)}], semantic=False)


@pytest.mark.pretrained
def test_the_real_model_keeps_order_and_reads_control_tokens_as_text():
    sentences = ["A dog is asleep on the long old sofa.", "Taxes rose.", "A dog sleeps."]
    rows = load_embedder()([*sentences, "a [SEP] b", "a [ SEP ] b"])
    assert rows[0] @ rows[2] > rows[0] @ rows[1] + 0.3
    assert rows[3] @ rows[4] == pytest.approx(1, abs=1e-4)


def test_naming_the_corpus_keeps_the_index_that_the_records_came_from(cli, story, mined):
    flags = ["--corpus", story, "--no-semantic", "--neighbours", 3]
    for record in cli("substitute", *flags, stdin=mined[:20]).records:
        assert record["index"] == mined[0]["index"]
        assert len(record["substitutions"]) == 3 * record["substituted_words"]


def test_measured_records_refuse_an_index_that_was_replaced(mined, from_shuffled):
    other = from_shuffled[0]["index"]
    moved = [record | {"index": other} for record in measure(mined[:3], by="file")]
    for options in ({}, {"index": other}):
        with pytest.raises(DataError, match="replaced"):
            substitute(moved, semantic=False, **options)
