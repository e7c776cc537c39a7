"""The scores of `detect`'s shipped head, and of heads like it on idioms that they never saw.

    python tests/benchmarks/score_detect.py [--keep-leaks]

The idioms are dealt into five folds. Each fold's test uses are judged by a head that was fitted
on the shipped head's sample less that fold's idioms.
"""

import math
import runpy
import sys
import zlib

import numpy as np
from measure import ROOT, data

import clonetk
from clonetk.idioms.heads import ENGLISH_ENCODER
from clonetk.idioms.usage.head import Sums, fit
from clonetk.models.span_encoder import SpanEncoder
from clonetk.records import parts

SCRIPT = runpy.run_path(str(ROOT / "samples" / "english_head.py"))
FOLDS = 5
KEEP_LEAKS = "--keep-leaks" in sys.argv
COLUMNS = "n,accuracy,macro_f1,majority_accuracy,majority_macro_f1,brier,calibration_error"


def uses_of(name, keep_leaks=KEEP_LEAKS):
    return list(
        clonetk.mask(clonetk.read_dataset(data(name)), keep_literal=True, keep_leaks=keep_leaks)
    )


def folds_of(uses):
    return np.array([zlib.crc32(use["task"].encode()) % FOLDS for use in uses])


def on_unseen_idioms(train, test):
    encoder = SpanEncoder(ENGLISH_ENCODER)
    taught, asked = (encoder.encode(list(map(parts, uses))) for uses in (train, test))
    is_figurative = np.array([use["usage"] == "figurative" for use in train])
    share, width = SCRIPT["FIGURATIVE_SHARE"], taught.shape[1]
    probabilities = np.empty(len(test))
    for fold in range(FOLDS):
        kept, held_out = folds_of(train) != fold, folds_of(test) == fold
        sums = Sums.empty(width)
        sums.add(taught[kept], is_figurative[kept])
        fitted = fit(sums, np.zeros(width))._replace(prior=math.log(share / (1 - share)))
        probabilities[held_out] = fitted.probabilities(asked[held_out])
    for use, probability in zip(test, probabilities.tolist(), strict=True):
        usage = "figurative" if probability >= 0.5 else "literal"
        yield use | {"predicted_usage": usage, "figurative_probability": probability}


def main():
    # The head's sample is drawn from the training split as published.
    train = [use for use in uses_of("magpie.jsonl.gz", keep_leaks=True) if use["split"] == "train"]
    test = list(clonetk.detect(uses_of("magpie.jsonl.gz"), split="test", keep_leaks=KEEP_LEAKS))
    semeval = uses_of("semeval5b/subtask5b_en_allwords_test.txt")
    detections = {
        "MAGPIE test": test,
        "unseen idioms": on_unseen_idioms(SCRIPT["sample"](train, SCRIPT["USES"]), test),
        "SemEval-2013 allwords test": clonetk.detect(semeval, keep_leaks=KEEP_LEAKS),
    }
    records = [use | {"dataset": name} for name, uses in detections.items() for use in uses]
    sys.stdout.write(clonetk.table(records, rows="dataset", columns=COLUMNS, format="markdown"))


if __name__ == "__main__":
    main()
