import matplotlib
import pytest

import clonetk
from made_results import ATTENTION, FORGETFUL, MEASURES, NASTY, RATINGS, STEADY, orders, run

STREAM = [
    {"task": task, "span": [0, 1], "split": split, "stream": "no-boundary"}
    for task, split in [(NASTY, "train"), ("b", "train"), (NASTY, "train"), ("b", "test")]
]


def heights(axes):
    return [list(line.get_ydata()) for line in axes.lines if line.get_linestyle() == "-"]


def test_curves_follow_early_and_late_tasks_and_average_seeds():
    records = run(FORGETFUL) + run(STEADY, "er") + run(FORGETFUL, "er", seed=1)
    figure = clonetk.plot(records)
    assert [axes.get_title() for axes in figure.axes] == [
        "Task 1 of 3: break the ice",
        "Task 2 of 3: cut corners",
        "Task 3 of 3: lose face",
    ]
    assert heights(figure.axes[0]) == [pytest.approx([100, 50, 0]), pytest.approx([100, 75, 50])]
    assert [text.get_text() for text in figure.legends[0].texts] == ["vanilla", "er, memory 10"]
    scores = clonetk.evaluate(records, by="task,step")
    [axes] = clonetk.plot(scores, tasks=["cut corners"], metric="accuracy").axes
    assert heights(axes) == [[0, 1, 0.5], [0, 1, 0.75]]


def test_scores_by_step_give_one_curve():
    [axes] = clonetk.plot(clonetk.evaluate(run(STEADY), by="step"), metric="accuracy").axes
    assert heights(axes) == [pytest.approx([1 / 3, 2 / 3, 1])]


def test_the_matrix_leaves_gaps_where_nothing_was_predicted():
    records = [r for r in run(FORGETFUL) if r["step"] > 10 or r["task_position"] == 1]
    axes = clonetk.plot(records, kind="matrix").axes[0]
    assert axes.images[0].get_array().tolist() == [[1, 0.5, 0], [None, 1, 0.5], [None, 0, 1]]
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["20", "30"]


def test_final_scores_are_bars():
    scores = clonetk.evaluate(run(FORGETFUL) + run(STEADY, stream="no-boundary"))
    assert [bar.get_width() for bar in clonetk.plot(scores).axes[0].patches] == [0.5, 1]


def test_the_stream_shows_training_examples_in_their_places():
    [axes] = clonetk.plot(STREAM).axes
    assert [[line[0, 0] for line in row.get_segments()] for row in axes.collections] == [
        [1, 3],
        [2],
    ]


def test_nice_figures_and_the_attention_map():
    [axes] = clonetk.plot(MEASURES).axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["NICE\nn = 3", "AN\nn = 3"]
    assert [list(dots.get_offsets()[:, 1]) for dots in axes.collections] == [[0, 2, 3], [4, 5, 600]]
    [axes] = clonetk.plot(RATINGS).axes
    assert [bar.get_height() for bar in axes.patches] == [1, 1, 2]
    assert axes.get_xticklabels()[0].get_text() == "hi\n62.5%"
    image = clonetk.plot(ATTENTION, example="7").axes[0].images[0]
    assert image.get_array().tolist() == ATTENTION[0]["cross_attention"]


@pytest.mark.parametrize(
    ("records", "name"),
    [
        (STREAM, "a.pdf"),
        (ATTENTION, "a.png"),
        (run(FORGETFUL, "_$x^$", tasks=(NASTY, "$a$", "\\b")), "a.svg"),
    ],
)
def test_text_is_not_interpreted_and_files_repeat_exactly(cli, tmp_path, records, name):
    files = [tmp_path / name, tmp_path / f"again {name}"]
    with matplotlib.rc_context({"text.usetex": True}):
        for file in files:
            result = cli("plot", "--out", file, "--title", "$\\oops{$", "--dpi", 40, stdin=records)
            assert (result.code, result.stdout) == (0, b""), result.stderr
    assert files[0].read_bytes() == files[1].read_bytes()
    assert name[2:].encode() in files[0].read_bytes()[:400].lower()


def test_a_name_with_an_underscore_stays_in_the_legend():
    assert clonetk.plot(run(STEADY, "_mine")).legends[0].texts[0].get_text() == "_mine"


@pytest.mark.parametrize(
    ("arguments", "records", "code", "message"),
    [
        ([], [{"expression": "at last"}], 1, "clonetk substitute"),
        ([], [{"task": "a", "span": [0, 1], "target": "a"}], 1, "clonetk stream"),
        ([], ATTENTION[1:], 1, "--summary"),
        ([], STREAM + MEASURES, 2, "--kind"),
        (["--kind", "curves"], run(STEADY[:1]), 1, "several checkpoints"),
        (["--task", "nothing"], run(STEADY), 2, "cut corners"),
        (["--metric", "blue"], run(STEADY), 2, "phrase_bleu"),
        (["--id", "8"], ATTENTION, 2, "The first are: 7"),
        (["--out", "figure.jpg"], STREAM, 2, ".png"),
    ],
)
def test_mistakes_are_explained(cli, tmp_path, arguments, records, code, message):
    result = cli("plot", "--out", tmp_path / "a.png", *arguments, stdin=records)
    assert result.code == code and message in result.stderr
    assert not (tmp_path / "a.png").exists()


def test_curves_pool_orders():
    records = run(FORGETFUL, stream_seed=0) + run(STEADY, stream_seed=1)
    figure = clonetk.plot(records, metric="accuracy")
    assert list(figure.axes[0].lines[0].get_ydata()) == [1, 0.75, 0.5]
    assert len(figure.legends[0].texts) == 1


def test_accuracy_against_memory():
    records = orders("er", [3, 4], memory=50) + orders("er", [1, 2]) + orders("vanilla", [1, 0])
    figure = clonetk.plot(records, kind="memory")
    er, vanilla = figure.axes[0].lines
    assert er.get_xydata().tolist() == [[10, 0.375], [50, 0.875]]
    assert list(vanilla.get_ydata()) == [0.125, 0.125]
    assert [text.get_text() for text in figure.legends[0].texts] == ["er", "vanilla"]
    with pytest.raises(clonetk.DataError, match="no run has a memory"):
        clonetk.plot(run(STEADY), kind="memory")


@pytest.mark.parametrize("other", [{"setting_lr": 1}, {"train_data": "b"}, {"prompt": "long"}])
def test_a_memory_line_joins_runs_that_differ_in_nothing_else(other):
    records = orders("er", [1, 2], train_data="a")
    records += orders("er", [3, 4], memory=50, **{"train_data": "a"} | other)
    figure = clonetk.plot(records, kind="memory")
    assert [len(line.get_xdata()) for line in figure.axes[0].lines] == [1, 1]
    assert len({text.get_text() for text in figure.legends[0].texts}) == 2
