"""Write a large corpus from the novels, whose vocabulary and n-grams grow as real text's do.

    python grown_corpus.py DIR MILLIONS_OF_WORDS

The first files are the novels. Each later round is the novels again, with three changes:

- A word outside the 300 commonest is replaced, with probability 0.4, by one of nearly the same rank
  in frequency. That makes new n-grams.
- With probability 0.008, a word is replaced by a made-up one, drawn from a Zipf distribution with
  no last rank. So the vocabulary never stops growing.
- The stretches of a novel between two commas are shuffled, and so are those between two uses of
  "and", and of "was". That leaves few repeated passages for mining to set aside.
"""

import gzip
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from measure import data
from xopen import xopen

FIXED_WORDS = 300
SWAPPED, RANK_SPREAD = 0.4, 0.3
MADE_UP, ZIPF_EXPONENT = 0.008, 1.1
JOINTS = (b", ", b" and ", b" was ")
WORD = re.compile(rb"(?<![A-Za-z'\x80-\xff])([a-z]+)(?![A-Za-z'\x80-\xff])")
LETTERS = bytes.maketrans(b"0123456789", b"bdekolumar")


def write_grown(novels, folder, millions):
    """Only whole lower-case words are changed, so names stay as they are."""
    texts = {path.name: gzip.decompress(path.read_bytes()) for path in sorted(novels.iterdir())}
    counts = Counter()
    for text in texts.values():
        counts.update(WORD.findall(text))
    ranks = {word: rank for rank, (word, _) in enumerate(counts.most_common())}
    by_rank = np.array(list(ranks), dtype=object)
    rounds = round(millions * 1e6 / sum(len(text.split()) for text in texts.values()) + 0.49)
    folder.mkdir(parents=True)
    for number, (name, text) in enumerate(texts.items()):
        # The common words never change, so they stay joined to the text between the others.
        rare = [found for found in WORD.finditer(text) if ranks[found[0]] >= FIXED_WORDS]
        edges = [0, *(edge for found in rare for edge in found.span()), len(text)]
        pieces = list(map(text.__getitem__, map(slice, edges, edges[1:])))
        own = np.array([ranks[word] for word in pieces[1::2]])
        made_up = MADE_UP * len(text.split()) / len(own)
        for copy in range(rounds):
            if copy:
                rng = np.random.default_rng([number, copy])
                pieces[1::2] = changed(own, by_rank, made_up, rng)
                text = shuffled(b"".join(pieces), rng)
            with xopen(folder / f"{copy:03}-{name}", "wb", compresslevel=1, threads=0) as file:
                file.write(text)


def changed(ranks, by_rank, made_up, rng):
    near = ranks * np.exp(rng.uniform(-RANK_SPREAD, RANK_SPREAD, len(ranks)))
    near = np.minimum(near.astype(int), len(by_rank) - 1)
    words = by_rank[np.where(rng.random(len(ranks)) < SWAPPED, near, ranks)]
    places = np.flatnonzero(rng.random(len(ranks)) < made_up)
    drawn = rng.zipf(ZIPF_EXPONENT, len(places)).tolist()
    words[places] = [(b"z%dt" % rank).translate(LETTERS) for rank in drawn]
    return words.tolist()


def shuffled(text, rng):
    for joint in JOINTS:
        stretches = text.split(joint)
        rng.shuffle(stretches)
        text = joint.join(stretches)
    return text


if __name__ == "__main__":
    write_grown(data("novels"), Path(sys.argv[1]), float(sys.argv[2]))
