"""Scores, forgetting, tables and the matrix of a run whose tasks arrive in groups."""

import numpy as np
import pytest

from clonetk import DataError, evaluate, forget, plot
from made_results import FORGETFUL, grouped_run, picked, run, shown


def test_a_group_is_scored_wherever_it_was_predicted():
    scores = evaluate(grouped_run(), by="group,step")
    expected = [(10, 0, 6 / 8), (20, 0, 7 / 8), (20, 1, 0), (30, 0, 4 / 8), (30, 1, 1)]
    assert picked(scores, "step", "group", "accuracy") == expected


def test_forgetting_is_of_a_groups_examples_together():
    # Its two tasks are at their best at different steps.
    rows = [
        r | {"prediction": "b"} if r["id"][0] == "1" and r["step"] == 10 else r
        for r in grouped_run()
    ]
    rows = [r | {"prediction": "no"} if r["id"][0] == "0" and r["step"] == 10 else r for r in rows]
    assert picked(forget(rows), "forgetting", "backward_transfer", "groups") == [(3 / 8, 0, 2)]
    assert picked(forget(rows, by="group"), "group", "tasks", "forgetting") == [
        (0, 2, 3 / 8),
        (1, 1, None),
    ]
    assert picked(forget(rows, by="task"), "forgetting") == [(1,), (0,), (None,)]
    assert shown(rows, "forgetting") == [("0.375",)]


def test_a_users_own_group_is_no_boundary():
    own = [row | {"group": row["id"][-1]} for row in run(FORGETFUL)]
    assert forget(own) == forget(run(FORGETFUL))
    with pytest.raises(DataError, match="each task one"):
        forget(own, by="group")


def test_group_alone_makes_groups_where_their_tasks_end_together():
    bare = [{k: v for k, v in row.items() if k != "tasks_per_group"} for row in grouped_run()]
    assert forget(bare) == forget(grouped_run())
    assert evaluate(bare, by="group,step") == evaluate(grouped_run(), by="group,step")


def test_forgetting_by_a_users_own_groups_of_tasks():
    rows = run([(4, 0, 0), (2, 4, 0), (1, 2, 4)], tasks="abc")
    own = [row | {"group": "late" if row["task"] == "c" else "early"} for row in rows]
    assert forget(own) == forget(rows)
    found = picked(forget(own, by="group"), "group", "forgetting")
    assert found == [("early", 6 / 8 - 3 / 8), ("late", None)]


def test_grouped_runs_are_neither_averaged_nor_paired_with_others():
    rows = grouped_run(seed=1) + run([(0, 0, 0), (0, 0, 0), (0, 0, 3)], tasks="abc")
    assert shown(rows, "tasks_per_group", "accuracy") == [("2", str(8 / 12)), ("", "0.25")]
    assert len(shown(rows, "accuracy", rows="strategy")) == 2
    against = grouped_run("er") + run(FORGETFUL, tasks="abc")
    assert shown(against, "p", baseline="vanilla") == [("",), ("",)]


def test_scores_and_forgetting_by_group_share_a_row():
    results = evaluate(grouped_run(), by="group") + forget(grouped_run(), by="group")
    assert shown(results, "group", "accuracy", "forgetting") == [
        ("0", "0.5", "0.375"),
        ("1", "1.0", ""),
    ]


@pytest.mark.parametrize("given", [list, lambda rows: evaluate(rows, by="group,step")])
def test_the_matrix_has_a_row_for_each_group(given):
    axes = plot(given(grouped_run()), kind="matrix").axes[0]
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["group 0", "group 1"]
    cells = axes.images[0].get_array().filled(np.nan)
    np.testing.assert_equal(cells, [[6 / 8, 7 / 8, 4 / 8], [np.nan, 0, 1]])
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[0, 0]], [[2, 1]]]
