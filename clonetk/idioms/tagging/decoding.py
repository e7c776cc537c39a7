"""From the links between words to expressions, each with its probability."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import log
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from clonetk.idioms.tagging.evidence import Chain
from clonetk.idioms.tagging.network import NONE, Choices, LinkNetwork, Words

_FLOOR = log(0.01)
"""A chain that the networks give less than this is not considered."""
_SUREST = -1e-4
_PRIOR_WEIGHT = 2.0


class Candidate(NamedTuple):
    """`score` is the networks' log odds. `listed` is the length of the phrase that it is, or 0."""

    words: Chain
    score: float
    category: int
    listed: int = 0

    @property
    def features(self) -> tuple[float, ...]:
        """What `Calibration` weighs, in the order of its fields."""
        return self.score, 1, len(self.words) > 2, self.listed == 2, self.listed > 2


class Calibration(NamedTuple):
    """The weights of a logistic regression: whether a candidate is exactly an expression."""

    slope: float = 1
    shift: float = 0
    long: float = 0
    listed_pair: float = 0
    listed_long: float = 0

    def probability(self, candidate: Candidate) -> float:
        return float(expit(np.dot(self, candidate.features)))

    def likeliest(self, chains: Iterable[Candidate]) -> list[Candidate]:
        """Of a sentence's candidates, those that share no word with a likelier one that is kept."""
        kept: list[Candidate] = []
        taken: set[int] = set()
        for chain in sorted(chains, key=self.probability, reverse=True):
            if taken.isdisjoint(chain.words):
                taken.update(chain.words)
                kept.append(chain)
        return sorted(kept)


def candidates(
    networks: Sequence[LinkNetwork], sentences: Sequence[Words]
) -> list[list[Candidate]]:
    """For each sentence, the chains of links that the networks' mean choices make possible."""
    words = Words.joined(sentences)
    with torch.inference_mode():
        by_kind = zip(*(network(words) for network in networks), strict=True)
        means = [torch.stack(scores).log_softmax(2).logsumexp(0) for scores in by_kind]
    sizes = [len(sentence.places) for sentence in sentences]
    parts = zip(*((mean - log(len(networks))).split(sizes) for mean in means), strict=True)
    return [
        list(_chains(Choices(*part), sentence.phrases))
        for part, sentence in zip(parts, sentences, strict=True)
    ]


def calibrated(judged: Sequence[tuple[Candidate, bool]]) -> Calibration:
    """Fit on right and wrong candidates, drawn towards no change so that a few cannot decide it."""
    start = np.array(Calibration(), dtype=float)
    signed = [np.multiply(each.features, 1 if is_right else -1) for each, is_right in judged]
    rows = np.reshape(signed, (-1, len(start)))

    def loss(weights: NDArray[np.float64]) -> float:
        prior = _PRIOR_WEIGHT * np.sum((weights - start) ** 2)
        return float(np.logaddexp(0, -rows @ weights).sum() + prior)

    return Calibration(*minimize(loss, start).x.tolist())


def _chains(choices: Choices, phrases: Mapping[Chain, int]) -> Iterator[Candidate]:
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
            yield Candidate(chain, whole - log(-np.expm1(whole)), category, phrases.get(chain, 0))
        for distance in range(1, min(NONE, len(previous) - last)):
            link = (following[last][distance] + previous[last + distance][distance]) / 2
            if so_far + link > _FLOOR:
                pending.append(((*chain, last + distance), so_far + link))
