"""Compare settings of `train` on dev examples, over three sets of idioms in their own orders.

    python tests/benchmarks/tune_training.py [--orders N] [--all SETTINGS] [--log FILE] [TRIAL ...]

A trial is a string of settings, such as "strategy=er lr=2e-3" or "stream=offline lora=8". Without
any, it tries all of `SEARCH`. Results are added to the log, so an interrupted search goes on.

Each set has 8 idioms of MAGPIE, with 28 training and 12 dev examples of at most 28 words. None is
from MAGPIE's test split, and no idiom is in cl10, cl19 or vnc.csv.
"""

import argparse
import csv
import json
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from measure import data

import clonetk
from clonetk.idioms.sets import BOOKKEEPING_FIELDS

SETS, IDIOMS, TRAIN, DEV, LONGEST = 3, 8, 28, 12, 28
METRICS = ("accuracy", "idiom_accuracy")
T5_BASE = "model=google/flan-t5-base"
BART = "model=facebook/bart-base"
CAUSAL = "model=HuggingFaceTB/SmolLM2-135M-Instruct"
CLIPPED_BF16 = "precision=bf16 max_grad_norm=1"
SHARED = ["batch_size=4", "momentum=0.9", "max_grad_norm=1"]

# Each starting point is tried as it is, and with one change at a time.
SEARCH = {
    "stream=offline": ["lr=5e-4", *SHARED, "weight_average=0.15"],
    "strategy=er": [
        *("lr=5e-4", "lr=2e-3", *SHARED, "replay_size=4", "replay_size=16"),
        *(
            "weight_average=0.15",
            "replay_step=separate",
            "replay_step=separate weight_average=0.15",
        ),
    ],
    f"{T5_BASE} stream=offline": ["lr=3e-4"],
    f"{BART} stream=offline": ["lr=1e-4", "lr=3e-4", *SHARED, "lr=1e-4 max_grad_norm=1"],
    f"{BART} strategy=er": ["lr=1e-4", "replay_size=4"],
    f"{CAUSAL} stream=offline": ["lr=3e-5", "lr=3e-4", *SHARED],
    f"{CAUSAL} strategy=er": ["batch_size=4", "max_grad_norm=1", "replay_size=4"],
    "lora=8 stream=offline": ["lr=1e-3", "lr=1e-2"],
    "lora=8 strategy=er": ["lr=1e-3"],
    f"{T5_BASE} lora=8 stream=offline": ["lr=1e-3"],
    f"{CAUSAL} lora=8 stream=offline": ["lr=3e-3"],
    "strategy=vanilla": ["lr=5e-4", "batch_size=4", "weight_average=0.15"],
    "strategy=er-mir": ["lr=5e-4", "replay_size=4", "candidates=16"],
    "strategy=agem": ["lr=5e-4", "batch_size=4", "replay_size=16", "weight_average=0.15"],
    "strategy=der++": ["alpha=0.03", "beta=1", "weight_average=0.15"],
    "strategy=ewc": ["lr=5e-4", "ewc_lambda=1e4", "ewc_lambda=1e5", "ewc_lambda=1e6"],
    "strategy=lwf": ["lr=5e-4", "batch_size=4", "temperature=1"],
    "strategy=o-lora": ["lr=1e-3", "batch_size=4", "orthogonal_lambda=0.05"],
    f"{CLIPPED_BF16} strategy=vanilla": ["max_grad_norm=0"],
    f"{CLIPPED_BF16} strategy=agem": ["max_grad_norm=0"],
    f"{CLIPPED_BF16} strategy=der++": ["beta=10"],
    f"{CLIPPED_BF16} strategy=lwf": ["lwf_lambda=0.3", "lwf_lambda=3"],
    f"{CLIPPED_BF16} strategy=o-lora": ["lr=3e-3", "lr=3e-2"],
}


def idiom_sets():
    examples = list(clonetk.mask(clonetk.read_dataset([data("magpie.jsonl.gz")])))
    taken = set()
    for name in ("cl10.jsonl", "cl19.jsonl"):
        taken |= {row["idiom"] for row in clonetk.read_records([data(name)])}
    with open(data("vnc.csv"), encoding="utf-8", newline="") as file:
        in_vnc = {row["sentence"] for row in csv.DictReader(file)}
    taken |= {row["task"] for row in examples if row["sentence"] in in_vnc}

    by_task = defaultdict(list)
    for row in examples:
        is_short = len(row["sentence"].split()) <= LONGEST
        if row["split"] != "test" and row["task"] not in taken and is_short:
            by_task[row["task"]].append({k: row[k] for k in row if k not in BOOKKEEPING_FIELDS})
    tasks = sorted(task for task, rows in by_task.items() if len(rows) >= TRAIN + DEV)
    draw = random.Random(0)
    draw.shuffle(tasks)
    sets = [[] for _ in range(SETS)]
    for place, task in enumerate(tasks[: SETS * IDIOMS]):
        for number, row in enumerate(draw.sample(by_task[task], TRAIN + DEV)):
            sets[place // IDIOMS].append(row | {"split": "train" if number < TRAIN else "dev"})
    return sets


def scores(trial, examples, seed):
    options = dict(setting.split("=") for setting in trial.split())
    stream = clonetk.stream(examples, kind=options.pop("stream", "boundary"), seed=seed)
    strategy = options.pop("strategy", None)
    predictions = clonetk.train(
        stream, strategy=strategy, options=options, seed=seed, eval_split="dev", checkpoints=1
    )
    (score,) = clonetk.evaluate(predictions)
    return {metric: score[metric] for metric in METRICS}


def summary(results, metric):
    values = [result[metric] for result in results]
    return f"{metric} {fmean(values):.3f} ({' '.join(f'{value:.2f}' for value in values)})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("trials", nargs="*", metavar="TRIAL")
    parser.add_argument("--orders", type=int, default=1, help="orders for each set (1)")
    parser.add_argument("--all", default="", metavar="SETTINGS", help="added to every trial")
    parser.add_argument("--log", type=Path, default=Path("tune_training.jsonl"))
    arguments = parser.parse_args()
    trials = arguments.trials or [
        f"{start} {change}".strip() for start in SEARCH for change in ["", *SEARCH[start]]
    ]
    arguments.log.touch()
    logged = map(json.loads, arguments.log.read_text().splitlines())
    current = (r for r in logged if r["clonetk"] == clonetk.__version__ and r.keys() >= {*METRICS})
    done = {(r["trial"], r["seed"]): r for r in current}
    sets, seeds = idiom_sets(), range(SETS * arguments.orders)
    for trial in (f"{arguments.all} {own}".strip() for own in trials):
        for seed in seeds:
            if (trial, seed) not in done:
                result = {"trial": trial, "seed": seed, "clonetk": clonetk.__version__}
                done[trial, seed] = result | scores(trial, sets[seed % SETS], seed)
                with arguments.log.open("a") as file:
                    print(json.dumps(done[trial, seed]), file=file)
        results = [done[trial, seed] for seed in seeds]
        print(*(summary(results, metric) for metric in METRICS), trial, sep="  ", flush=True)


if __name__ == "__main__":
    main()
