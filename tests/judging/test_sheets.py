import csv
import io
import shutil
import subprocess

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clonetk
from clonetk.records.spreadsheet import pack, to_csv, unpack

CANDIDATES = [
    {"id": "007", "expression": "as far as i know", "example": "As far as I know, he left."},
    {"expression": "a second glance", "pmi": 1 / 3, "extra": {"kept": [1, None]}},
    {"expression": "may 1", "example": '=HYPERLINK("x");-1+1\nmay 1 came'},
    {"expression": "जहाँ तक"},
]
TRANSLATIONS = [
    {
        "id": str(number),
        "expression": sentence[start:end],
        "sentence": sentence,
        "span": [start, end],
        "language": language,
        "translation": translation,
        "system": "mt",
    }
    for number, (sentence, start, end, language, translation) in enumerate(
        [
            ("=1+1 is two, of course.", 13, 22, "hi", "=1+1 बेशक दो है।"),
            ("- Yes, of course.", 7, 16, "hi", "- हाँ, बेशक।"),
            ('He came "at last"; +2.', 9, 16, "hi", "वह आख़िरकार आया।"),
            ("@home, of course.", 7, 16, "te", "@ఇంట్లో, తప్పకుండా."),
        ]
    )
]


def rows_of(records, **options):
    return list(csv.reader(io.StringIO(clonetk.sheet(records, **options).removeprefix("\ufeff"))))


def filled(records, answers):
    rows = rows_of(records)
    column = rows[0].index("rating" if "rating" in rows[0] else "verdict")
    for row, answer in zip(rows[1:], answers, strict=True):
        row[column] = answer
    return rows


@pytest.fixture
def save(tmp_path):
    def write(rows, encoding="utf-8", delimiter=","):
        path = tmp_path / f"judge {len(list(tmp_path.iterdir()))}.csv"
        with open(path, "w", encoding=encoding, errors="replace", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
        return path

    return write


def restored(results, originals):
    return [
        {field: result[field] for field in original}
        for result, original in zip(results, originals, strict=True)
    ]


def test_a_sheet_shows_what_a_judge_needs(cli):
    output = cli("sheet", "--examples", 1, stdin=CANDIDATES).stdout
    assert output.startswith(
        b"\xef\xbb\xbfexpression,verdict,comment,citation form,example 1,substitutions,record\r\n"
        b'as far as i know,,,,"[[As far as I know]], he left.",,ctk1'
    )
    assert rows_of(TRANSLATIONS, language="te")[1][:6] == [
        *["of course", "te", "'@home, [[of course]].", "'@ఇంట్లో, తప్పకుండా."],
        *["", ""],
    ]


@given(st.lists(st.text(' \t\r\n=+-@,;"a＝\x1b'), min_size=1, max_size=3), st.sampled_from(",;"))
def test_no_cell_is_a_formula_whichever_separator_is_assumed(cells, separator):
    text = to_csv([cells], separator)
    assert text.count("\n") == 1 and "\x1b" not in text
    for assumed in ",;\t":
        for cell in next(csv.reader([text.rstrip()], delimiter=assumed)):
            assert not cell.startswith(tuple("=+-@＝\t\r"))


@given(st.dictionaries(st.text(), st.text() | st.floats(0, 1) | st.none(), max_size=4), st.data())
def test_a_packed_record_comes_back_whole_or_not_at_all(record, data):
    cell = pack(7, 9, record)
    assert unpack(cell) == unpack(f" {cell.upper()} ") == (7, 9, record)
    with pytest.raises(ValueError):
        unpack(cell[: data.draw(st.integers(0, len(cell) - 1))])


def test_every_judge_must_accept(cli, save):
    answers = ["yyyn", "yynn", "ynnn"]
    sheets = [save(filled(CANDIDATES, judge)) for judge in answers]
    result = cli("tally", *sheets)
    assert restored(result.records, CANDIDATES[:1]) == CANDIDATES[:1]
    assert result.records[0]["kappa"] == pytest.approx(1 / 3)
    assert "kappa is 0.333" in result.stderr
    assert [r["votes"] for r in cli("tally", *sheets, "--min-votes", 2).records] == [3, 2]
    assert cli("tally", *sheets, "--min-votes", 4).code == 2
    assert cli("tally", sheets[0], sheets[0]).records[0]["judges"] == 1


@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("utf-8-sig", ";"), ("utf-16", "\t"), ("cp1252", ",")]
)
def test_sheets_as_they_are_saved(save, encoding, delimiter):
    header, *rows = filled(CANDIDATES, ["Y", " yes ", "x", "1"])
    header[1] = "Verdict (y/n)"
    rearranged = [["Judged on Monday"], [], *(row[::-1] for row in [header, *rows[::-1]]), []]
    records = clonetk.tally(save(rearranged, encoding, delimiter), blank_is_no=True)
    assert restored(records, CANDIDATES) == CANDIDATES


