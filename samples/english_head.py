"""Make the head that `detect` ships, from MAGPIE's training split.

    python english_head.py magpie.jsonl ../clonetk/idioms/usage/english

MAGPIE is by Hessel Haagsma, Johan Bos and Malvina Nissim (LREC 2020), under CC BY 4.0.
"""

import hashlib
import math
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import clonetk
from clonetk.idioms.usage.detecting import fitted

USES = 7000
LITERAL_WEIGHT = 2.5
"""Literal uses are the rarer kind, so they are drawn this much more readily."""
FIGURATIVE_SHARE = 0.7
"""What the head expects of a text: between MAGPIE's 0.77 and SemEval-2013's 0.59."""
CREDIT = (
    "Fitted on the training split of MAGPIE (Haagsma, Bos and Nissim 2020; CC BY 4.0), as "
    "extracted by Dankers et al. 2022."
)


def draw(use):
    """A number from 0 to 1 that depends only on the use."""
    hashed = hashlib.sha256(f"{use['sentence']}\n{use['span'][0]}".encode())
    return int.from_bytes(hashed.digest()[:6]) / 2**48


def sample(uses, size):
    """Uses spread over idioms: a group of one idiom and usage gives its size to the power 3/4."""
    groups = defaultdict(list)
    for use in uses:
        groups[use["task"], use["usage"]].append(use)
    turns = []
    for (_, usage), group in groups.items():
        quota = len(group) ** 0.75 * (LITERAL_WEIGHT if usage == "literal" else 1)
        for place, use in enumerate(sorted(group, key=draw)):
            jitter = draw(use) * 1e6 % 1
            turns.append(((place + jitter) / quota, draw(use), use))
    return [use for *_, use in sorted(turns, key=lambda turn: turn[:2])[:size]]


def english_head(uses):
    head, _ = fitted(uses)
    prior = math.log(FIGURATIVE_SHARE / (1 - FIGURATIVE_SHARE))
    return replace(head, fit=head.fit._replace(prior=prior), credit=CREDIT)


def main(magpie, out):
    uses = clonetk.mask(clonetk.read_dataset(magpie), keep_literal=True, keep_leaks=True)
    training = [use for use in uses if use["split"] == "train"]
    english_head(sample(training, USES)).save(Path(out), sums=None)


if __name__ == "__main__":
    main(*sys.argv[1:])
