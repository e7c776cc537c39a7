import pytest
from hypothesis import given
from hypothesis import strategies as st

from clonetk import DataError, evaluate, forget, table

ENDS = {"a": 10, "b": 20, "c": 30}
# Right answers out of four. Steps 15 and 30 are full checkpoints; 10 and 20 are tasks' ends.
RIGHT = {10: {"a": 3}, 15: {"a": 4, "b": 1, "c": 0}, 20: {"b": 4}, 30: {"a": 1, "b": 2, "c": 4}}


def run(right=RIGHT, **fields):
    return [
        {
            "id": f"{task}{n}",
            "task": task,
            "target": task,
            "split": "test",
            "prediction": task if n < count else "no",
            "step": step,
            "task_end": ENDS[task],
            "run": "r",
            "total_steps": 30,
            "held_out": 12,
            **fields,
        }
        for step, tasks in right.items()
        for task, count in tasks.items()
        for n in range(4)
    ]


def only(records, *fields):
    return [{field: record[field] for field in fields} for record in records]


def values(records, *fields):
    return [tuple(record[field] for field in fields) for record in records]


def test_forgetting_by_hand():
    (result,) = forget(run())
    assert result["forgetting"] == pytest.approx((3 / 4 + 2 / 4) / 2)
    assert result["backward_transfer"] == pytest.approx((-2 / 4 - 2 / 4) / 2)
    assert result["forgetting_as_printed"] == pytest.approx((0 + 1 / 4 + 1) / 3)
    assert result["anytime_accuracy"] == pytest.approx((1 + 7 / 12) / 2)
    by_task = values(forget(run(), by="task"), "task", "forgetting", "anytime_accuracy")
    assert by_task == [("a", 0.75, 0.625), ("b", 0.5, 0.5), ("c", None, 1)]


def test_forget_needs_only_five_fields_in_any_order():
    bare = only(run(), "target", "prediction", "task", "step", "task_end")[::-1]
    measures = ("forgetting", "backward_transfer", "forgetting_as_printed", "anytime_accuracy")
    assert values(forget(bare), *measures) == values(forget(run()), *measures)


@given(st.lists(st.integers(0, 4), min_size=9, max_size=9))
def test_forgetting_matches_the_accuracy_matrix(cells):
    matrix = [cells[0:3], cells[3:6], cells[6:9]]
    right = {10 * k: dict(zip("abc", row, strict=True)) for k, row in enumerate(matrix, 1)}
    (result,) = forget(run(right))
    lost = [max(row[j] for row in matrix[j:2]) - matrix[2][j] for j in (0, 1)]
    assert result["forgetting"] == pytest.approx(sum(lost) / 8)
    assert result["forgetting"] >= -result["backward_transfer"]


@pytest.mark.parametrize(
    ("start", "lost"), [({}, 0), ({"task_start": 11}, 0), ({"task_start": 10}, 1)]
)
def test_what_was_right_before_it_was_taught_is_not_forgotten(start, lost):
    right = {
        10: {"a": 4, "b": 4, "c": 0},
        20: {"a": 4, "b": 0, "c": 0},
        30: {"a": 4, "b": 0, "c": 4},
    }
    b = forget(run(right, **start), by="task")[1]
    assert (b["forgetting"], b["backward_transfer"]) == (lost, 0)


@pytest.mark.parametrize(
    ("step", "ids", "message", "lost"),
    [
        (10, "a0", 'step 10 has 3 of the 4 predictions of "a"', (3 / 4 + 2 / 4) / 2),
        (15, "a3", 'step 15 has 3 of the 4 predictions of "a"', (2 / 4 + 2 / 4) / 2),
        (15, "c0 c1 c2 c3", 'step 15 has 0 of the 4 predictions of "c"', (3 / 4 + 2 / 4) / 2),
        (20, "b0 b1 b2 b3", '"b" has none at its end, step 20', 3 / 4),
    ],
)
def test_missing_rows_are_refused_unless_partial(step, ids, message, lost):
    rows = [row for row in run() if row["step"] != step or row["id"] not in ids.split()]
    with pytest.raises(DataError, match=f"{message}.*--partial"):
        forget(rows)
    assert forget(rows, partial=True)[0]["forgetting"] == lost
    assert "Forgetting" not in table(rows) and "Forgetting" in table(rows, partial=True)