def test_a_sheet_that_was_opened_in_the_wrong_encoding(save):
    rows = [[cell.encode().decode("latin-1") for cell in row] for row in filled(CANDIDATES, "yyyy")]
    assert restored(clonetk.tally(save(rows)), CANDIDATES) == CANDIDATES


def test_a_workbook_with_numbers_and_truth_values(tmp_path):
    book = openpyxl.Workbook()
    for row in filled(CANDIDATES, [True, 0, 1.0, False]):
        book.active.append(row)
    book.save(tmp_path / "judge.xlsx")
    results = clonetk.tally(tmp_path / "judge.xlsx", keep_all=True)
    assert [result["accepted"] for result in results] == [True, False, True, False]


@pytest.mark.parametrize(
    "own",
    [
        {"translation": "bien sûr"},
        {"translation": None, "language": "en"},
        {"accuracy": 0.5, "n": 2},
        {"prediction": "yes", "target": "no"},
    ],
)
def test_a_candidate_stays_one_whatever_other_fields_it_has(save, own):
    candidates = [CANDIDATES[0] | own, CANDIDATES[1], CANDIDATES[2] | own]
    rows = filled(candidates, "yyn")
    assert rows[0][1] == "verdict"
    assert restored(clonetk.tally(save(rows)), candidates[:2]) == candidates[:2]


@pytest.mark.parametrize("own", [{"naturalness": 0.5}, {"task": "idioms", "target": "at last"}])
def test_a_translation_stays_one_whatever_other_fields_it_has(save, own):
    rows = filled([record | own for record in TRANSLATIONS[:2]], "21")
    assert clonetk.tally(save(rows))[0]["score"] == 75


def test_a_blank_is_not_a_no(cli, save):
    sheets = save(filled(CANDIDATES, ["y", "", "", "n"])), save(filled(CANDIDATES, "yynn"))
    result = cli("tally", *sheets, "--keep-all")
    assert [record["accepted"] for record in result.records] == [True, None, False, False]
    assert result.records[0]["kappa"] == 1
    assert "2 blank verdicts, first in row 3" in result.stderr and "Undecided" in result.stderr
    records = cli("tally", *sheets, "--keep-all", "--blank-is-no").records
    assert [record["accepted"] for record in records] == [True, False, False, False]


def test_an_unfinished_sheet_is_refused_only_where_its_blanks_would_decide(cli, save):
    half, whole = save(filled(CANDIDATES, ["y", "n", "", ""])), save(filled(CANDIDATES, "yyyn"))
    refused = cli("tally", half, whole)
    assert (refused.code, refused.stdout) == (1, b"")
    assert '1 row undecided, first "may 1"' in refused.stderr and "--partial" in refused.stderr
    [record] = cli("tally", half, whole, "--partial").records
    assert record["tally_signature"].endswith("|partial:yes")
    assert len(cli("tally", half, save(filled(CANDIDATES, "yynn"))).records) == 1


def test_deleted_rows_are_refused_unless_other_sheets_settle_them(cli, save):
    rows = filled(CANDIDATES, "yyyy")
    whole, short = save(rows), save(rows[:-1])
    assert "1 row undecided" in cli("tally", whole, short).stderr
    assert "lacks 1 row of the 4" in cli("tally", short, "--keep-all").stderr
    assert len(cli("tally", whole, short, "--partial").records) == 3
    assert len(cli("tally", whole, short, "--min-votes", 1).records) == 4
    head, *rows = filled(TRANSLATIONS, "2220")
    hindi, telugu = save([head, *rows[:3]]), save([head, rows[3]])
    assert [score["score"] for score in cli("tally", hindi, telugu).records[:2]] == [100, 0]
    other = save(filled([record | {"system": "other"} for record in TRANSLATIONS], "2222"))
    assert "lacks 1 row of the 4" in cli("tally", hindi, other).stderr


