import gzip
import random
import re
from xml.etree import ElementTree

import pytest

from clonetk import export, find, mask, read_dataset

TEXT = "At long last, she let go."


def found(phrase, sentence=TEXT, **fields):
    start = sentence.index(phrase)
    span = [start, start + len(phrase)]
    return {"expression": phrase.lower(), "sentence": sentence, "span": span, **fields}


def read_back(saved, records, to):
    rows = read_dataset(saved(export(records, to=to)), language="en")
    return list(mask(rows, keep_literal=True, keep_leaks=True))


def spans(records, *fields):
    return sorted([record[field] for field in ("sentence", "span", *fields)] for record in records)


def test_cupt_joins_a_sentences_occurrences():
    records = [found("let go", source="a b.txt"), found("At long last", source="a b.txt")]
    records.append(found("long last", source="a b.txt", predicted_usage="literal"))
    assert export(records, to="cupt").replace("\t_" * 7, "").splitlines() == [
        "# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC PARSEME:MWE",
        "# source_sent_id = . a_b.txt 1",
        "# text = At long last, she let go.",
        "# expression_1 = at long last",
        "# expression_2 = long last",
        "# label_predicted_2 = true",
        "# expression_3 = let go",
        "1\tAt\t_\t1:IDIOM",
        "2\tlong\t_\t1;2:LITERAL",
        "3\tlast\tSpaceAfter=No\t1;2",
        "4\t,\t_\t*",
        "5\tshe\t_\t*",
        "6\tlet\t_\t3:IDIOM",
        "7\tgo\tSpaceAfter=No\t3",
        "8\t.\t_\t*",
        "",
    ]


@pytest.mark.parametrize(
    ("records", "tags"),
    [
        ([found("long last"), found("At long last")], "BIIOOOOO OBIOOOOO"),
        ([found("she let"), found("At long"), found("long last")], "OBIOBIOO BIOOOOOO"),
        ([found("last, she"), found("long last")], "OBIOOOOO OOBIIOOO"),
        ([found("At long last", usage="literal"), found("long last")], "OBIOOOOO BIIOOOOO"),
    ],
)
def test_bio_repeats_a_sentence_for_occurrences_that_overlap(cli, records, tags):
    for order in (records, records[::-1]):
        result = cli("export", "--to", "bio", stdin=order)
        assert "".join(re.findall(r"\t(.)", result.stdout.decode())) == tags.replace(" ", "")
        assert "Repeated 1 sentence" in result.stderr


def test_xml_nests_what_it_can(cli):
    records = [found("long", figurative_probability=0.0), found("At long last"), found("last, she")]
    result = cli("export", "--to", "xml", stdin=[*records, records[1]])
    assert result.stdout.decode().splitlines()[2] == (
        '<s n="1"><mwe expression="at long last">At <mwe expression="long" '
        'figurative_probability="0.0">long</mwe> last</mwe>, she let go.</s>'
    )
    assert result.stdout.decode().splitlines()[3] == (
        '<s n="2">At long <mwe expression="last, she">last, she</mwe> let go.</s>'
    )
    assert "1 repeat" in result.stderr


def test_a_predicted_label_stays_one(saved):
    records = [found("let go", predicted_usage="literal"), found("At long last", usage="literal")]
    records.append(found("long last", usage="figurative", label_predicted=True))
    examples = read_back(saved, records, "cupt")
    assert [(e["usage"], e.get("label_predicted")) for e in examples] == [
        ("literal", None),
        ("figurative", True),
        ("literal", True),
    ]
    assert 'expression="long last" predicted_usage="figurative">' in export(records, to="xml")


