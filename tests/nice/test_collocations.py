import gzip
import math
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from nltk.collocations import BigramCollocationFinder
from nltk.metrics import BigramAssocMeasures

from clonetk import UsageError, find, measure, table
from clonetk.records.schemas.expressions import ASSOCIATION_MEASURES

WORDS = ["red", "fox", "saw", "old", "dog", "near", "big", "barn"]


def corpus_of(folder, text, name="text.txt"):
    (folder / name).write_text(text, "utf-8")
    return folder / name


def counts(expression, corpus, field="collocate", **options):
    options = {f"{field}s": True, "language": "en"} | options
    return {record[field]: record["count"] for record in measure([expression], corpus, **options)}


def expected_figures(together, uses, total, words, span=1):
    """The manual's formulas, over the four cells."""
    dice = 14 + math.log2(2 * together / (uses + total))
    size, total, words = span * uses, span * total, span * words
    cells = [
        (together, size, total),
        (size - together, size, words - total),
        (total - together, words - size, total),
        (words - size - total + together, words - size, words - total),
    ]
    assert all(observed >= 0 for observed, _, _ in cells)
    chance = size * total / words
    return [
        math.log2(together / chance),
        (together - chance) / math.sqrt(together),
        2 * sum(o * math.log(o * words / (row * column)) for o, row, column in cells if o),
        dice,
        together / total - (size - together) / (words - total) if total < words else None,
        together / size - (total - together) / (words - size) if size < words else None,
    ]


def random_sentences(rng, number):
    """Each is its words, and whether a comma follows each."""
    sizes = [rng.randint(1, 14) for _ in range(number)]
    return [
        [(w, rng.random() < 0.2) for w in rng.choices(WORDS, range(8, 0, -1), k=k)] for k in sizes
    ]


def as_text(sentences):
    return "".join(" ".join(w + "," * comma for w, comma in each) + "\n" for each in sentences)


def words_near(sentences, node, left, right):
    near, uses = Counter(), 0
    for sentence in sentences:
        for at in range(len(sentence)):
            found = sentence[at : at + len(node)]
            if [word for word, _ in found] == node and not any(comma for _, comma in found[:-1]):
                uses += 1
                window = sentence[max(at - left, 0) : at] + sentence[at + len(node) :][:right]
                near.update(word for word, _ in window)
    return near, uses


@pytest.mark.parametrize("seed", range(6))
def test_collocates_equal_a_plain_count_in_each_part(tmp_path, seed):
    rng = random.Random(seed)
    books = {f"{name}.txt": random_sentences(rng, rng.randint(20, 60)) for name in "abc"}
    files = [corpus_of(tmp_path, as_text(sentences), name) for name, sentences in books.items()]
    nodes = ["red", "barn", "red fox", "red red"]
    for by in (None, "file"):
        window = rng.choice([(5, 5), (0, 1), (3, 0), (1, 2), (20, 20)])
        options = {"window": window, "by": by, "lines": "sentences", "language": "en"}
        records = list(measure(nodes, files, collocates=True, **options))
        parts = books if by else {None: [each for book in books.values() for each in book]}
        for node, (part, sentences) in ((n, p) for n in nodes for p in parts.items()):
            own = [r for r in records if (r["expression"], r.get("subcorpus")) == (node, part)]
            near, uses = words_near(sentences, node.split(), *window)
            totals = Counter(word for sentence in sentences for word, _ in sentence)
            assert sorted((r["collocate"], r["count"]) for r in own) == sorted(near.items())
            assert [r["log_dice"] for r in own] == sorted(r["log_dice"] for r in own)[::-1]
            for record in own:
                sizes = uses, totals[record["collocate"]], totals.total()
                names = "expression_count", "collocate_count", "corpus_words"
                assert tuple(map(record.get, names)) == sizes
                assert list(map(record.get, ASSOCIATION_MEASURES)) == pytest.approx(
                    expected_figures(record["count"], *sizes, sum(window)), abs=1e-9
                )


