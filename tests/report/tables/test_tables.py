"""Each kind of table, in each format."""

import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

import clonetk
from clonetk.core.strings import printable
from clonetk.report.tables.formats import _SETTABLE
from made_results import (
    ATTENTION,
    FORGETFUL,
    MEASURES,
    NASTY,
    RATINGS,
    RUNS,
    STEADY,
    picked,
    rows_of,
    run,
    shown,
)


def test_runs_are_rows_and_streams_are_columns(cli):
    output = cli("table", "--columns", "accuracy,forgetting", "--no-intervals", stdin=RUNS).stdout
    assert output.decode().split("\n\n")[0].split("\n") == [
        "Strategy  Memory  Training  Seeds       Accuracy          Forgetting",
        "                             B  N            B     N            B     N",
        "────────  ──────  ────────  ─────  ─────────────────  ─────────────────",
        "vanilla        –  –          1  1         0.50  0.50         0.75  0.75",
        "er            10  –          2  –  0.75 ± 0.35     –  0.38 ± 0.53     –",
        "vanilla        –  offline    1  1         0.75  0.75            –     –",
    ]


def test_any_mix_of_files_gives_the_same_table():
    continual = [record for record in RUNS if record["stream"] != "offline"]
    scores, forgetting = clonetk.evaluate(RUNS), clonetk.forget(continual)
    expected = clonetk.table(RUNS)
    assert clonetk.table(scores + forgetting) == expected
    assert clonetk.table(forgetting + scores + scores + RUNS) == expected
    assert clonetk.table(clonetk.evaluate(RUNS, by="step") + forgetting) == expected


def test_one_run_scored_in_two_ways_is_refused():
    [score] = clonetk.evaluate(run(STEADY))
    with pytest.raises(clonetk.DataError, match="differ"):
        clonetk.table([score, score | {"accuracy": 0.5}])


def test_a_run_cut_short_is_refused_or_shown_with_its_step():
    records = run(STEADY) + run(FORGETFUL, seed=1)[:-1]
    with pytest.raises(clonetk.DataError, match="cut short"):
        clonetk.table(records)
    assert picked(rows_of(records, partial=True), "step", "accuracy") == [
        ("30", "1.0"),
        ("20", "0.5"),
    ]


def test_rows_by_task_and_by_step():
    by_task = rows_of(run(FORGETFUL), kind="tasks")
    assert picked(by_task, "accuracy", "forgetting") == [
        ("0.0", "1.0"),
        ("0.5", "0.5"),
        ("1.0", ""),
    ]
    by_step = rows_of(run(STEADY), rows="step", columns="accuracy")
    assert [float(row["accuracy"]) for row in by_step] == pytest.approx([1 / 3, 2 / 3, 1])


def test_wrong_generations_come_from_each_task_in_turn():
    assert picked(
        rows_of(run(FORGETFUL), kind="wrong", limit=2), "input", "generation", "truth"
    ) == [
        ("They <mask> 0 times.", "go", "break the ice"),
        ("They <mask> 2 times.", "go", "cut corners"),
    ]


def test_factors_attention_and_sizes():
    factors = clonetk.factors(run([(1, 2, 3, 4)], tasks="abcd"))
    assert float(rows_of(factors)[0]["position"]) == pytest.approx(0.25)
    assert float(rows_of(factors, standardised=True)[0]["position"]) == pytest.approx(1)
    assert picked(rows_of(ATTENTION), "generation", "cross_mask") == [("all", "0.25")]
    examples = [
        {"task": task, "split": split, "span": [0, 1], "target": "x", "dataset": "mine"}
        for task, split in [("a", "train"), ("b", "train"), ("a", "test")]
    ]
    assert list(rows_of(examples)[0].values()) == ["mine", "2", "0", "1", "2"]


def test_nices_are_tested_against_each_group():
    nice, other = rows_of(MEASURES)
    assert picked([nice, other], "group", "n", "null", "median", "effect") == [
        ("NICE", "3", "0", "2.0", ""),
        ("AN", "3", "1", "5.0", "-1.0"),
    ]
    assert float(other["p"]) == pytest.approx(0.1)
    with pytest.raises(clonetk.DataError, match="twice"):
        clonetk.table(MEASURES * 2)


@pytest.mark.parametrize("fields", [{"expression": "on ice"}, {"task": "on ice", "target": "ice"}])
def test_detected_uses_show_their_verdict(fields):
    verdict = {"predicted_usage": "literal", "figurative_probability": 0.25}
    [row] = rows_of([{"sentence": "on ice", "span": [0, 6], "source": "a", **fields, **verdict}])
    assert (row["predicted_usage"], row["figurative_probability"]) == ("literal", "0.25")


