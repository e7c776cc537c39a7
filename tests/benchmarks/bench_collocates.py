"""`measure --collocates` on the indexed novels, and the coverage of the intervals of `--by`.

python tests/benchmarks/bench_collocates.py [speed|memory|coverage]
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import CLONETK, data, measure, report

import clonetk
from clonetk.scoring.association import FrequencyIntervals

DRAWS, PARTS = 100, 6


def cost(folder, word, command, *flags):
    (folder / "word.txt").write_text(word)
    listed = ["--expressions", folder / "word.txt", "--quiet"]
    return measure([*CLONETK, command, data("novels"), *listed, *flags])


def speed(folder):
    """The best of three, so the first makes the index."""
    for flags in ([], ["--inflect"]):
        ours, peer = (
            min(cost(folder, "hand", *command, *flags).seconds for _ in range(3))
            for command in (["measure", "--collocates"], ["find"])
        )
        report(" ".join(['collocates of "hand"', *flags]), ours, "find", peer)


def memory(folder):
    cost(folder, "hand", "find")
    mining = measure([*CLONETK, "mine-nice", data("novels"), "--quiet"]).peak_megabytes
    for flags in ([], ["--inflect"], ["--by", "file"]):
        ours = cost(folder, "the", "measure", "--collocates", *flags).peak_megabytes
        report(" ".join(['collocates of "the"', *flags]), ours, "mine-nice", mining, "MB")


def coverage(folder):
    """Parts are drawn from the novels with replacement, so the true rate is that of all of them."""
    phrases = clonetk.read_expressions(data("lists/phrase-list.txt"))
    records = list(clonetk.measure(phrases, data("novels"), by="file"))
    books = len({record["subcorpus"] for record in records})
    words = np.array([record["corpus_words"] for record in records[:books]])
    counts = np.array([record["count"] for record in records]).reshape(-1, books)
    counts = counts[counts.sum(axis=1) >= 20][::4]
    rng = np.random.default_rng(0)
    for size in (2, 5, 15):
        parts, shares = np.repeat(np.arange(PARTS), size), []
        for uses in counts:
            drawn = rng.integers(books, size=(DRAWS, len(parts)))
            low, high = np.vstack(
                [
                    FrequencyIntervals(words[own], parts, PARTS).bounds(
                        np.arange(len(parts)), uses[own]
                    )
                    for own in drawn
                ]
            ).T
            rate = uses.sum() / words.sum()
            shares.append(np.mean((low <= rate) & (rate <= high)))
        summary = f"{np.mean(shares):.1%} on average, and {min(shares):.1%} at the least"
        print(f"{size} novels a part, {len(counts)} expressions: {summary}")


def main(*chosen):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CLONETK_CACHE"] = str(Path(folder) / "cache")
        for name in chosen or ("speed", "memory", "coverage"):
            {"speed": speed, "memory": memory, "coverage": coverage}[name](Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