def test_the_standard_error_of_forgetting_by_hand():
    (result,) = forget(run())
    # Five of the eight examples were lost: each lies 3/8 from the mean, and the others 5/8.
    variance = (5 * (3 / 8) ** 2 + 3 * (5 / 8) ** 2 + 2) / 8**2
    assert result["forgetting_se"] == pytest.approx(variance**0.5)
    shuffled = sorted(run(), key=lambda row: row["prediction"] == "no" and row["step"] == 30)[::-1]
    assert forget(shuffled)[0]["forgetting_se"] == pytest.approx(variance**0.5)


def test_scores_over_all_tasks_come_from_full_checkpoints():
    assert values(evaluate(run()), "step", "n", "accuracy") == [(30, 12, 7 / 12)]
    assert values(evaluate(run(), by="step"), "step", "accuracy") == [(15, 5 / 12), (30, 7 / 12)]
    assert values(evaluate(run(), by="task"), "task", "task_end") == list(ENDS.items())
    cells = values(evaluate(run(), by="task,step"), "step", "task", "accuracy")
    assert cells == [(s, task, n / 4) for s, tasks in RIGHT.items() for task, n in tasks.items()]


@pytest.mark.parametrize(
    "other",
    [{"run": "s"}, {"seed": 1}, {"stream": "offline"}, {"split": "dev"}, {"signature": "x"}],
)
def test_runs_and_splits_are_never_pooled(other):
    both = run() + run(**other)
    assert values(evaluate(both), "n") == [(12,), (12,)]
    assert len(forget(both)) == 2


def test_one_run_over_two_splits():
    rows = [{**r, "split": "dev" if r["task"] == "a" else "test"} for r in run({30: RIGHT[30]})]
    assert values(evaluate(rows), "split", "n") == [("dev", 4), ("test", 8)]


def test_other_spellings_of_a_split_or_a_task(cli):
    rows = run()
    rows[-1] |= {"split": " TEST", "task": "C"}
    result = cli("evaluate", stdin=rows)
    assert values(result.records, "n") == [(12,)] and "'C' and 'c' count as two" in result.stderr


def test_a_field_that_the_whole_run_shares_passes_through():
    assert evaluate(run(corpus="news"))[0]["corpus"] == "news"


@pytest.mark.parametrize("keep", [16, 20, 31])
def test_a_run_cut_short(keep):
    cut = run()[:keep]
    for command in (evaluate, forget):
        with pytest.raises(DataError, match=r"cut short.*--partial"):
            command(cut)
    assert values(evaluate(cut, partial=True), "step", "n") == [(15, 12)]
    assert values(forget(cut, partial=True), "step", "forgetting") == [(15, -0.25)]


def test_partial_never_takes_one_task_for_the_whole():
    with pytest.raises(DataError, match="no full checkpoint"):
        evaluate(run()[:4], partial=True)
    assert evaluate(run({30: RIGHT[30]})[:5], partial=True)[0]["n"] == 5


@pytest.mark.parametrize(
    "rows",
    [
        run() * 2,
        run()[:4] + run(),
        only(run() * 2, "id", "target", "prediction", "step"),
        only(run() * 2, "held_out", "target", "prediction", "step"),
    ],
)
def test_a_run_concatenated_twice(rows):
    with pytest.raises(DataError, match="concatenated twice"):
        evaluate(rows)


def test_a_data_set_that_repeats_an_id_is_still_scored():
    assert evaluate({**row, "id": "same"} for row in run())[0]["n"] == 12


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (run({30: RIGHT[30]}), "one checkpoint.*--checkpoints"),
        (only(run(), "target", "prediction", "task", "step"), "task_end"),
        (run(step="30"), "whole number"),
        ([*run()[:-1], {**run()[-1], "task_end": 7}], "more than one"),
    ],
)
def test_forget_refuses(rows, message):
    with pytest.raises(DataError, match=message):
        forget(rows)


def test_anytime_accuracy_of_a_system_that_scores_only_the_tasks_seen_so_far(cli):
    rows = [
        {"task": str(end), "task_end": end, "step": step, "target": "a"}
        | {"prediction": "a" if end == step else "b"}
        for step in (1, 2, 3)
        for end in range(1, step + 1)
    ]
    (result,) = cli("forget", stdin=rows).records
    assert result["anytime_accuracy"] == pytest.approx((1 + 1 / 2 + 1 / 3) / 3)