def test_a_predicted_label_stays_one_in_bio(saved):
    usages = (
        {"predicted_usage": "figurative"},
        {"usage": "literal"},
        {"predicted_usage": "literal"},
    )
    records = [found("let go", f"She let go of {n}.", **usage) for n, usage in enumerate(usages)]
    assert [(e["usage"], e.get("label_predicted")) for e in read_back(saved, records, "bio")] == [
        ("figurative", True),
        ("literal", None),
        ("literal", True),
    ]
    assert {line.count("\t") for line in export(records, to="bio").splitlines() if line} == {1}
    harvested = [found("let go", f"She let go of {n}.", **usages[0]) for n in range(20)]
    assert {example["split"] for example in read_back(saved, harvested, "bio")} == {"train"}


def test_text_stays_text_in_xml(cli):
    text, name = "a <mwe> & ]]> \r\n\t&amp; \x1b[0m \x9b", "\"'></mwe><x\n"
    result = cli("export", "--to", "xml", stdin=[found("&", text, expression=name, source=name)])
    (sentence,) = ElementTree.fromstring(result.stdout)
    assert "".join(sentence.itertext()) == text.replace("\x1b", "\ufffd")
    assert [(e.text, e.get("expression")) for e in sentence] == [("&", name)]
    assert sentence.get("source") == name and "XML forbids" in result.stderr


def test_sentences_come_in_corpus_order_and_copies_stay_apart():
    places = [("b", 1), ("a", 10), ("a", 9)]
    records = [found("let go", source=source, line=line) for source, line in places]
    sentences = ElementTree.fromstring(export(records, to="xml"))
    assert [(s.get("source"), int(s.get("line"))) for s in sentences] == sorted(places)


PIECES = ["the", "Ice", "don't", "n’t", "été", "e\u0301", "1", "2-3", "O", "B-X", "word", "tag"]
PIECES += [
    "冰",
    "打破",
    "👍🏽",
    "#",
    "=",
    '"',
    '""',
    "‘",
    ",",
    ".",
    "...",
    "(",
    "--",
    "_",
    "*",
    ";",
]


def random_sentence(rng):
    """Occurrences in one sentence of awkward tokens, spaced in any way."""
    text, words = "", []
    for piece in ["We", "saw", *rng.choices(PIECES, k=rng.randint(1, 12))]:
        spaces = ["", " ", " ", " ", "  ", "\xa0"] if len(words) > 1 else [" "]
        if text and not (piece[0].isalpha() and (text[-1].isalpha() or text[-1] == "\u0301")):
            text += rng.choice(spaces)
        elif text:
            text += " "
        words.append((len(text), len(text) + len(piece)))
        text += piece
    records = []
    for number in range(rng.randint(1, 3)):
        first = rng.randrange(len(words))
        span = [words[first][0], words[rng.randrange(first, len(words))][1]]
        usage = rng.choice(["figurative", "literal"])
        if text[slice(*span)].strip("_- \xa0") and all(span != r["span"] for r in records):
            records.append({"task": f"t{number}", "sentence": text, "span": span, "usage": usage})
    return records


@pytest.mark.parametrize("to", ["cupt", "bio"])
def test_spans_survive_a_round_trip(saved, to):
    rng = random.Random(0)
    fields = ("usage", "task") if to == "cupt" else ("usage",)
    for _ in range(40):
        records = [found("go", usage="figurative", task="go", line=99)]
        for line in range(8):
            records += [{**r, "line": line} for r in random_sentence(rng)]
        assert spans(read_back(saved, records, to), *fields) == spans(records, *fields)


@pytest.mark.parametrize("to", ["cupt", "bio"])
def test_a_span_inside_a_word_and_a_line_break(saved, to):
    (example,) = read_back(saved, [found("the ice", "She\tbroke\nthe ice's crust")], to)
    assert example["input"] == "She broke <mask>'s crust"


def test_offsets_outlive_a_change_of_unicode_form(cli):
    records = [found("On", "On ice, Zoé let go"), found("let go", "On ice, Zoé let go")]
    decomposed = [{**r, "sentence": r["sentence"].replace("é", "e\u0301")} for r in records]
    assert export(decomposed, to="xml") == export(records, to="xml").replace("é", "e\u0301")
    assert "inside a word" in cli("export", "--to", "xml", stdin=[found("las")]).stderr


