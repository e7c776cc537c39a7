"""The network that links each word of an expression to the one before it and the one after it.

Sentences lie end to end, a row for each word. A word chooses its previous word among the `REACH`
before it, itself (an expression of one word), and none. It chooses its next word likewise.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import log
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, gelu, pad

from clonetk.idioms.tagging.features import (
    LINK_FEATURES,
    REACH,
    SYNTAX,
    TRAIT_VALUES,
    TRAITS,
    Chain,
)

NONE = REACH + 1
"""The choice of no link. The choices below it are distances."""
UNKNOWN = -100
"""The answer for a word that teaches nothing."""

_WORD_WIDTH, _LINK_WIDTH, _TRAIT_WIDTH = 128, 48, 16
_EPOCHS, _LEAST_STEPS, _BATCH_SENTENCES = 5, 150, 32
_RATE, _DECAY, _DROPOUT = 3e-3, 0.1, 0.375
_BARE_SHARE = 0.25
"""So many batches are learnt without parts of speech and syntax, which raw text lacks."""
_IMPOSSIBLE = -1e4
_EVIDENCE_GAIN = 3.0
"""Features of links are rare and small beside the states, so unscaled they are learnt slowly."""
_FLOOR = log(0.01)
"""A chain that the networks give less than this is not considered."""
_SUREST = -1e-4
_PRIOR_WEIGHT = 2.0


class Words(NamedTuple):
    """A row for each word. `answers` has its previous word, its next word and its category."""

    states: Tensor
    traits: Tensor
    links: Tensor
    places: Tensor
    answers: Tensor
    phrases: Mapping[Chain, int]
    """Those of one sentence, as in `SentenceFeatures`."""

    @classmethod
    def joined(cls, sentences: Sequence[Self]) -> Self:
        *tensors, _ = zip(*sentences, strict=True)
        return cls._make([*map(torch.cat, tensors), {}])

    def bare(self) -> Self:
        """The words as raw text gives them."""
        traits, links = self.traits.clone(), self.links.clone()
        traits[:, 1:], links[..., SYNTAX] = 0, 0
        return self._replace(traits=traits, links=links)


class Choices(NamedTuple):
    """For each word, the scores of its previous word, its next word and its category."""

    previous: Tensor
    following: Tensor
    category: Tensor


class LinkNetwork(nn.Module):
    def __init__(self, width: int, categories: int) -> None:
        super().__init__()
        self.traits = nn.Embedding(TRAIT_VALUES, _TRAIT_WIDTH, padding_idx=0)
        self.word = nn.Linear(width, _WORD_WIDTH)
        self.spread = nn.Linear(TRAITS * _TRAIT_WIDTH, _WORD_WIDTH, bias=False)
        self.context = nn.Linear(3 * _WORD_WIDTH, _WORD_WIDTH)
        self.ends = nn.Linear(_WORD_WIDTH, 4 * _LINK_WIDTH)
        self.distance = nn.Parameter(torch.zeros(REACH + 1, _LINK_WIDTH))
        self.evidence = nn.Linear(LINK_FEATURES, _LINK_WIDTH)
        self.link = nn.Linear(_LINK_WIDTH, 2)
        self.alone = nn.Linear(_WORD_WIDTH, 2 + categories)
        nn.init.constant_(self.link.bias, -5)

    def forward(self, words: Words) -> Choices:
        traits = self.traits(words.traits).flatten(1)
        hidden = gelu(self.word(self._dropped(words.states.float())) + self.spread(traits))
        has_previous = (words.places > 0)[:, None]
        hidden = self._dropped(hidden)
        around = [hidden.roll(1, 0) * has_previous, hidden, (hidden * has_previous).roll(-1, 0)]
        hidden = self._dropped(hidden + gelu(self.context(torch.cat(around, 1))))

        later, later_factor, earlier, earlier_factor = self.ends(hidden).chunk(4, 1)
        pairs = later[:, None] + _before(earlier) + later_factor[:, None] * _before(earlier_factor)
        pairs = pairs + self.distance + self.evidence(_EVIDENCE_GAIN * words.links.float())
        too_far = torch.arange(REACH + 1) > words.places[:, None]
        back, forth = self.link(pairs.relu()).masked_fill(too_far[..., None], _IMPOSSIBLE).unbind(2)
        # The link from word j back to j - d is also the one from j - d on to j.
        forth = torch.stack([forth[:, d].roll(-d) for d in range(REACH + 1)], 1)
        alone = self.alone(hidden)
        previous, following = (
            torch.cat([back, alone[:, :1]], 1),
            torch.cat([forth, alone[:, 1:2]], 1),
        )
        return Choices(previous, following, alone[:, 2:])

    def ignore_traits(self, unseen: Tensor) -> None:
        """Parts of speech or syntax that it was never taught would meet its random weights."""
        with torch.no_grad():
            self.spread.weight[:, unseen.repeat_interleave(_TRAIT_WIDTH)] = 0
            self.evidence.weight[:, SYNTAX] *= ~unseen[-1]

    def _dropped(self, values: Tensor) -> Tensor:
        """Dropout. A random number gives eight bytes, since drawing one for each value is slow."""
        if not self.training:
            return values
        draws = torch.empty(values.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.uint8)[: values.numel()].view_as(values) >= round(256 * _DROPOUT)
        return values * (kept / (1 - _DROPOUT))


def steps_for(sentences: int) -> int:
    return max(_EPOCHS * sentences // _BATCH_SENTENCES, _LEAST_STEPS)


def trained(
    sentences: Sequence[Words], categories: int, advance: Callable[[int], None]
) -> LinkNetwork:
    """A network fitted on the sentences, by torch's global random state."""
    network = LinkNetwork(sentences[0].states.shape[1], categories)
    steps = steps_for(len(sentences))
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _RATE, steps, pct_start=0.1, anneal_strategy="linear", cycle_momentum=False
    )
    epochs = steps * _BATCH_SENTENCES // len(sentences) + 1
    order = torch.cat([torch.randperm(len(sentences)) for _ in range(epochs)])
    for batch in order.split(_BATCH_SENTENCES)[:steps]:
        words = Words.joined([sentences[number] for number in batch.unique().tolist()])
        choices = network(words.bare() if torch.rand(()) < _BARE_SHARE else words)
        losses = [
            cross_entropy(scores, answers, ignore_index=UNKNOWN, reduction="sum")
            for scores, answers in zip(choices, words.answers.T, strict=True)
        ]
        optimiser.zero_grad()
        (torch.stack(losses).sum() / len(words.places)).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        advance(1)
    network.ignore_traits(~torch.cat([each.traits for each in sentences]).any(0))
    # Weights are stored in half precision, so a tagger is the same before and after saving.
    return network.half().float().eval()


