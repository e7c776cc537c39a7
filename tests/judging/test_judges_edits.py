"""What a judge may write beside yes and no: "?", a citation form, or a row of their own."""

import csv
import io

import pytest

import clonetk

LISTED = ["spite of", "made up his mind", "made up her mind", "at last"]
TEXT = (
    "In spite of the rain he made up his mind. She made up her mind at last. "
    "He took the old house for granted. They take it for granted, by and large. "
    "The spite of the cook was plain. In spite of it we left, by and large. "
)


def blank_sheet(records=LISTED, **options):
    given = [{"expression": item} if isinstance(item, str) else item for item in records]
    text = clonetk.sheet(given, **options).removeprefix("\ufeff")
    return list(csv.DictReader(io.StringIO(text)))


def judged(verdicts, corrections=(), added=(), records=LISTED):
    rows = blank_sheet(records)
    for row, verdict in zip(rows, verdicts, strict=True):
        row["verdict" if "verdict" in row else "rating"] = verdict
    for row, correction in zip(rows, corrections, strict=False):
        row["citation form"] = correction
    return rows + [{"expression": text, "verdict": verdict} for text, verdict in added]


@pytest.fixture
def save(tmp_path):
    def write(rows, encoding="utf-8"):
        path = tmp_path / f"judge {len(list(tmp_path.iterdir()))}.csv"
        with open(path, "w", encoding=encoding, errors="replace", newline="") as file:
            writer = csv.DictWriter(file, max(rows, key=len))
            writer.writeheader()
            writer.writerows(rows)
        return path

    return write


@pytest.fixture(scope="module")
def candidate(tmp_path_factory):
    """A record with all the fields of a mined one, for "spite of"."""
    corpus = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    corpus.write_text(TEXT * 30)
    mined = clonetk.mine_nice(
        corpus, top=0, theta=1, keep_all=True, workers=1, index=corpus.with_name("index")
    )
    return mined[0] | {"expression": "spite of", "count": 90}


def fields(records, *names):
    return [tuple(map(record.get, names)) for record in records]


def test_a_question_mark_is_neither_yes_nor_no_nor_blank(cli, save):
    sheets = save(judged(["y", "?", " ？", ""])), save(judged("yyny"))
    result = cli("tally", *sheets, "--keep-all", "--blank-is-no")
    assert fields(result.records, "accepted", "votes", "judges", "unsure") == [
        (True, 2, 2, 0),
        (None, 1, 1, 1),
        (False, 0, 1, 1),
        (False, 1, 2, 0),
    ]
    # Over the first and last rows: pairs agree in 1/2, and by chance in 9/16 + 1/16.
    assert result.records[0]["kappa"] == pytest.approx(-1 / 3)
    assert '"?" in 2 rows' in result.stderr and 'because of a "?"' in result.stderr
    assert "1 blank verdict" in cli("tally", *sheets, "--partial").stderr
    assert "unsure" not in clonetk.tally(save(judged("yyyy", records=result.records)))[1]


def test_a_question_mark_is_no_rating(save):
    translations = [
        {"expression": "at last", "sentence": text, "language": "fr", "translation": "enfin"}
        for text in "abcd"
    ]
    scores = clonetk.tally(save(judged(["2", "1", "?", ""], records=translations)))
    assert fields(scores, "score", "n", "unsure", "blank") == [(75, 2, 1, 1)] * 2


def test_ticks_that_a_code_page_turned_into_question_marks(save):
    for verdicts, message in ((["✓", "", "✓", ""], "only answer"), ("✓x✓x", "may mean no")):
        with pytest.raises(clonetk.DataError, match=message):
            clonetk.tally(save(judged(verdicts), "cp1252"), blank_is_no=True)
    sheet = save(judged("✓n✓n"), "cp1252")
    with pytest.raises(clonetk.DataError, match=r"no yes.*--partial"):
        clonetk.tally(sheet)
    assert clonetk.tally(sheet, partial=True) == []


