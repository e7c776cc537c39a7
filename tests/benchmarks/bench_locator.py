"""How often a locator finds exactly the span that MAGPIE gives.

python tests/benchmarks/bench_locator.py [rules|nltk]
"""

import csv
import json
import sys
import time
import zlib

from measure import data

from clonetk import mask, read_dataset
from clonetk.text.patterns.locate import locator_named


def verb_noun_uses():
    with open(data("vnc.gold.jsonl"), encoding="utf-8") as file:
        gold = {record["id"]: record["span"] for record in map(json.loads, file)}
    with open(data("vnc.csv"), encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["id"] in gold]
    return [(row["sentence"], row["idiom"], gold[row["id"]]) for row in rows]


def dictionary_form_uses():
    examples = mask(read_dataset(data("magpie.jsonl.gz")), keep_leaks=True)
    return [(example["sentence"], example["task"], example["span"]) for example in examples]


def score(name, uses, locate):
    began = time.process_time()
    exact = with_article = missing = 0
    for sentence, idiom, (start, end) in uses:
        span = locate(sentence, idiom)
        missing += span is None
        exact += span == (start, end)
        # MAGPIE leaves out the first word of "a piece of cake".
        if span and span[1] == end:
            with_article += sentence[span[0] : start].lower().strip(" -") in ("a", "an", "the")
    print(
        f"{name}: {len(uses):,} uses; exact {exact:,} ({exact / len(uses):.2%}); "
        f"with the opening article {with_article}; not found {missing}; "
        f"{time.process_time() - began:.1f} CPU seconds"
    )


def main(locator="rules"):
    sets = {"verb_noun": verb_noun_uses()}
    if locator == "rules":
        sets["dictionary forms"] = dictionary_form_uses()
    for name, uses in sets.items():
        # The rules were written with the even half of the idioms in view.
        for parity, half in enumerate(("development", "confirmation")):
            chosen = [use for use in uses if zlib.crc32(use[1].encode()) % 2 == parity]
            score(f"{name}, {half}", chosen, locator_named(locator))


if __name__ == "__main__":
    main(*sys.argv[1:])