def test_shards_change_nothing(tmp_path, monkeypatch, shard_bytes):
    corpus = corpus_of(tmp_path, as_text(random_sentences(random.Random(0), 200)))
    found = []
    for size in (10**6, 300):
        monkeypatch.setenv("CLONETK_CACHE", str(tmp_path / str(size)))
        shard_bytes(size)
        options = {"lines": "sentences", "language": "en"}
        found.append(
            [
                *measure(["fox"], corpus, collocates=True, **options),
                *measure(["fox X dog"], corpus, fillers=True, **options),
            ]
        )
    assert len(list(tmp_path.glob("300/**/shard-*"))) > 3
    assert found[0] == found[1]


@pytest.fixture(params=["manual", "novel"])
def text(request):
    if request.param == "novel":
        novel = request.getfixturevalue("shared") / "novels" / "Barclay_Postern_1911.txt.gz"
        return gzip.decompress(novel.read_bytes()).decode()
    pages = sorted((Path(__file__).parents[2] / "docs").glob("commands/*.md"))
    return " ".join(page.read_text("utf-8") for page in pages)


@pytest.mark.parametrize("reach", [1, 4])
def test_nltk_gives_the_same_figures_on_a_real_text(tmp_path, text, reach):
    sentences = [re.findall("[a-z]+", sentence.lower()) for sentence in text.split(". ")]
    sentences = [words for words in sentences if words]
    corpus = corpus_of(tmp_path, "".join(" ".join(words) + "\n" for words in sentences))
    padded = [word for words in sentences for word in [*words, *[None] * reach]]
    finder = BigramCollocationFinder.from_words(padded, reach + 1)
    pairs = {pair: count for pair, count in finder.ngram_fd.items() if pair[0] in ("the", "with")}
    options = {"window": (0, reach), "lines": "sentences", "language": "en"}
    records = list(measure(["the", "with"], corpus, collocates=True, **options))
    assert len(pairs) > 200
    assert {(r["expression"], r["collocate"]): r["count"] for r in records} == pairs
    nltk = BigramAssocMeasures
    for record in records:
        pmi, t, g2, dice = (
            finder.score_ngram(formula, record["expression"], record["collocate"])
            for formula in (nltk.pmi, nltk.student_t, nltk.likelihood_ratio, nltk.dice)
        )
        # NLTK divides each count by the window's size.
        expected = [pmi, t * math.sqrt(reach), g2 * reach, 14 + math.log2(dice * reach)]
        found = [record[name] for name in ASSOCIATION_MEASURES[:4]]
        assert found == pytest.approx(expected, abs=1e-6)


def test_a_window_passes_commas_and_stops_at_a_sentence(tmp_path):
    corpus = corpus_of(tmp_path, "It rained. Cold, wet -- hand in hand, they went. Then home.\n")
    assert counts("hand", corpus, window=2) == dict(
        zip(["cold", "wet", "in", "hand", "they", "went"], [1, 1, 2, 2, 1, 1], strict=True)
    )
    assert counts("hand X hand", corpus, window="1,9") == {"wet": 1, "they": 1, "went": 1}


def test_inflect_pools_forms_but_guesses_at_no_homograph(tmp_path):
    corpus = corpus_of(tmp_path, "We shook hands. They shake hands. My left hand shakes. Leave.\n")
    records = measure(["hand"], corpus, collocates=True, window=(1, 0), inflect=True, language="en")
    found = [(r["collocate"], r["count"], r["collocate_count"]) for r in records]
    assert found == [("shake", 2, 3), ("left", 1, 1)]


def test_a_german_noun_is_told_by_its_capital(tmp_path):
    text = "Er sieht die Häuser. Er sah das Haus. Er sah die Schritte.\n"
    found = counts("sehen", corpus_of(tmp_path, text), window=(0, 2), inflect=True, language="de")
    assert found == {"der": 3, "haus": 2, "schritt": 1}


def test_a_corpus_with_lemmas_gives_each_token_its_own(tmp_path):
    sentences = ["left/leave home/home", "left/left home/home", "leaves/leave homes/home"]
    rows = (
        "".join(
            f"{at}\t{pair.replace('/', chr(9))}" + "\t_" * 7 + "\n"
            for at, pair in enumerate(sentence.split(), 1)
        )
        for sentence in sentences
    )
    corpus = corpus_of(tmp_path, "\n".join(rows), "text.conllu")
    records = measure(["home"], corpus, collocates=True, inflect=True, language="en")
    found = [(r["collocate"], r["count"], r["collocate_count"]) for r in records]
    assert found == [("leave", 2, 2), ("left", 1, 1)]