def test_most_of_the_correcting_judges_decide(save, caplog):
    corrections = [
        ["in spite of", "make up one’s mind", "make up her mind", "at last"],
        ["In  spite of", "", "make up one's mind", "at long last"],
        ["spite", "", "", "at last"],
    ]
    records = clonetk.tally([save(judged("yyyy", own)) for own in corrections])
    assert fields(records, "expression", "original_expression") == [
        ("in spite of", "spite of"),
        ("make up one's mind", "made up his mind"),
        ("made up her mind", None),
        ("at last", None),
    ]
    assert records[2]["corrections"] == ["make up her mind", "make up one's mind"]
    assert 'corrections of "made up her mind" differ' in caplog.text


def test_rows_corrected_to_one_name_become_one_entry_with_all_their_forms(save):
    sheet = save(judged("yyyy", ["at last", "make up one's mind", "make up one's mind"]))
    assert fields(clonetk.tally(sheet), "expression", "forms") == [
        ("at last", ["spite of", "at last"]),
        ("make up one's mind", ["made up his mind", "made up her mind"]),
    ]
    assert len(clonetk.tally(sheet, keep_all=True)) == 4


@pytest.mark.parametrize("forms", [("une part", "d'une part"), ("一举", "一举两得")])
def test_the_counts_of_forms_within_each_other_are_not_added(save, forms):
    mined = [{"expression": form, "count": 5, "signature": "s"} for form in forms]
    [record] = clonetk.tally(save(judged("yy", ["autre"] * 2, records=mined)))
    assert record["form_counts"] == [5, 5] and "count" not in record


@pytest.mark.parametrize(
    ("form", "correction", "count"),
    [("for god's sake", "for god's sake!", 5), ("d'une part", "une part", None)],
)
def test_a_count_survives_added_punctuation_but_no_dropped_word(save, form, correction, count):
    mined = [{"expression": form, "count": 5, "signature": "s"}]
    [record] = clonetk.tally(save(judged("y", [correction], records=mined)))
    assert record.get("count") == count


def test_a_corrected_record_keeps_its_uses_and_an_added_one_is_counted(save, candidate):
    measured = clonetk.substitute([candidate | {"mine": 1}], semantic=False)
    rows = judged("y", ["(in) spite of sth"], [("take sth for granted", "")], records=measured)
    records = clonetk.tally(save(rows))
    stale = {"id", "pmi", "score", "naturalness", "substitutions"}
    assert not stale & set(records[0]) and records[0]["mine"] == 1
    assert fields(records[:1], "forms", "count") == [(["spite of"], 90)]
    assert [record["count"] for record in clonetk.substitute(records, semantic=False)] == [90, 30]

    [again] = clonetk.tally(save(judged("y", ["despite"], records=records[:1])))
    assert (again["original_expression"], again["count"]) == ("spite of", 90)
    assert len(list(clonetk.find([again], min_words=0))) == 90


def test_a_name_that_is_part_of_the_old_one_is_counted_afresh(save, candidate):
    [record] = clonetk.tally(save(judged("y", ["spite"], records=[candidate])))
    assert not {"forms", "count"} & set(record)


@pytest.mark.parametrize(
    ("old", "new", "uses"),
    [
        ("spite of", "in spite of", 60),
        ("spite of", "in spite of the", 30),
        ("and large", "by and large", 60),
        ("at last", "at long last", 0),
        ("up her mind", "made up sb's mind", 60),
        ("the X of", "the X of the cook", 30),
        ("X for granted", "take X for granted", 30),
    ],
)
def test_a_longer_name_is_counted_afresh(save, candidate, old, new, uses):
    listed = candidate if old == "spite of" else {"expression": old, "index": candidate["index"]}
    [record] = clonetk.tally(save(judged("y", [new], records=[listed])))
    assert not {"forms", "count", "example"} & set(record)
    assert [each["count"] for each in clonetk.measure([record])] == [uses]


