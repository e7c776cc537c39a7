"""From the links between words to expressions, each with its probability."""

from collections.abc import Iterable, Iterator, Sequence
from math import log
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit

from clonetk.idioms.tagging.evidence import Chain
from clonetk.idioms.tagging.network import NONE, Choices, LinkNetwork, Words

_FLOOR = log(0.01)
"""A chain that the networks give less than this is not considered."""
_SUREST = -1e-4
_PRIOR_WEIGHT = 2.0


class Candidate(NamedTuple):
    """`score` is the networks' log odds. `category` is a number."""

    words: Chain
    score: float
    category: int


class Calibration(NamedTuple):
    """The log odds that a candidate is exactly an expression are `slope * score + shift`."""

    slope: float
    shift: float

    def probability(self, score: float) -> float:
        return float(expit(self.slope * score + self.shift))


def candidates(
    networks: Sequence[LinkNetwork], sentences: Sequence[Words]
) -> list[list[Candidate]]:
    """For each sentence, chains that share no word, taken greedily by the networks' mean choice."""
    words = Words.joined(sentences)
    with torch.inference_mode():
        by_kind = zip(*(network(words) for network in networks), strict=True)
        means = [torch.stack(scores).log_softmax(2).logsumexp(0) for scores in by_kind]
    sizes = [len(sentence.places) for sentence in sentences]
    parts = zip(*((mean - log(len(networks))).split(sizes) for mean in means), strict=True)
    return [_disjoint(_chains(Choices(*part))) for part in parts]


def calibrated(scores: Sequence[float], is_right: Sequence[bool]) -> Calibration:
    """Platt's scaling, drawn towards no change so that a few candidates cannot decide it."""
    values, signs = np.array(scores), 2.0 * np.array(is_right) - 1

    def loss(point: Sequence[float]) -> float:
        slope, shift = point
        prior = _PRIOR_WEIGHT * ((slope - 1) ** 2 + shift**2)
        return float(np.logaddexp(0, -signs * (slope * values + shift)).sum() + prior)

    return Calibration(*minimize(loss, [1, 0], bounds=[(0.1, None), (None, None)]).x.tolist())


def _chains(choices: Choices) -> Iterator[Candidate]:
    """A chain needs no link before it or after it. A link's two ends count half each."""
    previous, following = choices.previous.tolist(), choices.following.tolist()
    pending: list[tuple[Chain, float]] = [((at,), own[NONE]) for at, own in enumerate(previous)]
    while pending:
        chain, so_far = pending.pop()
        last = chain[-1]
        whole = so_far + following[last][NONE]
        if len(chain) == 1:
            whole = (previous[last][0] + following[last][0]) / 2
        if whole > _FLOOR:
            category = int(choices.category[list(chain)].sum(0).argmax())
            whole = min(whole, _SUREST)
            yield Candidate(chain, whole - log(-np.expm1(whole)), category)
        for distance in range(1, min(NONE, len(previous) - last)):
            link = (following[last][distance] + previous[last + distance][distance]) / 2
            if so_far + link > _FLOOR:
                pending.append(((*chain, last + distance), so_far + link))


def _disjoint(chains: Iterable[Candidate]) -> list[Candidate]:
    kept: list[Candidate] = []
    taken: set[int] = set()
    for chain in sorted(chains, key=lambda chain: -chain.score):
        if taken.isdisjoint(chain.words):
            taken.update(chain.words)
            kept.append(chain)
    return sorted(kept)