def test_ratings_by_language_or_by_expression():
    assert picked(rows_of(RATINGS), "language", "score", "rated_2") == [("hi", "62.5", "2")]
    assert picked(rows_of(RATINGS, rows="expression"), "hi") == [("62.5",)]


def test_a_narrow_terminal_cuts_no_number():
    narrow, wide = clonetk.table(RUNS, width=80), clonetk.table(RUNS)
    assert max(map(len, narrow.split("\n"))) <= 80
    assert set(narrow.split()) == set(wide.split())


def test_text_stays_text():
    records = [{"note": NASTY, "sum": "=1+1", "gain": -1.5}]
    terminal = clonetk.table(records)
    assert "[/bold]" in terminal and "\x1b" not in terminal
    assert rows_of(records) == [{"note": printable(NASTY), "sum": "'=1+1", "gain": "-1.5"}]
    tokens = MarkdownIt().enable("table").parse(clonetk.table(records, format="markdown"))
    [text] = [token for token in tokens if token.type == "inline"][3].children
    assert (text.type, text.content) == ("text", printable(NASTY))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_without_packages(tmp_path):
    printed = "".join(map(chr, range(33, 127)))
    odd = [{"a_b": text} for text in ("x", "[1]", "*", NASTY, printed, _SETTABLE, "ą\n\n%")]
    tables = [
        clonetk.table(RUNS, format="latex", baseline="er"),
        clonetk.table(run(FORGETFUL, NASTY, model=NASTY) + MEASURES + RATINGS, format="latex"),
        clonetk.table(ATTENTION, format="latex", kind="wrong"),
        clonetk.table(odd, format="latex"),
    ]
    assert r"\multicolumn{2}{c}{0.75 {[}" in tables[0]
    assert r"\textbf{0.75 $\pm$ 0.35 {[}0.00, 1.00]}" in tables[0]
    body = "\n".join(tables)
    page = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "page.tex").write_text(page, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "page.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300)
    assert result.returncode == 0, result.stdout.decode(errors="replace")[-800:]


@pytest.mark.parametrize(
    ("arguments", "records", "code", "message"),
    [
        (["--kind", "measures"], [{"expression": "at last"}], 1, "clonetk substitute"),
        (["--kind", "factors"], run(STEADY), 1, "clonetk factors"),
        (["--kind", "wrong"], clonetk.evaluate(run(STEADY)), 1, "reads predictions"),
        (["--baseline", "er"], clonetk.evaluate(RUNS), 1, "needs predictions"),
        (["--baseline", "nobody"], RUNS, 2, "tiny er boundary"),
        (["--baseline", "er"], MEASURES, 2, "does nothing"),
        (["--columns", "acuracy"], RUNS, 2, "They have"),
        (["--format", "csv"], MEASURES + RATINGS, 2, "--kind"),
        ([], ATTENTION[:1], 1, "clonetk attention"),
        ([], [{"accuracy": "high"}], 1, "line 1"),
    ],
)
def test_mistakes_are_explained(cli, arguments, records, code, message):
    result = cli("table", *arguments, stdin=records)
    assert result.code == code and message in result.stderr


def test_bleu_and_rouge_are_shown_when_asked_for_or_when_there_is_no_accuracy():
    columns = ["strategy", "accuracy", "forgetting"]
    assert list(rows_of(run(FORGETFUL), intervals=False)[0]) == columns
    assert shown(run(FORGETFUL), "phrase_bleu", columns="phrase_bleu") == [("50.0",)]
    assert rows_of([{"accuracy": None, "total_bleu": 31.5}]) == [{"total_bleu": "31.5"}]


def test_a_field_of_the_run_is_not_taken_for_the_factor_of_that_name():
    lengths = ("a", "b b b", "c c", "d d d d d", "e")
    predictions = run([(0, 2, 1, 4, 0)], tasks=lengths, length=128)
    [(slope,)] = shown(clonetk.factors(predictions), "length")
    assert float(slope) == pytest.approx(0.25)  # Each further word makes one more of four right.


def test_two_regressions_of_one_run_are_not_mixed_in_a_row():
    predictions = run([(0, 2, 1, 4, 0)], tasks=("a", "b b b", "c c", "d d d d d", "e"))
    predictions = [r | {"task": "a a"} if r["task"] == "a" else r for r in predictions]
    by_target = clonetk.factors(predictions)
    assert rows_of(by_target * 2) == rows_of(by_target)
    with pytest.raises(clonetk.DataError, match="two results of one run differ"):
        rows_of(by_target + clonetk.factors(predictions, length="idiom"))
