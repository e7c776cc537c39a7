"""A run's settings reach every result as fields, and released records still join."""

import json
from pathlib import Path

import pytest

import clonetk
from clonetk.records.upgrade import upgraded
from made_results import FORGETFUL, STEADY, rows_of, run

FIXTURES = Path(__file__).parents[1] / "fixtures"
FAST = {"setting_lr": 0.1, "changed_settings": "lr=0.1"}


def released(name, version="0.1.0"):
    lines = (
        (FIXTURES / f"records-{version}" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    )
    return list(map(json.loads, lines))


@pytest.mark.parametrize("command", [clonetk.evaluate, clonetk.forget, clonetk.factors])
@pytest.mark.parametrize("case_sensitive", [False, True])
def test_results_repeat_the_settings(command, case_sensitive):
    predictions = run([(0, 0, 0, 0), (1, 2, 3, 4)], tasks="abcd", **FAST)
    result = command(predictions, case_sensitive=case_sensitive)[0]
    assert (result["setting_lr"], result["changed_settings"]) == (0.1, "lr=0.1")
    assert result["case_sensitive"] is case_sensitive


def test_a_single_prediction_passes_on_its_settings_alone():
    [score] = clonetk.evaluate([{"target": "a", "prediction": "a", "note": "odd", **FAST}])
    assert score["setting_lr"] == 0.1 and "note" not in score


def test_rows_take_a_setting_by_its_short_name_unless_a_field_has_it():
    records = run(FORGETFUL, setting_lr=0.001, changed_settings="") + run(STEADY, **FAST)
    shown = [(row["setting_lr"], row["accuracy"]) for row in rows_of(records, rows="lr")]
    assert shown == [("0.001", "0.5"), ("0.1", "1.0")]
    assert rows_of(run(STEADY, lr="mine", **FAST), rows="lr")[0]["lr"] == "mine"


def test_settings_are_read_from_their_fields():
    scores = [
        {"strategy": "er", "accuracy": 0.5, "setup": "er lr=9", "changed_settings": ""},
        {"strategy": "er", "accuracy": 0.7, "case_sensitive": True, **FAST},
    ]
    assert [row["settings"] for row in rows_of(scores)] == ["", "lr=0.1 case_sensitive=True"]


@pytest.mark.parametrize("setup", ["tiny vanilla", "tiny er memory=5 lr=0.1"])
def test_released_results_join_those_of_their_predictions(setup):
    predictions, scores, forgetting = (
        [record | {"setup": setup} for record in released(name)]
        for name in ("predictions", "scores", "forgetting")
    )
    assert rows_of(forgetting + predictions) == rows_of(predictions)
    by_task = rows_of(scores + predictions, kind="tasks")
    assert len(by_task) == 6 and by_task == rows_of(predictions, kind="tasks")


@pytest.mark.parametrize("rows", ["", "strategy"])
@pytest.mark.parametrize("scored", [list, clonetk.evaluate])
def test_every_setting_that_differs_is_shown_though_it_is_a_default(rows, scored):
    usual = {"changed_settings": "", "setting_beams": 1, "setting_seed": 0}
    records = run(FORGETFUL, **usual, setting_lr=0.001, setting_weight_average=0.0)
    records += run(STEADY, "er", **usual, setting_lr=0.001, setting_weight_average=0.15)
    records += run(STEADY, "o-lora", **usual, setting_lr=0.01, setting_lora=8)
    assert [row["settings"] for row in rows_of(scored(records), rows=rows)] == [
        "lr=0.001 weight_average=0",
        "lr=0.001 weight_average=0.15",
        "lr=0.01 lora=8",
    ]


def test_a_setting_that_does_not_apply_to_another_model_is_noted():
    records = run(FORGETFUL, setting_lr=0.1) + run(STEADY, "analytic", model="encoder")
    assert "Where they apply: lr=0.1." in clonetk.table(records, format="markdown")


@pytest.mark.parametrize("rows", ["", "strategy"])
def test_settings_decide_what_is_pooled_and_names_do_not(rows):
    given = run(FORGETFUL, setup="vanilla lr=0.1", setting_beams=1.0, **FAST)
    by_default = {"setup": "vanilla", "changed_settings": "", "setting_beams": 1}
    same, other = (run(STEADY, seed=1, setting_lr=lr, **by_default) for lr in (0.1, 0.2))
    assert [row["accuracy"] for row in rows_of(given + same, rows=rows)] == ["0.75"]
    assert [row["accuracy"] for row in rows_of(given + other, rows=rows)] == ["0.5", "1.0"]


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0", "0.4.0"])
@pytest.mark.parametrize("name", ["predictions", "forgetting"])
def test_a_stored_run_is_pooled_only_with_one_that_had_its_settings(version, name):
    old = released(name, version)
    signed = "signature" if name == "predictions" else "run_signature"
    new = [upgraded(r) | {"seed": 5, "run": "new", signed: "clonetk:0.5.0"} for r in old]
    assert [row["seeds"] for row in rows_of(old + new)] == ["2"]
    rows = rows_of(old + [record | {"setting_weight_average": 0.3} for record in new])
    before = "0.15" if version == "0.4.0" else "0"
    assert [row["settings"] for row in rows] == [f"weight_average={a}" for a in (before, "0.3")]


def test_settings_are_recovered_from_a_signature():
    record = upgraded(released("scores")[0])
    names = ("lr", "batch_size", "prompt", "weight_average", "data")
    assert [record.get(f"setting_{name}") for name in names] == [0.001, 8, "39ed0c", 0, None]
    assert upgraded(record) is record


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0", "0.4.0"])
def test_stored_results_are_drawn(version):
    assert clonetk.plot(released("predictions", version)).axes[0].lines
    [forgetting] = released("forgetting", version)
    [bar] = clonetk.plot([forgetting]).axes[0].patches
    assert bar.get_width() == forgetting["forgetting"]


@pytest.mark.parametrize("columns", ["", "accuracy"])
@pytest.mark.parametrize("scored", [list, clonetk.evaluate])
def test_cut_off_replies_and_kept_leaks_show_in_the_table(scored, columns):
    cut = [r | {"cut_off": True} if r["prediction"] == "go" else r for r in run([(4, 4, 1)], "a")]
    rows = rows_of(scored(cut + run([(4, 4, 4)], "b", leaks=2)), columns=columns)
    assert [(row["cut_off"], row["leaks"]) for row in rows] == [("3.0", ""), ("", "2.0")]


def test_fields_that_no_measure_reads_may_hold_anything():
    odd = run(STEADY, task_size="large", task_end=-1, task_position=0.5)
    assert clonetk.evaluate(odd)[0]["accuracy"] == 1
    score = {"run": "mine", "accuracy": 0.5, "n": "all", "step": 0.5, "held_out": "news"}
    assert rows_of([score])[0]["accuracy"] == "0.5"
    unscorable = {"target": 1, "prediction": [2], "step": "last"}
    assert rows_of([unscorable], kind="records")[0]["step"] == "last"