def test_gaps_are_left_unmarked_in_cupt_and_must_fit(cli, saved):
    record = found("let it go", "I let it go", mwe_category="VID", gaps=[[6, 8]])
    (example,) = read_back(saved, [record], "cupt")
    assert (example["gaps"], example["mwe_category"]) == ([[6, 8]], "VID")
    edited = cli("export", "--to", "cupt", stdin=[{**record, "span": [2, 5]}])
    assert edited.code == 1 and "line 1: the gaps" in edited.stderr


@pytest.mark.parametrize("name", ["parseme-fr.cupt", "id10m-en.tsv"])
def test_published_files_survive_a_round_trip(shared, saved, name):
    path = shared / "tagged" / f"{name}.gz"
    examples = list(mask(read_dataset(path), keep_leaks=True))
    openings = re.findall(
        rb"[\t;]\d:[A-Z][\w.]+(?=[;\n])|\tB-IDIOM", gzip.decompress(path.read_bytes())
    )
    assert len(examples) == len(openings)
    fields = ("task", "gaps", "mwe_category")
    assert spans(read_back(saved, examples, "cupt"), *fields) == spans(examples, *fields)
    assert spans(read_back(saved, examples, "bio"), "gaps") == spans(examples, "gaps")


def test_a_file_is_never_half_written(cli, tmp_path):
    out = tmp_path / "new" / "a.xml"
    bad = cli("export", "--to", "xml", "--out", out, stdin=[found("go"), {"sentence": "x"}])
    assert bad.code == 1 and not out.parent.exists()
    assert cli("export", "--to", "xml", "--out", out, stdin=[found("go")]).stdout == b""
    assert out.read_text() == export([found("go")], to="xml")
    assert list(out.parent.iterdir()) == [out]


def test_a_list_of_expressions_is_sent_to_find(cli):
    assert "clonetk find" in cli("export", "--to", "bio", stdin=[{"expression": "let go"}]).stderr


@pytest.mark.parametrize(
    ("fields", "tag"),
    [
        ({"usage": "Literal"}, "LITERAL"),
        ({"usage": "informal", "predicted_usage": "literal"}, "LITERAL"),
        ({"usage": "idiomatic", "predicted_usage": "literal"}, "IDIOM"),
        ({"usage": 0}, "IDIOM"),
        ({"usage": "figurative", "mwe_category": "LITERAL"}, "IDIOM"),
    ],
)
def test_a_usage_is_read_as_mask_reads_it(fields, tag):
    assert f"let\tB-{tag}\n" in export([found("let go", **fields)], to="bio")


def test_the_gaps_of_a_loose_search_stay_unmarked(saved, tmp_path):
    (tmp_path / "a.txt").write_text("In the end we buried all the hatchets there.\n")
    records = list(find(["bury the hatchet"], tmp_path / "a.txt", loose=True, language="en"))
    for given in (records, list(mask(records))):
        assert given[0]["gaps"] == [[21, 24]]
        assert "\nall\to\nthe\tI-IDIOM\n" in export(given, to="bio")
        assert "\tall\t_\t*\n" in export(given, to="cupt").replace("\t_" * 7, "")
        assert ">buried <gap>all</gap> the hatchets</mwe>" in export(given, to="xml")
        for to in ("cupt", "bio"):
            assert spans(read_back(saved, given, to), "gaps") == spans(given, "gaps")


def test_xml_nests_an_occurrence_in_a_gap_and_repeats_one_that_crosses_it():
    text = "We took it all in stride"
    outer = found("took it all in stride", text, mwe_category="VID", gaps=[[8, 14]])
    root = ElementTree.fromstring(export([outer, found("it all", text)], to="xml"))
    assert [each.text for each in root.findall("s/mwe/gap/mwe")] == ["it all"]
    root = ElementTree.fromstring(export([outer, found("all in", text)], to="xml"))
    assert ["".join(each.itertext()) for each in root] == [text, text]
