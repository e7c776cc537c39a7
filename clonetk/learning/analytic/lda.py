"""Building every candidate's score in closed form, from the sums alone.

A form's mean is its idiom's mean, plus an offset that all forms of its shape share ("took root"
learns from "went public"), plus what is left over. Each part gives a linear discriminant under
one shared covariance. A candidate's log odds are a weighted sum of these, of its frequency, and
of the language model's own logits for its tokens.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from clonetk.learning.analytic.forms import candidates
from clonetk.learning.analytic.scorer import Scorer, inputs_of
from clonetk.learning.analytic.sums import Sums
from clonetk.learning.analytic.weights import SMOOTHING, Smoothing

OutputVectors = Callable[[str], Tensor]
"""The head's rows for a phrase, as `BlankEncoder.output_vectors`."""


@dataclass
class Shared:
    """What is measured over all idioms at once."""

    centre: Tensor
    """The mean vector."""
    root: Tensor
    """The Cholesky factor of the covariance."""
    shapes: dict[str, Tensor]
    """Each shape's offset, whitened."""

    def whitened(self, rows: Tensor) -> Tensor:
        whitened: Tensor = torch.linalg.solve_triangular(self.root, rows.float().T, upper=False)
        return whitened.T

    def for_raw_features(self, rows: Tensor) -> Tensor:
        """Rows that give with raw features the products that these give with whitened ones."""
        raw: Tensor = torch.linalg.solve_triangular(self.root, rows, upper=False, left=False)
        return raw


class _Term(NamedTuple):
    """Each candidate's score is its row times one of the four `inputs_of`, plus its constant."""

    input: int
    rows: Tensor
    constants: Tensor | float = 0.0


class Discriminant:
    """Given `tasks`, it covers those idioms alone, and needs the `shared` of an earlier one."""

    def __init__(
        self,
        sums: Sums,
        output_vectors: OutputVectors,
        smoothing: Smoothing = SMOOTHING,
        tasks: Collection[str] | None = None,
        shared: Shared | None = None,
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
            shared = Shared(centre, torch.linalg.cholesky(matrix), {})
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
        self._terms: dict[str, _Term] = {}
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
            self._terms[name] = _Term(0, part, -(part * (mean + part / 2)).sum(1))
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
            self._terms[name] = _Term(place + 1, tokens[place])
        # With few examples to go by, an idiom's own last word counts for more.
        self._terms["rare_last_token"] = _Term(2, tokens[1] * rarity[:, None])
        # The first token says more about which form of an idiom fits than about which idiom.
        usual = _summed(tokens[0] * shares[:, None], self._idiom)[self._idiom]
        self._terms["rival_token"] = _Term(1, tokens[0] - usual)
        mean_head = inputs_of(self.shared.centre[None], self._width, tokens.shape[2])[-1]
        self._priors["usual_tokens"] = tokens[2] @ mean_head[0]


def covariance(
    scatter: Tensor, centre: Tensor, means: Tensor, sizes: Tensor, smoothing: Smoothing
) -> Tensor:
    """The shared covariance in float32, from Σxxᵀ, the mean, and each idiom's mean less that."""
    count = float(sizes.sum())
    variances = (scatter.diagonal() / count - centre**2).clamp(min=0)
    # With few examples a feature's own variance may be 0; the mean variance counts as one more.
    variances = (count * variances + variances.mean()) / (count + 1) + 1e-4
    rows = torch.cat(
        [centre[None], means * (sizes * (1 - smoothing.between) / count).sqrt()[:, None]]
    )
    shared = torch.addmm(scatter, rows.T, rows, beta=1 / count, alpha=-1).float()
    shared.diagonal().add_(smoothing.ridge * variances)
    return shared


def _numbered(keys: Iterable[Hashable]) -> Tensor:
    numbers: dict[Hashable, int] = {}
    return torch.tensor([numbers.setdefault(key, len(numbers)) for key in keys])


def _summed(rows: Tensor, groups: Tensor) -> Tensor:
    return rows.new_zeros(int(groups.max()) + 1, *rows.shape[1:]).index_add_(0, groups, rows)
