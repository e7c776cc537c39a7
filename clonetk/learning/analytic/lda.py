"""Streaming LDA (Hayes and Kanan 2020): the sums, and every candidate's score in closed form.

Only sums are kept, so the order of examples cannot affect the result.

A form's mean is its idiom's mean, plus an offset that all forms of its shape share ("took root"
learns from "went public"), plus what is left over. Each part gives a linear discriminant under
one shared covariance. A candidate's log odds are a weighted sum of these, of its frequency, and
of the language model's own logits for its tokens. The benchmarks tune_analytic*.py fit the
weights again.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from clonetk.core import DataError
from clonetk.learning.analytic.forms import Form, candidates, spelling, with_opening_capital
from clonetk.learning.learner import State
from clonetk.models.blanks import Blank, Example, Guess
from clonetk.models.devices import CPU, float64_device

GRID = 1024
_SCATTER_ROWS = 256


def on_grid(values: Tensor) -> Tensor:
    return (values.double() * GRID).round() / GRID


class FormSums:
    """For each form a count and a sum of vectors, and one sum of outer products of features.

    A vector has `size` numbers, of which the first `width` are features. They are rounded to
    multiples of 1/1024, so float64 adds them and their products without any rounding: the sums
    are the same to the last bit in any order, and in any number of processes. The outer products
    are summed on `device`, and all else on the CPU.
    """

    def __init__(self, width: int, size: int, device: torch.device = CPU) -> None:
        self.width, self.size, self.device = width, size, float64_device(device)
        self.spellings: dict[Form, Counter[str]] = {}
        self.totals: dict[Form, Tensor] = {}
        self._scatter = torch.zeros(width, width, dtype=torch.float64, device=self.device)
        self._waiting: list[Tensor] = []

    @property
    def scatter(self) -> Tensor:
        """The sum of outer products."""
        self._add_waiting()
        return self._scatter

    def sizes(self) -> Counter[str]:
        """How many examples each idiom has."""
        sizes = Counter[str]()
        for form, counts in self.spellings.items():
            sizes[form.task] += counts.total()
        return sizes

    def add(self, examples: Sequence[Example], vectors: Tensor) -> None:
        for example, vector in zip(examples, on_grid(vectors), strict=True):
            form = Form.of(example)
            # Adding in place matters: a new tensor for every example fragments the heap.
            if form in self.totals:
                self.totals[form] += vector
            else:
                self.totals[form] = vector.clone()
            self.spellings.setdefault(form, Counter())[spelling(example)] += 1
            self._waiting.append(vector[: self.width])
        # A product of many rows costs little more than one of a few.
        if len(self._waiting) >= _SCATTER_ROWS:
            self._add_waiting()

    def state(self) -> State:
        forms = sorted(self.totals)
        totals = [self.totals[form] for form in forms]
        stacked = torch.stack(totals) if totals else torch.zeros(0, self.size, dtype=torch.float64)
        listed = [
            {**form._asdict(), "spellings": dict(sorted(self.spellings[form].items()))}
            for form in forms
        ]
        return State({"totals": stacked, "scatter": self.scatter.cpu()}, {"forms": listed})

    def restore(self, state: State) -> None:
        listed, totals = state.values["forms"], state.tensors["totals"]
        scatter = state.tensors["scatter"]
        if scatter.shape != self.scatter.shape or totals.shape != (len(listed), self.size):
            raise DataError("the saved statistics do not fit the model", "Train the run again.")
        forms = [Form(entry["task"], entry["text"]) for entry in listed]
        self.spellings = {f: Counter(e["spellings"]) for f, e in zip(forms, listed, strict=True)}
        self.totals = dict(zip(forms, totals.clone(), strict=True))
        self._waiting = []
        self._scatter.copy_(scatter)

    def _add_waiting(self) -> None:
        if self._waiting:
            features = torch.stack(self._waiting).to(self.device)
            self._scatter.addmm_(features.T, features)
            self._waiting = []


FEW_IDIOMS = 150
"""Up to this many idioms, a run uses `WEIGHTS` and is exact at every checkpoint."""

WEIGHTS = {
    "idiom": 0.42,
    "shape": 0.52,
    "form": 0.2,
    "idiom_prior": 1.0,
    "form_prior": 0.75,
    "first_token": 0.13,
    "last_token": 0.12,
    "all_tokens": 0.22,
    "rival_token": 0.24,
}
"""Fitted on sets of 19 to 80 idioms."""

MANY_WEIGHTS = {
    "idiom": 0.003,
    "shape": 0.327,
    "form": 0.113,
    "idiom_prior": 0.863,
    "form_prior": 0.453,
    "first_token": 0.125,
    "last_token": 0.022,
    "all_tokens": 0.149,
    "rival_token": -0.012,
    "direction": 1.45,
    "direction_squared": -0.052,
    "rare_last_token": 0.216,
    "usual_tokens": 0.215,
}
"""Fitted on dev examples of MAGPIE, where most idioms have few examples."""

SCORER = "scorer"
"""The name of a `Scorer` within a saved state."""

OutputVectors = Callable[[str], Tensor]
"""The head's rows for a phrase, as `BlankEncoder.output_vectors`."""


