import csv
import io

import pytest

import clonetk

USES = [
    {
        "id": number,
        "expression": "at sea",
        "sentence": f"{number}: all at sea.",
        "span": [7, 13],
        "predicted_usage": "literal",
    }
    for number in range(4)
]


def rows_of(records):
    return list(csv.reader(io.StringIO(clonetk.sheet(records).removeprefix("\ufeff"))))


@pytest.fixture
def judge(tmp_path):
    def fill(verdicts, rows=None):
        head, *rows = rows or rows_of(USES)
        path = tmp_path / f"judge{len(list(tmp_path.iterdir()))}.csv"
        body = [[r[0], r[1], v, *r[3:]] for r, v in zip(rows, verdicts.split(","), strict=True)]
        with open(path, "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([head, *reversed(body)])
        return path

    return fill


def test_a_sheet_shows_each_occurrence_and_not_the_detectors_answer():
    same_sentence = USES[0] | {"id": "again"}
    bare = {"sentence": "Lost at sea.", "span": [5, 11]}
    head, *rows = rows_of([USES[0], USES[0], same_sentence, bare])
    assert head == ["expression", "sentence", "verdict", "comment", "record"]
    assert [row[:4] for row in rows] == [
        *[["at sea", "0: all [[at sea]].", "", ""]] * 2,
        ["at sea", "Lost [[at sea]].", "", ""],
    ]


def test_verdicts_come_back_as_usage_on_the_whole_records(judge):
    records = clonetk.tally([judge("Figurative,l,F,literal.")])
    assert [{key: record[key] for key in USES[0]} for record in records] == USES
    assert [record["usage"] for record in records] == ["figurative", "literal"] * 2
    assert clonetk.evaluate(records)[0]["accuracy"] == 0.5


def test_a_usage_needs_its_votes_and_more_than_the_other(judge, caplog):
    sheets = [judge("f,f,f,l"), judge("f,l,l,?"), judge("f,l,,l")]

    def usages(**options):
        return [record["usage"] for record in clonetk.tally(sheets, **options)]

    assert usages() == ["figurative"] and "Undecided: 3 occurrences" in caplog.text
    assert usages(min_votes=1, keep_all=True) == ["figurative", "literal", None, "literal"]
    assert usages(min_votes=2, blank_is_no=True) == ["figurative", *["literal"] * 3]
    last = clonetk.tally(sheets, keep_all=True)[-1]
    assert (last["figurative_votes"], last["literal_votes"], last["unsure"]) == (0, 2, 1)
    assert last["kappa"] == pytest.approx(0.25)


def test_yes_and_no_are_read_only_when_told_which_is_figurative(cli, judge):
    sheet = judge("yes,no,1,0")
    assert "--figurative yes" in cli("tally", sheet).stderr
    for word, usages in (("yes", ["figurative", "literal"]), ("0", ["literal", "figurative"])):
        records = cli("tally", sheet, "--figurative", word).records
        assert [record["usage"] for record in records] == usages * 2


def test_a_use_that_waits_for_an_answer_is_not_left_out(judge):
    sheets = [judge("f,l,f,f"), judge("f,l,l,")]
    with pytest.raises(clonetk.DataError, match="1 row undecided"):
        clonetk.tally(sheets)
    assert len(clonetk.tally(sheets, partial=True)) == 2


def test_faults_of_a_sheet(cli, judge, tmp_path):
    assert "figurative, literal or ?" in cli("tally", judge("t,f,t,f")).stderr
    rows = rows_of(USES)
    rows[1][1], rows[2][1] = rows[2][1], rows[1][1]
    assert "stands where the record has" in cli("tally", judge("f,f,l,l", rows)).stderr
    rows = rows_of(USES)
    rows[1][4] = ""
    assert "holds no record" in cli("tally", judge("f,f,l,l", rows)).stderr
    candidates = tmp_path / "candidates.csv"
    text = clonetk.sheet([{"expression": "at sea"}])
    candidates.write_bytes(text.replace("sea,,", "sea,y,").encode())
    assert "apart" in cli("tally", judge("f,f,l,l"), candidates).stderr


def test_blanks_beside_only_literal_marks_are_not_read_as_literal(judge):
    records = clonetk.tally([judge("f,,,")], blank_is_no=True)
    assert [record["usage"] for record in records] == ["figurative", *["literal"] * 3]
    with pytest.raises(clonetk.DataError, match="marks only literal uses"):
        clonetk.tally([judge("l,,,")], blank_is_no=True)


def test_the_usage_that_a_record_had_is_kept(judge):
    first = clonetk.tally([judge("l", rows_of([USES[0] | {"usage": "informal"}]))])
    second = clonetk.tally([judge("f", rows_of(first))])
    assert [(record["usage"], record["original_usage"]) for record in first + second] == [
        ("literal", "informal"),
        ("figurative", "informal"),
    ]


def test_a_verdict_replaces_a_predicted_label(judge):
    harvested = USES[0] | {"usage": "figurative", "label_predicted": True}
    (record,) = clonetk.tally([judge("l", rows_of([harvested]))])
    assert (record["usage"], record["label_predicted"]) == ("literal", False)
    assert "original_usage" not in record
