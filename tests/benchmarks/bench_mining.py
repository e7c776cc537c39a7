"""mine-nice on the novels, beside gensim's Phrases and Word2Vec: time, memory and reuse.

`--large DIR` adds a corpus of 500 million words, which is written to DIR unless it is there. Its
index is made beside it, and needs 20 GB for a while. `--only-large` leaves the peers out.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from grown_corpus import write_grown
from measure import CLONETK, data, measure, report

from clonetk.corpus.index import Index
from clonetk.nice.mining.vectors import WORD2VEC
from clonetk.nice.settings import NEIGHBOURS, MiningSettings
from clonetk.nice.substituting import substitutions

PEERS = [sys.executable, Path(__file__).with_name("mining_peers.py")]
COUNTS = ("--vectors", "counts")


def mine(corpus, index, *flags):
    out = index.with_suffix(".jsonl")
    return measure([*CLONETK, "mine-nice", corpus, "--index", index, "--quiet", *flags], out)


def describe(name, cost, folder):
    index = Index(folder)
    size = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
    print(
        f"{name}: {index.word_counts.sum():,} words ({index['mined_words'][0]:,} mined) "
        f"of {len(index.vocabulary):,} types, "
        f"{len(index['candidate_edges']) - 1:,} merged units, {len(index.shards)} shards, "
        f"{cost.seconds:.1f} s, "
        f"{cost.cpu_seconds:.1f} CPU s, peak {cost.peak_megabytes:,.0f} MB, index {size:,.0f} MB",
        flush=True,
    )
    return int(index.word_counts.sum())


def seconds_to_count_substitutions(folder):
    """From opening the index, with the search for neighbours, to the last count."""
    lines = folder.with_suffix(".jsonl").read_bytes().splitlines()
    began = time.perf_counter()
    index = Index(folder)
    phrases = [index.encode(json.loads(line)["expression"].split()) for line in lines]
    substitutions(index, phrases, NEIGHBOURS)
    return time.perf_counter() - began


def beside_phrases(novels, scratch):
    """Ours is short enough for noise to matter, so it is the median of three runs."""
    runs = [measure([*PEERS, "before_vectors", novels, scratch / f"before{n}"]) for n in range(3)]
    before = sorted(runs, key=lambda cost: cost.seconds)[1]
    phrases = measure([*PEERS, "phrases", novels])
    report("before the vectors", before.seconds, "Phrases", phrases.seconds)
    report("before the vectors", before.cpu_seconds, "Phrases", phrases.cpu_seconds, "CPU s")


def beside_peers(novels, scratch, whole, words):
    counting = seconds_to_count_substitutions(scratch / "novels")
    report("counting 300 expressions' substitutions", counting, "mining", whole.seconds)
    again = mine(novels, scratch / "novels", *COUNTS, "--top", 1000, "--rank", "pmi")
    report("a second run", again.seconds, "the first", whole.seconds)

    segmented = scratch / "segmented.txt"
    measure([*PEERS, "before_vectors", novels, scratch / "segmented", segmented])
    beside_phrases(novels, scratch)
    epochs = MiningSettings().epochs_for(words)
    bare = measure([*PEERS, "word2vec", segmented, epochs, json.dumps(WORD2VEC)])
    report("mine-nice --vectors counts", whole.seconds, "bare Word2Vec", bare.seconds)
    report("the same", whole.cpu_seconds, "bare Word2Vec", bare.cpu_seconds, "CPU s")


def beside_novels(large, novels, novel_words):
    with tempfile.TemporaryDirectory(dir=large.parent) as name:
        cost = mine(large, Path(name, "large"), *COUNTS)
        millions = describe("the large corpus", cost, Path(name, "large")) / 1e6
    name, peer = "a million words of it", novel_words / 1e6
    report(name, cost.seconds / millions, "of the novels", novels.seconds / peer)
    report(name, cost.cpu_seconds / millions, "of the novels", novels.cpu_seconds / peer, "CPU s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", type=Path, metavar="DIR")
    parser.add_argument("--only-large", action="store_true")
    flags, novels = parser.parse_args(), data("novels")
    if flags.large and not flags.large.exists():
        write_grown(novels, flags.large, 500)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # numba compiles only once. Two files, since one has no repeats to search for.
        mine(min(novels.iterdir()), scratch / "warm", max(novels.iterdir()), *COUNTS)
        whole = mine(novels, scratch / "novels", *COUNTS)
        words = describe("novels", whole, scratch / "novels")
        if not flags.only_large:
            beside_peers(novels, scratch, whole, words)
    if flags.large:
        beside_novels(flags.large, whole, words)


if __name__ == "__main__":
    main()