@dataclass(frozen=True)
class Smoothing:
    ridge: float = 3.5
    """How many times its own variance is added to each feature's."""
    between: float = 0.3
    """How much of the covariance between idioms stays in: 0 is plain LDA, 1 is least squares."""
    idiom: float = 16.0
    """An idiom's mean, measured on this many examples, moves halfway to the mean of all."""
    offset: float = 25.0
    """An offset measured on this many examples is halved."""
    discount: float = 0.9
    """What each form's count loses, since a wording seen once seldom comes again."""
    unseen: float = 3.0
    """The count that an idiom spreads over its inflections, seen or not."""
    rare: float = 8.0
    """An idiom with this many examples gets half of the term `rare_last_token`."""


SMOOTHING = Smoothing()


@dataclass
class SharedStatistics:
    """What is measured over all idioms at once."""

    centre: Tensor
    """The mean vector."""
    root: Tensor
    """The Cholesky factor of the covariance. It is on the sums' device, where it solves."""
    shapes: dict[str, Tensor]
    """Each shape's offset, whitened."""

    def whitened(self, rows: Tensor) -> Tensor:
        columns = rows.to(self.root).T
        whitened: Tensor = torch.linalg.solve_triangular(self.root, columns, upper=False)
        return whitened.T.cpu()

    def for_raw_features(self, rows: Tensor) -> Tensor:
        """Rows that give with raw features the products that these give with whitened ones."""
        rows = rows.to(self.root)
        raw: Tensor = torch.linalg.solve_triangular(self.root, rows, upper=False, left=False)
        return raw.cpu()


@dataclass(frozen=True)
class Scorer:
    """A finished discriminant: all that it takes to score a vector. A saved run stores one.

    An idiom's candidates stand together. `directions` has a row for each idiom.
    """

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


class _LinearTerm(NamedTuple):
    """Each candidate's score is its row times one of the four `inputs_of`, plus its constant."""

    input: int
    rows: Tensor
    constants: Tensor | float = 0.0