def _before(rows: Tensor) -> Tensor:
    """At [j, d], the row j - d."""
    padded = pad(rows, (0, 0, REACH, 0))
    return torch.stack([padded[REACH - d : len(padded) - d] for d in range(REACH + 1)], 1)


# From the links between words to expressions, each with its probability.


class ScoredChain(NamedTuple):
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

    def probability(self, candidate: ScoredChain) -> float:
        return float(expit(np.dot(self, candidate.features)))

    def likeliest(self, chains: Iterable[ScoredChain]) -> list[ScoredChain]:
        """Of a sentence's candidates, those that share no word with a likelier one that is kept."""
        kept: list[ScoredChain] = []
        taken: set[int] = set()
        for chain in sorted(chains, key=self.probability, reverse=True):
            if taken.isdisjoint(chain.words):
                taken.update(chain.words)
                kept.append(chain)
        return sorted(kept)


def candidates(
    networks: Sequence[LinkNetwork], sentences: Sequence[Words]
) -> list[list[ScoredChain]]:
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


def calibrated(judged: Sequence[tuple[ScoredChain, bool]]) -> Calibration:
    """Fit on right and wrong candidates, drawn towards no change so that a few cannot decide it."""
    start = np.array(Calibration(), dtype=float)
    signed = [np.multiply(each.features, 1 if is_right else -1) for each, is_right in judged]
    rows = np.reshape(signed, (-1, len(start)))

    def loss(weights: NDArray[np.float64]) -> float:
        prior = _PRIOR_WEIGHT * np.sum((weights - start) ** 2)
        return float(np.logaddexp(0, -rows @ weights).sum() + prior)

    return Calibration(*minimize(loss, start).x.tolist())


def _chains(choices: Choices, phrases: Mapping[Chain, int]) -> Iterator[ScoredChain]:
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
            yield ScoredChain(chain, whole - log(-np.expm1(whole)), category, phrases.get(chain, 0))
        for distance in range(1, min(NONE, len(previous) - last)):
            link = (following[last][distance] + previous[last + distance][distance]) / 2
            if so_far + link > _FLOOR:
                pending.append(((*chain, last + distance), so_far + link))
