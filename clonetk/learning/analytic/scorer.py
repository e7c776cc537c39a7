"""A finished discriminant: all that it takes to score a vector. A saved run stores one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from clonetk.learning.analytic.forms import fitted
from clonetk.learning.learner import State
from clonetk.models.blanks import Blank, Guess

SCORER = "scorer"
"""Its name within a saved state."""


def inputs_of(vectors: Tensor, width: int, hidden: int) -> list[Tensor]:
    """The features; and the head's input at the first mask, at the last, and on average."""
    vectors = vectors.float()
    heads = vectors[:, width:].unflatten(1, (-1, hidden))
    return [vectors[:, :width], heads[:, 0], heads[:, -1], heads.mean(1)]


@dataclass(frozen=True)
class Scorer:
    """An idiom's candidates stand together. `directions` has a row for each idiom."""

    phrases: list[str]
    tasks: list[str]
    centre: Tensor
    rows: Tensor
    constants: Tensor
    priors: Tensor
    """The part of `constants` that is a candidate's log odds before the sentence is seen."""
    directions: Tensor
    direction_weights: Tensor

    def by_idiom(self) -> Iterator[tuple[str, Self]]:
        start = 0
        for number, (task, count) in enumerate(Counter(self.tasks).items()):
            own = slice(start, start + count)
            part = replace(
                self,
                phrases=self.phrases[own],
                tasks=self.tasks[own],
                rows=self.rows[own],
                constants=self.constants[own],
                priors=self.priors[own],
                directions=self.directions[number : number + 1],
            )
            yield task, part
            start += count

    def state(self) -> State:
        parts = {one.name: getattr(self, one.name) for one in fields(self)}
        tensors = {f"{SCORER}.{k}": v for k, v in parts.items() if isinstance(v, Tensor)}
        return State(tensors, {SCORER: {"phrases": self.phrases, "tasks": self.tasks}})

    @classmethod
    def of_state(cls, state: State) -> Self:
        parts: dict[str, Any] = dict(state.values[SCORER])
        names = [one.name for one in fields(cls) if one.name not in parts]
        parts |= {name: state.tensors[f"{SCORER}.{name}"] for name in names}
        scorer = cls(**parts)
        if not len(scorer.phrases) == len(scorer.tasks) == len(scorer.rows):
            raise ValueError("the phrases do not match the rows")
        return scorer

    @cached_property
    def candidate_counts(self) -> list[int]:
        """How many candidates each idiom has."""
        return list(Counter(self.tasks).values())


def log_odds(scorers: Sequence[Scorer], vectors: Tensor) -> Tensor:
    """A column for each candidate of each scorer. They must share their centre and weights."""
    first = scorers[0]
    width = first.directions.shape[1]
    inputs = inputs_of(vectors - first.centre, width, (first.rows.shape[1] - width) // 3)
    joined, features = torch.cat(inputs, 1).T, inputs[0].T
    linear = torch.cat([scorer.rows @ joined for scorer in scorers]).T
    along = torch.cat([scorer.directions @ features for scorer in scorers]).T
    slope, bend = first.direction_weights
    counts = torch.tensor([count for scorer in scorers for count in scorer.candidate_counts])
    by_direction: Tensor = (along * (slope + bend * along.abs())).repeat_interleave(counts, 1)
    return linear + by_direction + torch.cat([scorer.constants for scorer in scorers])


def best_guesses(
    scorers: Sequence[Scorer], blanks: Sequence[Blank], odds: Tensor, top_k: int
) -> list[list[Guess]]:
    """The likeliest candidates by their `log_odds`, of which -inf rules one out."""
    phrases = [phrase for scorer in scorers for phrase in scorer.phrases]
    tasks = [task for scorer in scorers for task in scorer.tasks]
    best = odds.log_softmax(1).topk(min(top_k, int(odds[0].isfinite().sum())))
    guesses = []
    for blank, scores, places in zip(blanks, *(part.tolist() for part in best), strict=True):
        ranked = zip(scores, places, strict=True)
        guesses.append([Guess(fitted(phrases[at], blank), s, tasks[at]) for s, at in ranked])
    return guesses
