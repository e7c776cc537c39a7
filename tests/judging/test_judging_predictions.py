import csv
import io
import json
import random

import pytest

import clonetk


def prediction(number, answer, step=8):
    return {
        "id": str(number),
        "task": "hit the road",
        "sentence": f"{number}: We hit the road.",
        "span": [len(str(number)) + 5, len(str(number)) + 17],
        "target": "hit the road",
        "prediction": answer,
        "step": step,
    }


ANSWERS = ["Hit the road", "set off", "=hit the hay", "", "took off"]
RUN = [prediction(n, "early", step=4) for n in range(5)]
RUN += [prediction(n, answer) for n, answer in enumerate(ANSWERS)]
RUN[-1] = RUN[-1] | {"references": ["took off"]}


def rows_of(records):
    return list(csv.reader(io.StringIO(clonetk.sheet(records).removeprefix("\ufeff"))))


@pytest.fixture
def judge(tmp_path):
    def fill(rows, *verdicts):
        path = tmp_path / f"judge{len(list(tmp_path.iterdir()))}.csv"
        body = [[*r[:2], verdict, *r[3:]] for r, verdict in zip(rows[1:], verdicts, strict=True)]
        with open(path, "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([rows[0], *reversed(body)])
        return path

    return fill


def test_a_sheet_asks_once_about_each_wrong_answer_of_the_last_step():
    assert [row[:3] for row in rows_of(RUN + [row | {"run": "b"} for row in RUN])] == [
        ["sentence", "prediction", "verdict"],
        ["1: We [[hit the road]].", "set off", ""],
        ["2: We [[hit the road]].", "'=hit the hay", ""],
    ]


def test_the_whole_run_comes_back_with_the_accepted_answers(cli, judge):
    tallied = cli("tally", judge(rows_of(RUN), "yes", "no")).records
    assert [row["references"] for row in tallied[5:]] == [[], ["set off"], [], [], ["took off"]]
    assert all(row.items() >= given.items() for row, given in zip(tallied, RUN, strict=True))
    (score,) = cli("evaluate", stdin=tallied).records
    assert (score["n"], score["accuracy"], score["any_reference_accuracy"]) == (5, 0.2, 0.6)


def test_votes(judge):
    rows = rows_of(RUN)
    sheets = [judge(rows, "yes", "yes"), judge(rows, "yes", "no")]
    assert clonetk.tally(sheets)[7]["references"] == []
    row = clonetk.tally(sheets, min_votes=1, keep_all=True)[7]
    assert (row["references"], row["votes"], row["judges"]) == (["=hit the hay"], 1, 2)


def test_a_run_with_few_wrong_answers_overflows_into_further_rows(judge):
    rng = random.Random(0)
    run = [prediction(n, "hit the road") | {"x": rng.randbytes(200).hex()} for n in range(300)]
    run[7]["prediction"] = "set off"
    rows = rows_of(run)
    assert len(rows) > 3 and max(len(row[-1]) for row in rows) <= 32_767
    tallied = clonetk.tally(judge(rows, "yes", *[""] * (len(rows) - 2)))
    assert [row["x"] for row in tallied] == [row["x"] for row in run]
    assert tallied[7]["references"] == ["set off"]


def test_a_part_of_a_run_is_never_passed_off_as_the_whole(cli, judge):
    rows = rows_of(RUN)
    short = judge(rows[:2], "yes")
    assert "5 of the 10 predictions" in cli("tally", short).stderr
    assert len(cli("tally", short, judge(rows, "yes", "no")).records) == 10
    assert "--partial" in cli("tally", judge(rows, "yes", ""), "--keep-all").stderr
    assert len(cli("tally", "--skip-bad", judge(rows, "yes", "perhaps")).records) == 10
    other = judge(rows_of(RUN[5:]), "yes", "no")
    assert "other predictions" in cli("tally", short, other).stderr


def test_answers_moved_away_from_their_sentences_are_refused(cli, judge):
    rows = rows_of(RUN)
    rows[1][1] = rows[2][1]
    assert "stands where the record has" in cli("tally", judge(rows, "yes", "no")).stderr


def test_other_systems_stay_apart(cli, judge, tmp_path):
    paths = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    for path, answer in zip(paths, ("left", "set off"), strict=True):
        path.write_text(json.dumps({"input": "We <mask>.", "target": "left", "prediction": answer}))
    rows = list(csv.reader(io.StringIO(cli("sheet", *paths).stdout.decode("utf-8-sig"))))
    assert rows[1][0] == "We [[left]]."
    scores = clonetk.evaluate(clonetk.tally(judge(rows, "yes")))
    assert [score["accuracy"] for score in scores] == [1, 0]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (prediction(0, "hit the road"), "nothing to judge"),
        ({"target": "left", "prediction": "went"}, "no sentence to show"),
        (prediction(0, "went") | {"references": 3}, "list of phrases"),
    ],
)
def test_what_cannot_be_judged(cli, record, message):
    result = cli("sheet", stdin=[record])
    assert result.code == 1 and message in result.stderr