class Discriminant:
    """Given `tasks`, it covers those idioms alone, and needs the `shared` of an earlier one."""

    def __init__(
        self,
        sums: FormSums,
        output_vectors: OutputVectors,
        smoothing: Smoothing = SMOOTHING,
        tasks: Collection[str] | None = None,
        shared: SharedStatistics | None = None,
    ) -> None:
        spellings = {f: s for f, s in sums.spellings.items() if tasks is None or f.task in tasks}
        self.candidates = found = candidates(spellings)
        self._width = width = sums.width
        self._idiom = _numbered(candidate.form.task for candidate in found)
        counts = torch.tensor([candidate.count for candidate in found], dtype=torch.float64)
        seen, sizes = counts > 0, _summed(counts, self._idiom)
        totals = torch.stack([sums.totals[c.form] for c in found if c.count])
        centre = shared.centre if shared else totals.sum(0) / counts.sum()
        totals = totals[:, :width] - counts[seen, None] * centre[:width]
        if shared is None:
            means = _summed(totals, self._idiom[seen]) / sizes[:, None]
            matrix = covariance(sums.scatter, centre[:width], means, sizes, smoothing)
            shared = SharedStatistics(centre, torch.linalg.cholesky(matrix), {})
        self.shared = shared
        whitened = torch.zeros(len(found), width)
        whitened[seen] = shared.whitened(totals)

        counts, size = counts.float(), sizes[self._idiom].float()
        wording = torch.tensor([(c.wording - smoothing.discount) / c.inflections for c in found])
        kept = (counts - smoothing.discount).clamp(min=0)
        self._priors = {
            "form_prior": ((kept + smoothing.unseen * wording / size) / size).log(),
            "idiom_prior": size.log(),
        }
        self._terms: dict[str, _LinearTerm] = {}
        self._add_means(whitened, counts[:, None], smoothing)
        tokens = torch.stack([output_vectors(candidate.phrase) for candidate in found], 1)
        self._add_tokens(tokens, counts / size, smoothing.rare / (size + smoothing.rare))

    def terms(self, vectors: Tensor) -> dict[str, Tensor]:
        """What the weights weigh: a row for each vector, and a column for each candidate."""
        hidden = self._terms["first_token"].rows.shape[1]
        features, *heads = inputs_of(vectors - self.shared.centre, self._width, hidden)
        inputs = [self.shared.whitened(features), *heads]
        terms = {name: inputs[t.input] @ t.rows.T + t.constants for name, t in self._terms.items()}
        terms["direction"] = along = (inputs[0] @ self._directions.T)[:, self._idiom]
        terms["direction_squared"] = along * along.abs()
        return terms | {name: row.expand(len(vectors), -1) for name, row in self._priors.items()}

    def scorer(self, weights: Mapping[str, float]) -> Scorer:
        """The weighted sum of `terms`, with its linear terms folded into one matrix."""
        priors = torch.stack([weights.get(name, 0) * row for name, row in self._priors.items()])
        constants, rows = priors.sum(0), dict[int, Tensor]()
        for name, term in self._terms.items():
            total = rows.setdefault(term.input, torch.zeros_like(term.rows))
            total.add_(term.rows, alpha=weights.get(name, 0))
            constants += weights.get(name, 0) * term.constants
        rows[0] = self.shared.for_raw_features(rows[0])
        return Scorer(
            phrases=[candidate.phrase for candidate in self.candidates],
            tasks=[candidate.form.task for candidate in self.candidates],
            centre=self.shared.centre,
            rows=torch.cat([rows[place] for place in sorted(rows)], 1),
            constants=constants,
            priors=priors.sum(0),
            directions=self.shared.for_raw_features(self._directions),
            direction_weights=torch.tensor(
                [weights.get(name, 0.0) for name in ("direction", "direction_squared")]
            ),
        )

    def _add_means(self, totals: Tensor, counts: Tensor, smoothing: Smoothing) -> None:
        """Split each mean in three. Moving a mean by d adds x·d, less half its gain in length²."""
        sizes = _summed(counts, self._idiom)
        means = _summed(totals, self._idiom) / sizes
        self._directions = means / means.norm(dim=1, keepdim=True).clamp(min=1e-3)
        idiom = means[self._idiom]
        apart = totals - counts * idiom
        shape = self._shape_offsets(apart, counts, smoothing)
        shape -= (_summed(counts * shape, self._idiom) / sizes)[self._idiom]
        form = (apart - counts * shape) / (counts + smoothing.offset)
        idiom *= (sizes / (sizes + smoothing.idiom))[self._idiom]
        mean = torch.zeros_like(idiom)
        for name, part in (("idiom", idiom), ("shape", shape), ("form", form)):
            self._terms[name] = _LinearTerm(0, part, -(part * (mean + part / 2)).sum(1))
            mean += part

    def _shape_offsets(self, apart: Tensor, counts: Tensor, smoothing: Smoothing) -> Tensor:
        """A row for each candidate. A shape that is newer than `shared` has no offset yet."""
        names, known = [candidate.shape for candidate in self.candidates], self.shared.shapes
        if not known:
            groups = _numbered(names)
            offsets = _summed(apart, groups) / (_summed(counts, groups) + smoothing.offset)
            known.update(zip(dict.fromkeys(names), offsets, strict=True))
        no_offset = torch.zeros(self._width)
        return torch.stack([known.get(name, no_offset) for name in names])

    def _add_tokens(self, tokens: Tensor, shares: Tensor, rarity: Tensor) -> None:
        for place, name in enumerate(("first_token", "last_token", "all_tokens")):
            self._terms[name] = _LinearTerm(place + 1, tokens[place])
        # With few examples to go by, an idiom's own last word counts for more.
        self._terms["rare_last_token"] = _LinearTerm(2, tokens[1] * rarity[:, None])
        # The first token says more about which form of an idiom fits than about which idiom.
        usual = _summed(tokens[0] * shares[:, None], self._idiom)[self._idiom]
        self._terms["rival_token"] = _LinearTerm(1, tokens[0] - usual)
        mean_head = inputs_of(self.shared.centre[None], self._width, tokens.shape[2])[-1]
        self._priors["usual_tokens"] = tokens[2] @ mean_head[0]


def weights_for(idioms: int) -> dict[str, float]:
    return WEIGHTS if idioms <= FEW_IDIOMS else MANY_WEIGHTS


def covariance(
    scatter: Tensor, centre: Tensor, means: Tensor, sizes: Tensor, smoothing: Smoothing
) -> Tensor:
    """The shared covariance in float32, from Σxxᵀ, the mean, and each idiom's mean less that."""
    count = float(sizes.sum())
    centre, means, sizes = (part.to(scatter.device) for part in (centre, means, sizes))
    variances = (scatter.diagonal() / count - centre**2).clamp(min=0)
    # With few examples a feature's own variance may be 0; the mean variance counts as one more.
    variances = (count * variances + variances.mean()) / (count + 1) + 1e-4
    rows = torch.cat(
        [centre[None], means * (sizes * (1 - smoothing.between) / count).sqrt()[:, None]]
    )
    shared = torch.addmm(scatter, rows.T, rows, beta=1 / count, alpha=-1).float()
    shared.diagonal().add_(smoothing.ridge * variances)
    return shared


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
        guesses.append(
            [Guess(with_opening_capital(phrases[at], blank), s, tasks[at]) for s, at in ranked]
        )
    return guesses


def inputs_of(vectors: Tensor, width: int, hidden: int) -> list[Tensor]:
    """The features; and the head's input at the first mask, at the last, and on average."""
    vectors = vectors.float()
    heads = vectors[:, width:].unflatten(1, (-1, hidden))
    return [vectors[:, :width], heads[:, 0], heads[:, -1], heads.mean(1)]


def _numbered(keys: Iterable[Hashable]) -> Tensor:
    numbers: dict[Hashable, int] = {}
    return torch.tensor([numbers.setdefault(key, len(numbers)) for key in keys])


def _summed(rows: Tensor, groups: Tensor) -> Tensor:
    return rows.new_zeros(int(groups.max()) + 1, *rows.shape[1:]).index_add_(0, groups, rows)
