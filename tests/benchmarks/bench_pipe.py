"""The commands that need no model: beside parsing alone, and at ten times MAGPIE.

python tests/benchmarks/bench_pipe.py
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from measure import CLONETK, data, measure, report

PARSE = "import gzip, json, sys\nfor line in gzip.open(sys.argv[1], 'rt'): json.loads(line)"
CHECKPOINTS = 5


def best(command, repeats=3):
    return min(measure(command).seconds for _ in range(repeats))


def write_copies(magpie, copies, path):
    with open(path, "w", encoding="utf-8") as out:
        for copy in range(copies):
            with gzip.open(magpie, "rt", encoding="utf-8") as lines:
                for row in map(json.loads, lines):
                    out.write(json.dumps({**row, "id": f"{copy}-{row['id']}"}) + "\n")


def write_predictions(stream, path):
    """A made-up run on the test split, in which two answers of three are another example's."""
    ends, steps = {}, 0
    for example in read(stream):
        if example["split"] == "train":
            ends[example["task"]] = steps = steps + 1
    held_out = sum(example["split"] == "test" for example in read(stream))
    with open(path, "w", encoding="utf-8") as out:
        for checkpoint in range(1, CHECKPOINTS + 1):
            run = {"step": steps * checkpoint // CHECKPOINTS, "total_steps": steps}
            answer = ""
            for number, example in enumerate(e for e in read(stream) if e["split"] == "test"):
                answer = answer if (number + checkpoint) % 3 else example["target"]
                fields = {"prediction": answer, "task_end": ends.get(example["task"])}
                out.write(json.dumps({**example, **run, **fields, "held_out": held_out}) + "\n")


def read(path):
    # Line by line: a child's peak memory starts from its parent's.
    with open(path, encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def pipe(magpie, copies, folder):
    rows, examples, stream, predictions = (folder / name for name in "resp")
    write_copies(magpie, copies, rows)
    costs = {"mask": measure([*CLONETK, "-q", "mask", rows], examples)}
    costs["stream"] = measure([*CLONETK, "-q", "stream", "--no-boundary", examples], stream)
    write_predictions(stream, predictions)
    costs["evaluate"] = measure([*CLONETK, "-q", "evaluate", predictions])
    # The made-up run predicts only at its checkpoints, and not at each task's end.
    costs["forget"] = measure([*CLONETK, "-q", "forget", "--partial", predictions])
    return costs


def table_seconds(tasks, folder):
    scores = folder / "scores"
    rows = ({"run": "r", "task": str(task), "n": 4, "accuracy": 0.5} for task in range(tasks))
    scores.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return best([*CLONETK, "-q", "table", scores])


def main():
    typer = best([sys.executable, "-c", "import typer"], 5)
    report("--help", best([*CLONETK, "--help"], 5), "import typer", typer)
    magpie = data("magpie.jsonl.gz")
    parsing = best([sys.executable, "-c", PARSE, magpie])
    report("mask", best([*CLONETK, "-q", "mask", magpie]), "parsing", parsing)
    with tempfile.TemporaryDirectory() as folder:
        once, tenfold = (pipe(magpie, copies, Path(folder)) for copies in (1, 10))
        few, many = (table_seconds(tasks, Path(folder)) for tasks in (2_000, 20_000))
    report("table, 20,000 tasks", many, "2,000", few)
    for command in once:
        small, large = once[command], tenfold[command]
        report(f"{command} x10", large.seconds, "x1", small.seconds)
        report(f"{command} x10", large.peak_megabytes, "x1", small.peak_megabytes, "MB")


if __name__ == "__main__":
    main()