@pytest.mark.parametrize(
    ("listed", "uses"),
    [
        ({"expression": "made up her mind"}, 30),
        (
            {"expression": "make up her mind", "forms": ["made up her mind"], "form_counts": [30]},
            30,
        ),
        ({"expression": "make up her mind"}, 0),
    ],
)
def test_an_inflected_entry_keeps_its_uses_under_an_infinitive(save, candidate, listed, uses):
    listed = listed | {"index": candidate["index"]}
    [record] = clonetk.tally(save(judged("y", ["to make up her mind"], records=[listed])))
    assert [each["count"] for each in clonetk.measure([record])] == [uses]


def test_a_change_of_case_keeps_the_counts(save, candidate):
    [record] = clonetk.tally(save(judged("y", ["Spite of"], records=[candidate])))
    assert (record["expression"], record["count"]) == ("Spite of", 90)


def test_added_rows(cli, save):
    first = judged("yynn", added=[("by and large", ""), ("so far", "yes")])
    second = judged("ynnn", added=[("By and large", "y")])
    result = cli("tally", save(first), save(second[::-1]), "--keep-all")
    assert fields(result.records[3:], "expression", "accepted", "votes", "added") == [
        ("at last", False, 0, None),
        ("by and large", True, 2, True),
        ("so far", None, 1, True),
    ]
    # Without the added rows: pairs agree in 3/4, and by chance in 9/64 + 25/64.
    assert result.records[0]["kappa"] == pytest.approx(7 / 15)
    assert 'adds 2 rows, first "by and large"' in result.stderr
    assert "lacks" not in result.stderr and "among the added rows" in result.stderr


def with_column(rows, name, change):
    for row, cell in zip(rows, change([row.get(name, "") for row in rows]), strict=True):
        row[name] = cell
    return rows


SHOWN = [{"expression": text, "example": f"So {text}."} for text in LISTED]


@pytest.mark.parametrize(
    ("added", "column", "change", "message"),
    [
        ([("at once", "y")], "expression", sorted, "A2: .* sort"),
        ([("at once", "y")], "record", lambda cells: ["", *cells[:-1]], "A3: .* sort"),
        ([], "record", lambda cells: ["", *cells[1:]], 'row 2 seems to have lost its "record"'),
        ([], "record", lambda cells: [""] * 4, 'every "record" cell is empty'),
        ([], "expression", lambda cells: ["in spite of", *cells[1:]], '"citation form"'),
        ([], "citation form", lambda cells: ["???", *cells[1:]], "D2: .* has no words"),
        ([("At Last", "y")], "record", list, "row 6 repeats row 5"),
        ([("", "y")], "record", list, "I6: the cell holds no record"),
        ([("total", "3")], "record", list, 'B6: "3" is not a verdict'),
    ],
)
def test_a_damaged_sheet_does_not_pass_for_an_edited_one(save, added, column, change, message):
    rows = with_column(judged("ynyn", added=added, records=SHOWN), column, change)
    with pytest.raises(clonetk.DataError, match=message):
        clonetk.tally(save(rows))


def test_patterns_show_their_forms_and_sentences(candidate):
    pooled = {
        "expression": "make up one's mind",
        "forms": ["made up his mind", "made up her mind"],
        "form_counts": [30, 30],
        "example": "He made up his mind.",
    }
    records = [pooled, "take X for granted", "make up his mind", "..."]
    rows = blank_sheet(records, index=candidate["index"])
    assert rows[0]["forms"] == "made up his mind (30) | made up her mind (30)"
    assert rows[0]["example 1"] == "He [[made up his mind]]."
    assert rows[0]["example 2"] == "In spite of the rain he [[made up his mind]]."
    assert rows[1]["example 1"] == "They [[take it for granted]], by and large."
    assert rows[2]["example 1"] == rows[0]["example 2"]
    assert rows[3]["example 1"] == rows[3]["forms"] == ""
    assert "forms" not in blank_sheet()[0]


def test_substitutions_in_a_record(candidate):
    own = candidate | {"substitutions": ["cheeks of"]}
    measured = own | {"substitution_counts": [0]}
    assert blank_sheet([own])[0]["substitutions"] == "cheeks of"
    assert "cheeks" not in blank_sheet([measured])[0]["substitutions"]
    assert blank_sheet([measured | {"index": None}])[0]["substitutions"] == "cheeks of (0)"
