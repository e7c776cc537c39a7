import numpy as np
import pytest

from clonetk import DataError, plot


def log(tasks, **fields):
    return [{"step": 4 * n, "task": t, "loss": 1 / n, **fields} for n, t in enumerate(tasks, 1)]


def boundaries(axes):
    return sorted(line.get_xdata()[0] for line in axes.lines[1:])


def test_a_log_is_drawn_unasked_with_a_line_where_each_task_ends(tmp_path):
    updates = log("aabbbc")
    updates[2]["loss"] = None
    [axes] = plot(updates, tmp_path / "loss.svg").axes
    np.testing.assert_equal(axes.lines[0].get_ydata(), [1, 1 / 2, np.nan, 1 / 4, 1 / 5, 1 / 6])
    assert boundaries(axes) == [8, 20]
    assert [tick.get_text() for tick in axes.child_axes[0].get_xticklabels()] == list("abc")


def test_tasks_that_overlap_have_boundaries_only_where_the_log_states_them():
    assert boundaries(plot(log("abab")).axes[0]) == []
    stated = [u | {"task_end": {"a": 12, "b": 16}[u["task"]]} for u in log("abab")]
    assert boundaries(plot(stated).axes[0]) == [12]
    assert boundaries(plot([u | {"stream": "offline"} for u in stated]).axes[0]) == []


def test_groups_have_the_boundaries():
    updates = [u | {"group": int(u["task"] in "cd")} for u in log("abacd")]
    assert boundaries(plot(updates).axes[0]) == [12]


def test_a_sweeps_folder_stands_for_its_logs(cli, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/er.jsonl").write_text('{"step": 1, "loss": 2}')
    result = cli("plot", tmp_path, "--kind", "loss", "--out", tmp_path / "loss.svg")
    assert "Drew the loss" in result.stderr


def test_each_run_with_a_loss_has_a_panel():
    frozen = log("ab", run="analytic", loss=None)
    assert len(plot(log("ab", run="er") + log("ab") + log("ba", run="agem") + frozen).axes) == 3
    with pytest.raises(DataError, match="no update has a loss"):
        plot(frozen)