def test_a_translation_that_was_cut_off_is_shown_and_counted_as_such(save):
    rows = filled([TRANSLATIONS[1] | {"status": "truncated"}, TRANSLATIONS[2]], "02")
    assert [row[3] for row in rows[1:]] == ["(cut off) - हाँ, बेशक।", "वह आख़िरकार आया।"]
    assert clonetk.tally(save(rows))[0].items() >= {"score": 50, "cut_off": 1}.items()


@pytest.mark.parametrize("answer", ["", "?"])
def test_a_failed_translation_does_not_drop_out_of_the_score(save, answer):
    records = [TRANSLATIONS[1] | {"translation": "", "status": "refused"}, TRANSLATIONS[2]]
    unrated = save(filled(records, [answer, "2"]))
    with pytest.raises(clonetk.DataError, match="1 empty translation"):
        clonetk.tally(unrated)
    assert clonetk.tally(unrated, partial=True)[0]["score"] == 100
    assert clonetk.tally(save(filled(records, "02")))[0]["score"] == 50


def test_translation_scores(cli, save):
    first = save(filled(TRANSLATIONS, ["2", "1,0", "२", "0"]))
    second = save(filled(TRANSLATIONS, ["2E+00", "", "2.0", ""]))
    records = cli("tally", first, second).records
    fields = ("language", "expression", "score", "n", "blank", "imperfect")
    assert [tuple(map(record.get, fields)) for record in records] == [
        ("hi", None, 90, 5, 1, 1),
        ("te", None, 0, 1, 1, 1),
        ("hi", "of course", pytest.approx(250 / 3), 3, 1, None),
        ("hi", "at last", 100, 2, 0, None),
        ("te", "of course", 0, 1, 1, None),
    ]
    assert [records[0][f"rated_{rating}"] for rating in range(3)] == [0, 1, 4]


def test_two_settings_of_one_system_do_not_share_a_score(save):
    greedy, beams = (
        [record | {"translation": name, "translation_signature": name} for record in TRANSLATIONS]
        for name in ("beams:1", "beams:4")
    )
    with pytest.raises(clonetk.DataError, match=r"two settings.*--system"):
        clonetk.sheet(greedy + beams)
    with pytest.raises(clonetk.DataError, match="two settings"):
        clonetk.tally([save(filled(greedy, "0000")), save(filled(beams, "2222"))])
    named = greedy[:2] + [record | {"system": "wide"} for record in beams[:2]]
    scores = clonetk.tally(save(filled(named, "0022")))[:2]
    assert [(score["system"], score["score"]) for score in scores] == [("mt", 0), ("wide", 100)]
    assert clonetk.tally(save(filled(greedy[:1] + beams[1:2], "02")))[0]["score"] == 50


def edited(rows, row, column, change):
    rows[row][column] = change(rows[row][column])
    return rows


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (lambda: filled(CANDIDATES, ["y", "maybe", "n", "n"]), 'cell B3: "maybe" is not a verdict'),
        (lambda: filled(CANDIDATES, "y-nn"), 'cell B3: "-" is not a verdict'),
        (lambda: filled(TRANSLATIONS, ["2", "2", "1.5", "3"]), 'cell E4: "1.5" is not a rating'),
        (lambda: filled(CANDIDATES, "✓x✓x"), "cell B3: .* may mean no"),
        (lambda: filled(CANDIDATES, ["y", "x", "", "x"]), "B3: .* may mean no.*--blank-is-no"),
        (lambda: rows_of(CANDIDATES), "no verdict is filled in"),
        (lambda: edited(filled(CANDIDATES, "yyyy"), 1, -1, lambda c: c[:-8]), "I2: .* damaged"),
        (lambda: edited(filled(CANDIDATES, "yyyy"), 2, 0, lambda c: "may 1"), "A3: .* sort"),
        (lambda: edited(filled(TRANSLATIONS, "2222"), 1, 2, lambda c: "Yes"), "C2: .* sort"),
        (lambda: edited(filled(CANDIDATES, "yyyy"), 0, 2, lambda c: "verdict 2"), "several"),
        (lambda: filled(CANDIDATES, "yyyy") * 2, "row 7 repeats row 2"),
        (lambda: [row[:-1] for row in filled(CANDIDATES, "yyyy")], '"record"'),
    ],
)
def test_what_cannot_be_read_is_named(save, rows, message):
    with pytest.raises(clonetk.DataError, match=message):
        clonetk.tally(save(rows()))


