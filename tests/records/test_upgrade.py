"""Results of earlier releases still join, and are pooled only with their like."""

import json
from pathlib import Path

import pytest

import clonetk
from clonetk.records.upgrade import upgraded
from made_results import FORGETFUL, rows_of, run, shown

FIXTURES = Path(__file__).parents[1] / "fixtures"


def released(name, version="0.1.0"):
    lines = (
        (FIXTURES / f"records-{version}" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    )
    return list(map(json.loads, lines))


@pytest.mark.parametrize("setup", ["tiny vanilla", "tiny er memory=5 lr=0.1"])
def test_released_results_join_those_of_their_predictions(setup):
    predictions, scores, forgetting = (
        [record | {"setup": setup} for record in released(name)]
        for name in ("predictions", "scores", "forgetting")
    )
    assert rows_of(forgetting + predictions) == rows_of(predictions)
    by_task = rows_of(scores + predictions, kind="tasks")
    assert len(by_task) == 6 and by_task == rows_of(predictions, kind="tasks")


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


def test_released_forgetting_gives_way_to_its_predictions():
    [new] = clonetk.forget(run(FORGETFUL))
    old = new | {"forgetting": 0.9, "signature": "clonetk:0.1.0|case_sensitive:no"}
    del old["test_data"], old["metric"]
    assert shown([old, *run(FORGETFUL)], "forgetting") == [("0.75",)]
    assert shown([old, *clonetk.evaluate(run(FORGETFUL))], "forgetting") == [("0.9",)]


def test_forgetting_that_was_defined_otherwise_is_not_averaged_in():
    (first,), (second,) = (clonetk.forget(run(FORGETFUL, seed=seed)) for seed in (0, 1))
    assert len(rows_of([first, second])) == 1
    rows = rows_of([first | {"signature": "clonetk:0.1.0|case_sensitive:no"}, second])
    assert [row["counts_untaught"] for row in rows] == ["yes", ""]


def test_what_a_detector_chose_and_labelled_is_recovered_from_its_signature():
    use = {"detection_signature": "clonetk:0.4.0|only:literal", "figurative_uses": 3}
    assert upgraded(use) == use | {"detected_only": "literal", "label_predicted": True}
    assert "label_predicted" not in upgraded(use | {"figurative_votes": 2})
    assert upgraded(use | {"label_predicted": False})["label_predicted"] is False
