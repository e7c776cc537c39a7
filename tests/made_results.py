"""Small results whose right answers are plain to see."""

import csv
import io
from itertools import permutations

import clonetk

TASKS = ("break the ice", "cut corners", "lose face")
NASTY = '[/bold] $\\frac{$ 50% a_b *x* #1 & ~^ | <mask> \x1b[31m `"q"` -- हिंदी 😀 é'


def run(right, strategy="vanilla", stream="boundary", seed=0, tasks=TASKS, order=0, **fields):
    """Predictions on four examples a task. `right[k][t]` of task t's are right at step 10k + 10.

    The tasks are taught in their `order`-th permutation.
    """
    places = list(permutations(range(len(tasks))))[order] if order else range(len(tasks))
    fields = {
        "run": f"tiny {strategy} {stream} seed={seed}",
        "model": "org/tiny",
        "strategy": strategy,
        "memory": 10 * (strategy == "er"),
        "seed": seed,
        "stream": stream,
        "total_steps": 10 * len(right),
        "held_out": 4 * len(tasks),
        **fields,
    }
    return [
        {
            "id": f"{place}-{number}",
            "task": task,
            "split": "test",
            "sentence": f"They {task} {number} times.",
            "span": [5, 5 + len(task)],
            "target": task,
            "prediction": task if number < counts[place] else "go",
            "step": 10 * step,
            "task_position": places[place] + 1,
            "task_end": 10 * places[place] + 10,
            **fields,
        }
        for step, counts in enumerate(right, 1)
        for place, task in enumerate(tasks)
        for number in range(4)
    ]


def rows_of(records, **options):
    """The rows of the records' table."""
    text = clonetk.table(records, format="csv", **options).removeprefix("\ufeff")
    return list(csv.DictReader(io.StringIO(text)))


def orders(strategy, counts, **fields):
    """A run for each order, which gets `count` of each task's four examples right."""
    return [
        row
        for order, count in enumerate(counts)
        for row in run([[count] * 3], strategy, order=order, stream_seed=order, **fields)
    ]


def one_order(strategy, counts):
    """Runs whose streams had other seeds, but the same order of tasks."""
    return [r for n, c in enumerate(counts) for r in run([[c] * 3], strategy, stream_seed=n)]


def picked(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def shown(records, *names, **options):
    return picked(rows_of(records, **options), *names)


def figures(row, *names):
    return [float(row[name]) for name in names]


FORGETFUL = [(4, 0, 0), (2, 4, 0), (0, 2, 4)]
STEADY = [(4, 0, 0), (4, 4, 0), (4, 4, 4)]
RUNS = [
    *run(FORGETFUL),
    *run(FORGETFUL, stream="no-boundary"),
    *run(STEADY, "er"),
    *run(FORGETFUL, "er", seed=1),
    *run([(0, 0, 0), (0, 0, 0), (3, 3, 3)], stream="offline"),
]

MEASURES = [
    {"expression": f"{group} {value}", "group": group, "naturalness": value}
    for group, values in {"an": [4, 5, 600, None], "nice": [0, 2, 3]}.items()
    for value in values
]
RATINGS = [
    {"language": "hi", "score": 62.5, "n": 4, "rated_0": 1, "rated_1": 1, "rated_2": 2},
    {"language": "hi", "expression": NASTY, "score": 62.5, "rated_0": 1, "rated_1": 1},
]
ATTENTION = [
    {
        "id": "7",
        "target": "cut corners",
        "prediction": NASTY,
        "cross_mask": 0.25,
        "top_words": ["They"],
        "source_words": ["They", "<mask>", NASTY],
        "output_words": ["They", "$x^$"],
        "cross_attention": [[0.5, 0.25, 0.25], [0.0, 0.25, 0.75]],
    },
    {"generation": "all", "n": 1, "cross_context": 0.75, "cross_mask": 0.25},
]


def grouped_run(strategy="vanilla", **fields):
    """Tasks a and b arrive together, and then c. Step 10 has only the first group."""
    rows = run([(4, 2, 0), (4, 3, 0), (0, 4, 4)], strategy, tasks="abc", **fields)
    first = {"group": 0, "task_start": 1, "task_end": 10, "tasks_per_group": 2}
    second = {"group": 1, "task_start": 21, "task_end": 30, "tasks_per_group": 2}
    rows = [row | (second if row["task"] == "c" else first) for row in rows]
    return [row for row in rows if (row["step"], row["group"]) != (10, 1)]