def test_unreadable_answers_may_be_skipped(cli, save):
    result = cli("tally", save(filled(CANDIDATES, "yqyn")), "--skip-bad")
    assert len(result.records) == 2 and "Skipped 1 row" in result.stderr


def test_sentences_and_substitutions_come_from_the_index(tmp_path, caplog):
    places = [f"She sat {word} the {noun}." for word in ("by", "on") for noun in ("fire", "wall")]
    (tmp_path / "corpus.txt").write_text(" ".join([*places, "By, on, the, fire, wall."] * 40))
    [mined, *_] = clonetk.mine_nice(tmp_path / "corpus.txt", theta=1, keep_all=True, workers=1)
    record = {"expression": "By the fire", "index": mined["index"]}
    row = dict(zip(*rows_of([record], substitutions=2), strict=True))
    assert (row["example 1"], row["example 2"]) == ("She sat [[by the fire]].", "")
    assert set(row["substitutions"].split(" | ")) == {"by the wall (40)", "on the fire (40)"}
    moved = [record | {"index": str(tmp_path / "gone")}]
    assert rows_of(moved)[1][4] == "" and "give --index" in caplog.text
    assert rows_of(moved, index=mined["index"])[1][4] == row["example 1"]


def test_wrong_pipes(cli, save):
    assert "clonetk sheet" in cli("tally", stdin=CANDIDATES).stderr
    occurrence = {"expression": "at last", "sentence": "Home at last."}
    assert 'each with its "span"' in cli("sheet", stdin=[occurrence]).stderr
    mixed = cli("tally", save(filled(CANDIDATES, "yyyy")), save(filled(TRANSLATIONS, "2222")))
    assert mixed.code == 1 and "apart" in mixed.stderr


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_a_round_trip_through_libreoffice(tmp_path):
    def convert(path, target, *options):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", "--convert-to", target, "--outdir", "saved"]
        subprocess.run(
            [*command, *options, path], cwd=tmp_path, check=True, capture_output=True, timeout=300
        )

    (tmp_path / "sheet.csv").write_bytes(clonetk.sheet(TRANSLATIONS).encode())
    # With no import dialogue, LibreOffice 7.4 must be told that this is UTF-8 (76).
    convert("sheet.csv", "xlsx", "--infilter=Text - txt - csv (StarCalc):44,34,76")
    book = openpyxl.load_workbook(tmp_path / "saved/sheet.xlsx")
    cells = list(book.active.rows)
    assert [[cell.value or "" for cell in row] for row in cells] == rows_of(TRANSLATIONS)
    assert not any(cell.data_type == "f" for row in cells for cell in row)
    for row, rating in zip(cells[1:], [2, 1, 0, 2], strict=True):
        row[4].value = rating
    book.save(tmp_path / "rated.xlsx")
    convert("rated.xlsx", "csv:Text - txt - csv (StarCalc):59,34,76")
    results = clonetk.tally([tmp_path / "rated.xlsx", tmp_path / "saved/rated.csv"], keep_all=True)
    assert restored(results, TRANSLATIONS) == TRANSLATIONS
    assert [result["ratings"] for result in results] == [[2, 2], [1, 1], [0, 0], [2, 2]]


@pytest.mark.parametrize(
    ("expression", "example", "shown"),
    [
        ("at last", "At last-minute talks, at last.", "At last-minute talks, [[at last]]."),
        ("parce que", "Oui, parce qu'il pleut.", "Oui, [[parce qu']]il pleut."),
        ("of course", "It is of _course_ so.", "It is [[of _course]]_ so."),
        ("at last", "At least.", "At least."),
    ],
)
def test_a_records_own_example_is_marked_by_its_words(expression, example, shown):
    header, row = rows_of([{"expression": expression, "example": example}])
    assert row[header.index("example 1")] == shown
