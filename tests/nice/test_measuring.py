import math
import random
from collections import Counter
from itertools import product

import pytest
from nltk.collocations import BigramCollocationFinder, TrigramCollocationFinder
from nltk.metrics import BigramAssocMeasures, TrigramAssocMeasures

from clonetk.core import DataError
from clonetk.nice.finding import find
from clonetk.nice.indexes import Search
from clonetk.nice.measuring import measure
from clonetk.nice.settings import SearchArguments
from clonetk.records.schemas.expressions import ASSOCIATION_MEASURES

WORDS = ["red", "fox", "saw", "old", "dog", "near", "big", "barn", "door", "hill", "pond"]


def runs_of_words(number, seed, longest=9):
    rng = random.Random(seed)
    weights = [1 / rank for rank in range(3, len(WORDS) + 3)]
    return [rng.choices(WORDS, weights, k=rng.randint(1, longest)) for _ in range(number)]


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, "utf-8")
    return path


def as_lines(runs):
    return "".join(" ".join(run) + "\n" for run in runs)


def measured(expression, corpus, **options):
    return list(measure([expression], corpus, lines="sentences", **options))


def figures(record):
    return [record[name] for name in ("count", "per_million", "documents", *ASSOCIATION_MEASURES)]


@pytest.mark.parametrize("marks", [["\n"], [", ", "; ", ".\n"]])
@pytest.mark.parametrize(
    ("finder", "nltk"),
    [
        (BigramCollocationFinder, BigramAssocMeasures),
        (TrigramCollocationFinder, TrigramAssocMeasures),
    ],
)
def test_bigrams_and_trigrams_equal_nltks(tmp_path, finder, nltk, marks):
    runs, rng = runs_of_words(300, seed=0), random.Random(1)
    corpus = written(tmp_path / "a.txt", "".join(" ".join(r) + rng.choice(marks) for r in runs))
    found = finder.from_documents(runs)
    ngrams = dict(found.ngram_fd.items())
    records = list(measure(map(" ".join, ngrams), corpus, lines="sentences"))
    assert len(records) > 100
    for record, (words, count) in zip(records, ngrams.items(), strict=True):
        assert (record["count"], record["corpus_words"]) == (count, found.N)
        ours = [record["mi"], record["t_score"], record["log_likelihood"]]
        scores = (nltk.pmi, nltk.student_t, nltk.likelihood_ratio)
        assert ours == pytest.approx([found.score_ngram(s, *words) for s in scores], abs=1e-9)


@pytest.mark.parametrize("length", [4, 7])
def test_log_likelihood_is_the_sum_over_every_cell(tmp_path, length):
    runs = runs_of_words(200, seed=2, longest=30)
    words = next(run for run in runs if len(run) >= length)[:length]
    cells = Counter(
        tuple(0 <= start + i < len(run) and run[start + i] == w for i, w in enumerate(words))
        for run in runs
        for start in range(1 - length, len(run))
    )
    total, none = sum(map(len, runs)), (False,) * length
    cells[none] += total - cells.total()
    shares = [sum(run.count(word) for run in runs) / total for word in words]
    expected = 0
    for cell in product([False, True], repeat=length):
        chance = math.prod(p if has else 1 - p for has, p in zip(cell, shares, strict=True))
        if cells[cell]:
            expected += 2 * cells[cell] * math.log(cells[cell] / (total * chance))
    [record] = measured(" ".join(words), written(tmp_path / "a.txt", as_lines(runs)))
    assert record["log_likelihood"] == pytest.approx(expected)


def test_fifty_words(tmp_path):
    rare = [a + b + "x" for a, b in product("bcdfg", "abcdefghij")]
    common = random.Random(0).choices(WORDS, k=50)
    corpus = written(tmp_path / "a.txt", as_lines([rare, rare, common, *runs_of_words(99, 3)]))
    [record] = measured(" ".join(rare), corpus)
    total = record["corpus_words"]
    entropy = 2 * math.log(total / 2) + (total - 2) * math.log(total / (total - 2))
    assert record["mi"] == pytest.approx(49 * math.log2(total / 2))
    assert record["log_likelihood"] == pytest.approx(2 * 49 * entropy)
    assert (record["log_dice"], record["delta_p_left"], record["delta_p_right"]) == (14, 1, 1)
    [record] = measured(" ".join(common), corpus)
    assert all(0 < abs(value) < math.inf for value in figures(record))