def test_where_counts_only_its_part_of_an_index(tmp_path):
    (texts := tmp_path / "texts").mkdir()
    first = corpus_of(texts, "A cold hand. Cold tea by the fire.\n", "a.txt")
    corpus_of(texts, "A cold hand. A warm hand by the fire. By the door.\n", "b.txt")
    list(find(["hand"], texts, language="en"))
    [index] = {path.parent for path in tmp_path.rglob("vocabulary.txt")}
    for expression, flag in (("hand", "collocates"), ("by X", "fillers")):
        part = measure([expression], index=index, where=["file=a.txt"], **{flag: True})
        alone = measure([expression], first, language="en", **{flag: True})
        assert [r | {"signature": ""} for r in part] == [r | {"signature": ""} for r in alone]


@pytest.mark.parametrize("by", [None, "file"])
def test_fillers_are_those_that_find_gives(tmp_path, by):
    sentences = random_sentences(random.Random(1), 150)
    corpus = corpus_of(tmp_path, as_text([[(w, False) for w, _ in each] for each in sentences]))
    options = {"lines": "sentences", "language": "en"}
    uses = list(find(["old X dog Y"], corpus, **options))
    records = list(measure(["old X dog Y"], corpus, fillers=True, by=by, **options))
    found = Counter((slot, text) for use in uses for slot, text in enumerate(use["fillers"], 1))
    assert {(r["slot"], r["filler"]): r["count"] for r in records} == found
    assert any(" " in record["filler"] for record in records)
    text = corpus.read_text()
    for record in records:
        total = len(re.findall(rf"\b(?={record['filler']}\b)", text))
        assert record["filler_count"] == total
        assert list(map(record.get, ASSOCIATION_MEASURES)) == pytest.approx(
            expected_figures(record["count"], len(uses), total, len(text.split()))
        )


def test_an_expression_with_nothing_is_reported(tmp_path, caplog):
    corpus = corpus_of(tmp_path, "Made by hand. Sent by post. Go by hand.\n")
    records = list(measure(["by X", "by hand", "in X"], corpus, fillers=True))
    assert [(r["filler"], r["count"]) for r in records] == [("hand", 2), ("post", 1)]
    assert "no fillers for 2 expressions" in caplog.text


def test_a_users_fields_go_on_and_earlier_figures_do_not(tmp_path):
    corpus = corpus_of(tmp_path, "Made by hand. Sent by post.\n")
    measured = measure([{"expression": "by", "id": 7, "note": "mine"}], corpus, by="file")
    collocates = list(measure(measured, corpus, collocates=True))
    assert (collocates[0]["id"], collocates[0]["note"]) == (7, "mine")
    assert not collocates[0].keys() & {"per_million", "documents", "subcorpus"}
    for record in (*measure(collocates, corpus), *find(collocates, corpus)):
        assert not record.keys() & {"collocate", "collocate_count", "expression_count"}


@pytest.mark.parametrize(
    "options",
    [
        *({"collocates": True, "window": bad} for bad in ("0,0", "-1,2", "a", (1, 2, 3), 1.5)),
        {"window": "2,2"},
        {"collocates": True, "fillers": True},
        {"bin": 10},
    ],
)
def test_flags_that_make_no_sense_are_refused(options):
    with pytest.raises(UsageError, match=r"--window|--fillers|--bin"):
        list(measure(["hand"], "unread.txt", **options))


def test_the_table_shows_the_top_of_each_list(tmp_path):
    corpus = corpus_of(tmp_path, "Made by hand. Sent by post. Go by hand.\n")
    records = list(measure(["by", "hand"], corpus, collocates=True, window="1,1"))
    lines = table(records, limit=1, columns="count,collocate_count", format="csv").splitlines()
    assert lines == ["expression,collocate,count,collocate_count", "by,hand,2,2", "hand,by,2,3"]
    assert "logDice" in table(records)


def test_a_long_list_leaves_rare_words_out_of_the_default_table():
    records = [{"expression": "by", "collocate": f"w{n}", "count": 1 + n % 3} for n in range(90)]
    lines = table(records, columns="count", format="csv").splitlines()
    assert lines[1:] == [f"by,w{n},3" for n in range(2, 60, 3)]
    assert len(table(records, limit=0, format="csv").splitlines()) == 91
