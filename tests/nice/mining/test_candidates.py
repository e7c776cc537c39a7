import math
import random
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from clonetk import mine_nice
from clonetk.corpus.arrays import Phrases
from clonetk.corpus.index import Index
from clonetk.nice.mining.candidates import frequent_runs
from clonetk.nice.mining.contexts import context_signals
from clonetk.nice.mining.text import ShardedText
from clonetk.nice.mining.types import TYPES, types_of, word_classes

FIXTURES = Path(__file__).parents[2] / "fixtures"


def test_frequent_runs_agree_with_plain_counting(indexed, shard_bytes, workers):
    shard_bytes(2000)
    rng = random.Random(0)
    pieces = ["so", "that", "so that", "and so on", "and", "on", "we", "go", "it", "is"]
    clauses = [" ".join(rng.choices(pieces, k=5)).split() for _ in range(300)]
    index = indexed(". ".join(map(" ".join, clauses)) + ".")
    counts = Counter(
        tuple(words[at : at + length])
        for words in clauses
        for length in range(1, 5)
        for at in range(len(words) - length + 1)
    )
    total = sum(map(len, clauses))
    expected = {}
    for run, count in counts.items():
        ratios = [count * total / counts[run[:c]] / counts[run[c:]] for c in range(1, len(run))]
        if ratios and count >= 8 and min(ratios) > 1.5:
            expected[" ".join(run)] = math.log2(min(ratios))
    runs = frequent_runs(ShardedText(index, workers), 8, 4)
    found = {index.spell(run): pmi for run, pmi in runs.items()}
    assert {"so that", "and so on"} <= expected.keys()
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("at any rate", "adverbial"),
        ("in spite of", "linking"),
        ("got rid of", "verbal"),
        ("made up his mind", "verbal"),
        ("how do you do", "formula"),
        ("good night", "formula"),
        ("by jove", "formula"),
        ("now and then", "binomial"),
        ("the doctor", "other"),
    ],
)
def test_a_type_gives_its_own_part_of_the_default_list(mine_planted, expression, name):
    of_type = [text for text, record in mine_planted().items() if record["type"] == name]
    assert expression in of_type
    assert list(mine_planted(type=name)) == of_type


@pytest.mark.parametrize(
    ("language", "text", "phrase", "name"),
    [
        ("fr", "Il part afin de vivre, afin de voir.", "afin de", "linking"),
        ("fr", "Il vit au lieu de partir.", "au lieu de", "linking"),
        ("fr", "Il haussa les épaules.", "haussa les épaules", "verbal"),
        ("fr", "Il viendra tôt ou tard.", "tôt ou tard", "binomial"),
        ("de", "Er will es zur Verfügung stellen.", "zur Verfügung stellen", "verbal"),
        ("de", "Er kam auf jeden Fall.", "auf jeden Fall", "adverbial"),
        ("de", "Er kam im Gegensatz zu ihm.", "im Gegensatz zu", "linking"),
    ],
)
def test_types_in_french_and_german(tmp_path, language, text, phrase, name):
    (tmp_path / "corpus.txt").write_text(f"{text}\n" * 20)
    found = mine_nice(tmp_path / "corpus.txt", language=language, top=0, epochs=1, keep_all=True)
    assert {record["expression"]: record["type"] for record in found}[phrase] == name


def test_a_word_is_a_verb_where_the_corpus_uses_it_as_one(indexed, workers):
    index = indexed(
        "They hand it to the guard. We hand the guard his book. They never book the book."
    )
    classes = dict(
        zip(index.vocabulary, word_classes(ShardedText(index, workers), "en"), strict=True)
    )
    assert [classes[word] for word in ("hand", "guard", "book", "to", "the")] == list("vnnpd")


def test_what_takes_a_complement_is_linking_only_if_it_seldom_ends_a_clause():
    signals = {"standalone": np.zeros(2), "opening": np.zeros(2), "closure": np.array([0.1, 0.6])}
    codes = types_of(["pnp", "pnp"], signals, np.zeros(2), "en")
    assert [TYPES[code] for code in codes] == ["linking", "adverbial"]


def test_the_papers_ranking_keeps_its_candidates_and_its_filters(mine_planted):
    paper, default = mine_planted(rank="paper", keep_all=True), mine_planted(keep_all=True)
    index = Index(paper["by jove"]["index"])
    assert len(paper) == len(index["candidate_pmi"]) < len(default)
    categories = {"by jove": "named_entity", "good night": "nominal_compound"}
    assert {text: paper[text]["category"] for text in categories} == categories
    assert [default[text]["category"] for text in categories] == [None, None]
    assert default["in paris"]["category"] == "named_entity"


def test_words_that_occur_nowhere_else_have_a_score(mine_planted):
    record = mine_planted()["hocus pocus"]
    assert (record["distance"], record["boundness"]) == (None, 1)
    assert record["rank"] < len(mine_planted()) / 2


def test_an_index_without_a_table_gains_one_and_stays_whole(tmp_path, planted, mine_planted):
    before = mine_planted()
    folder = shutil.copytree(before["by jove"]["index"], tmp_path / "index")
    mine_nice(planted, index=folder, epochs=2, workers=1, lemmas=True)
    assert {"mining", "plain_en", "pooled_en"} <= Index(folder).manifest["layers"].keys()
    old = Index(shutil.copytree(FIXTURES / "index-4", tmp_path / "old"))
    assert old.layer("extra", lambda folder: {"a": np.arange(3)})["a"].tolist() == [0, 1, 2]
    assert Index(old.folder).layer("extra", dict)["a"].tolist() == [0, 1, 2]


def test_an_index_of_an_earlier_format_is_used_but_never_added_to(tmp_path):
    old = Index(shutil.copytree(FIXTURES / "index-3", tmp_path / "old"))
    assert old.layer("extra", lambda folder: {"a": np.arange(3)})["a"].tolist() == [0, 1, 2]
    assert "extra" not in Index(old.folder).manifest["layers"]


def test_like_leaves_its_examples_out_of_the_output_and_of_gold(cli, planted, tmp_path):
    examples = ["at any rate", "now and then", "in spite of"]
    listed = tmp_path / "examples.txt"
    listed.write_text("\n".join(examples))
    flags = ("--index", planted.with_name("index"), "--epochs", 2, "--workers", 1, "--top", 0)
    default = cli("mine-nice", planted, *flags).records
    result = cli("mine-nice", planted, *flags, "--like", listed, "--gold", listed)
    others = {record["expression"] for record in default} - set(examples)
    assert {record["expression"] for record in result.records} == others
    assert "is an entry, so precision is 0" in " ".join(result.stderr.split())
    assert "|like:" in result.records[0]["signature"]
    assert "there is no type" in cli("mine-nice", planted, *flags, "--type", "verb").stderr


def test_context_signals_by_hand(indexed, workers):
    index = indexed("So at Last we go. At last, we go. We go so at Last. We go so at last we do.")
    phrases, no_words = (
        Phrases.of([index.encode(["at", "last"])]),
        np.zeros(len(index.vocabulary), bool),
    )
    signals, capitals, *_ = context_signals(ShardedText(index, workers), phrases, no_words)
    expected = {"count": 4, "opening": 1 / 4, "left_nesting": 3 / 4, "closure": 2 / 4}
    expected |= {"right_nesting": 2 / 4, "dispersion": 1}
    assert {name: signals[name][0] for name in expected} == expected
    assert capitals.tolist() == [0, 2 / 4]