def test_by_hand(tmp_path):
    text = "Of course it is of use.\nOf course, yes.\nA cup of tea is of, course, no use.\n"
    corpus = written(tmp_path / "a.txt", text)
    [record] = measured("of course", corpus)
    assert (record["count"], record["documents"], record["corpus_words"]) == (2, 1, 18)
    assert record["per_million"] == pytest.approx(2e6 / 18)
    assert record["log_dice"] == 13
    assert record["delta_p_right"] == pytest.approx(2 / 5 - 1 / 13)
    assert record["delta_p_left"] == pytest.approx(2 / 3 - 3 / 15)
    [record] = measured("of course, yes", corpus)
    assert record["mi"] == pytest.approx(math.log2(18**2 / (5 * 3 * 1)))
    assert record["delta_p_right"] == pytest.approx(1 / 2 - 0 / 16)
    assert record["delta_p_left"] == pytest.approx(1 / 1 - 4 / 17)


def test_inflected_words_are_measured_as_their_lemmas(tmp_path):
    text = "they kick cans\nhe kicked cans\nshe kicks dogs\na dog kicking dogs\nno dog barks\n"
    lemmatised = "they kick cans\nhe kick cans\nshe kick dog\na dog kick dog\nno dog barks\n"
    [record] = measured("kick dog", written(tmp_path / "a.txt", text), inflect=True, language="en")
    [expected] = measured("kick dog", written(tmp_path / "b.txt", lemmatised))
    assert record["count"] == 2
    assert figures(record) == figures(expected)


@pytest.mark.parametrize(
    ("expression", "options", "count", "said"),
    [
        ("spill * beans", {}, 1, "fixed places"),
        ("spill the beans/milk", {}, 2, "fixed places"),
        ("spill the beans", {"loose": True, "language": "en"}, 2, "fixed places"),
        ("beans", {}, 2, "two or more words"),
        ("baked beans", {}, 0, "count is 0"),
    ],
)
def test_what_cannot_be_measured_is_null(tmp_path, caplog, expression, options, count, said):
    text = "Do not spill the beans.\nThe beans were spilled.\nCats spill the milk.\n"
    [record] = measured(expression, written(tmp_path / "a.txt", text), **options)
    assert record["count"] == count
    assert [record[name] for name in ASSOCIATION_MEASURES] == [None] * 6
    assert said in caplog.text


@pytest.fixture
def authors(tmp_path):
    """A corpus of four files, and a table that gives three of them an author."""
    for seed, name in enumerate("abcd"):
        written(tmp_path / "texts" / f"{name}.txt", as_lines(runs_of_words(80 + seed * 40, seed)))
    table = written(tmp_path / "authors.csv", "file,Author\na,Zola\nb,Sand\nc,ZOLA\n")
    return tmp_path / "texts", table


@pytest.mark.parametrize("expression", ["red fox", "red red fox"])
def test_a_part_is_measured_as_a_corpus_of_its_own(authors, caplog, expression):
    texts, table = authors
    records = measured(expression, texts, metadata=table, by="author")
    assert [record["subcorpus"] for record in records] == ["Sand", "Zola", None]
    assert "null" in caplog.text and "d.txt" in caplog.text
    [whole] = measured(expression, texts)
    for record, names in zip(records, ["b", "ac", "d"], strict=True):
        [alone] = measured(expression, [texts / f"{name}.txt" for name in names])
        assert figures(record) == pytest.approx(figures(alone))
        rest = (whole["count"] - alone["count"]) / (whole["corpus_words"] - alone["corpus_words"])
        if alone["count"]:
            assert record["log_ratio"] == pytest.approx(
                math.log2(alone["per_million"] / 1e6 / rest)
            )


def test_keyness_by_hand(tmp_path):
    corpus = [
        written(tmp_path / "a.txt", "at last at last\n"),
        written(tmp_path / "b.txt", "no\n" * 4),
    ]
    here, there = measured("at last", corpus, by="file")
    g_squared = 2 * (2 * math.log(2 / 1) + 2 * math.log(2 / 3) + 4 * math.log(4 / 3))
    assert [here["keyness"], there["keyness"]] == pytest.approx([g_squared] * 2)
    assert (here["subcorpus"], here["log_ratio"], there["log_ratio"]) == ("a.txt", 2, -2)
    assert (there["count"], there["per_million"], there["mi"]) == (0, 0, None)
    assert [record["keyness"] for record in measured("at first", corpus, by="file")] == [None] * 2
    assert measured("at last", corpus[0], by="file")[0]["log_ratio"] is None


