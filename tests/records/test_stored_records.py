"""Records that each release wrote. Later releases must open them: add files, never edit these."""

import json

import pytest

from benchmarks.measure import ROOT
from clonetk.records import KINDS, checked, kind_of

FIXTURES = ROOT / "tests" / "fixtures"
STORED_KINDS = {
    "examples": "examples",
    "stream": "examples in a stream",
    "predictions": "predictions",
    "scores": "scores",
    "forgetting": "forgetting measures",
    "factors": "factors",
    "attention": "attention maps",
    "attention-summary": "attention shares (--summary)",
    "expressions": "expressions",
    "measures": "expressions with measures",
    "association": "expressions with association measures",
    "occurrences": "occurrences",
    "tagged": "occurrences",
    "collocates": "collocates",
    "translations": "translations",
    "ratings": "ratings",
}


@pytest.fixture(params=["0.1.0", "0.2.0", "0.4.0", "0.5.0", "0.6.0"])
def folder(request):
    return FIXTURES / f"records-{request.param}"


def stored(folder, name):
    return [json.loads(line) for line in (folder / f"{name}.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize(
    ("command", "source", "result"),
    [
        (["mask"], "examples", "examples"),
        (["stream"], "examples", "stream"),
        (["evaluate", "--by", "task"], "predictions", "scores"),
        (["forget"], "predictions", "forgetting"),
        (["factors"], "predictions", "factors"),
    ],
)
def test_stored_records_give_the_stored_results(cli, folder, command, source, result):
    if command == ["stream"]:
        first = stored(folder, "stream")[0]
        command = ["stream", f"--{first['stream']}", "--seed", first.get("stream_seed", 0)]
    records = cli(*command, folder / f"{source}.jsonl").records
    for record, expected in zip(records, stored(folder, result), strict=True):
        # Versions stand in the signature, and NumPy may change its random streams.
        fields = expected.keys() - {"signature", "accuracy_low", "accuracy_high"}
        if result == "factors" and expected["r_squared"] is None:
            # Where all tasks score alike, no error can be estimated.
            expected["standard_error"] = None
        for field in fields:
            value = expected[field]
            assert record[field] == (pytest.approx(value) if isinstance(value, float) else value)


def test_stored_scores_select_stored_examples(cli):
    folder = FIXTURES / "records-0.1.0"
    flags = ["--scores", folder / "scores.jsonl", "--min-accuracy", 0, "--min-scored", 1]
    flags.append("--allow-test-scores")
    chosen = {
        example["task"] for example in cli("select", *flags, folder / "examples.jsonl").records
    }
    assert chosen == {score["task"] for score in stored(folder, "scores") if score["accuracy"]}


@pytest.mark.parametrize(
    ("release", "name", "kind"),
    [
        (release, name, kind)
        for release in ["0.2.0", "0.4.0", "0.5.0", "0.6.0"]
        for name, kind in STORED_KINDS.items()
        if (FIXTURES / f"records-{release}" / f"{name}.jsonl").exists()
    ],
)
def test_each_stored_kind_is_known_and_makes_a_table(cli, release, name, kind):
    folder = FIXTURES / f"records-{release}"
    records = stored(folder, name)
    # `attention` writes its shares after its maps.
    expected = {kind, STORED_KINDS["attention-summary"]} if name == "attention" else {kind}
    assert {KINDS[kind_of(record)].name for record in records} == expected
    assert [checked(record, kind_of(record)) for record in records] == records
    result = cli("table", "--format", "csv", folder / f"{name}.jsonl")
    assert result.code == 0, result.stderr
    assert len(result.stdout.splitlines()) > 1


def test_stored_detections_give_the_stored_scores(cli):
    folder = FIXTURES / "records-0.4.0"
    scores = cli("evaluate", folder / "detections.jsonl").records
    for score, expected in zip(scores, stored(folder, "usage-scores"), strict=True):
        for field in ("n", "accuracy", "macro_f1"):
            assert score[field] == pytest.approx(expected[field])
    assert cli("table", folder / "usage-scores.jsonl").code == 0


def test_stored_results_join_and_keep_their_order_and_data(cli):
    folder = FIXTURES / "records-0.2.0"
    fields = "stream_seed,train_data,test_data"
    files = [folder / "predictions.jsonl", folder / "forgetting.jsonl"]
    result = cli("table", *files, "--rows", fields, "--columns", "forgetting", "--format", "csv")
    (forgetting,) = stored(folder, "forgetting")
    _, row = result.stdout.decode().splitlines()
    assert row.split(",") == [str(forgetting[f]) for f in (*fields.split(","), "forgetting")]


def test_a_stored_set_still_shows_that_it_is_short(cli):
    examples = stored(FIXTURES / "records-0.2.0", "examples")
    assert "incomplete" not in cli("stream", stdin=examples).stderr
    assert "lacks 1 of its 36 examples" in cli("stream", stdin=examples[1:]).stderr


def test_stored_forgetting_gives_way_to_the_same_run_measured_again(cli):
    folder = FIXTURES / "records-0.1.0"
    (counting_untaught,) = stored(folder, "forgetting")
    again = cli("forget", folder / "predictions.jsonl").records
    both = [counting_untaught | {"forgetting": 0.4}, *again]
    result = cli("table", "--format", "csv", stdin=both)
    assert result.stdout.decode().split() == ["strategy,forgetting", "vanilla,0.2"]