def test_a_count_of_0_is_never_the_higher_frequency(tmp_path):
    corpus = [
        written(tmp_path / "a.txt", "at last\n" + "no\n" * 98),
        written(tmp_path / "b.txt", "no\n" * 4),
    ]
    large, small = measured("at last", corpus, by="file")
    assert (large["log_ratio"], small["log_ratio"]) == (None, None)
    g_squared = 2 * (math.log(1.04) + 99 * math.log(99 * 1.04 / 103) + 4 * math.log(104 / 103))
    assert small["keyness"] == pytest.approx(g_squared)
    assert [small[name] for name in ASSOCIATION_MEASURES] == [None] * 6


def test_an_unknown_key_lists_the_keys(authors):
    texts, table = authors
    with pytest.raises(DataError, match=r"(?s)no document has the key.*Author"):
        measured("red fox", texts, metadata=table, by="year")


def test_where_picks_the_same_part_of_a_corpus_and_of_its_index(authors):
    texts, table = authors
    index = Search(SearchArguments(["fox"], texts, lines="sentences", metadata=table), "").index
    [expected] = measured("red red fox", [texts / "a.txt", texts / "c.txt"])
    [read] = measured("red red fox", texts, metadata=table, where="author=zola")
    [stored] = measured("red red fox", None, index=index.folder, where="author=zola")
    assert figures(read) == figures(stored) == figures(expected)
    assert "author=zola" in read["signature"] and "author=zola" in stored["signature"]


def test_mined_fields_stay_only_beside_their_own_count(mined, story, tmp_path):
    given = next(record for record in mined if record["expression"] == "by and large") | {"own": 1}
    for corpus in (None, story):
        [same] = measure([given], corpus)
        assert same.items() >= {**given, "signature": same["signature"]}.items()
        assert same["mining_signature"] == given["signature"]
    other = written(tmp_path / "a.txt", "It went well, by and large.\n")
    for [record] in (measure([given], other), measure([given], by="file")):
        assert not record.keys() & {"pmi", "dispersion", "example", "score"}
        assert ("index" in record) == ("subcorpus" in record)
        assert record["own"] == 1


def test_measures_do_not_go_on_to_another_count(authors):
    texts, _ = authors
    parts = measured("red fox", texts, by="file")
    assert list(measure(parts, texts, lines="sentences")) == measured("red fox", texts)


def test_a_sentences_fields_are_not_the_expressions(authors):
    texts, _ = authors
    [record] = measure(find(["red fox"], texts, lines="sentences"), texts, lines="sentences")
    assert record == measured("red fox", texts)[0]


def test_the_command_feeds_a_table(cli, authors):
    texts, table = authors
    flags = ["--metadata", table, "--by", "author", "--lines", "sentences"]
    done = cli("measure", texts, *flags, stdin="red fox\n")
    rows = cli("table", "--format", "csv", stdin=done.stdout).stdout.decode().splitlines()
    assert rows[0] == "expression,subcorpus,count,per_million,documents,keyness,log_ratio"
    expected = measured("red fox", texts, metadata=table, by="author")
    assert [float(row.split(",")[5]) for row in rows[1:]] == [r["keyness"] for r in expected]


def test_occurrences_do_not_carry_the_figures_of_one_part(tmp_path):
    written(tmp_path / "corpus" / "a.txt", "The red fox saw the dog.\n")
    written(tmp_path / "corpus" / "b.txt", "A red fox sat near the barn.\n")
    measured = measure(["red fox"], tmp_path / "corpus", by="file")
    found = list(find(measured, tmp_path / "corpus"))
    assert [record["sentence"][:5] for record in found] == ["The r", "A red"]
    assert not {"subcorpus", "keyness", "count", "mi"} & {name for r in found for name in r}


def test_find_takes_records_that_were_counted_in_another_way(mined):
    given = [record for record in mined if record["expression"] == "by and large"]
    recounted = [record | {"count": 1} for record in measure(given, by="file", inflect=True)]
    assert [use["id"] for use in find(recounted)] == [use["id"] for use in find(given)]


def test_signals_from_another_column_are_dropped(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("title,text\nHome at last,At last it rained at last.\n")
    [first] = measure(["at last"], path, language="en")
    signed = {"expression": "at last", "pmi": 3.0, "signature": first["signature"]}
    [same] = measure([signed], path, language="en")
    [other] = measure([signed], path, language="en", text_column="title")
    assert [(r["count"], r.get("pmi")) for r in (same, other)] == [(2, 3.0), (1, None)]
