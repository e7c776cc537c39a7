"""A head: a ridge regression of usage on an encoder's features, and the folder that stores it.

Usage is 1 for figurative and 0 for literal. The regression is solved from sums alone, so later uses
can be added to a head without its earlier ones.
"""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load
from scipy import linalg

from clonetk.core import DataError
from clonetk.core.files import PathLike
from clonetk.core.folders import FolderFormat, Manifest
from clonetk.idioms.heads import (
    ENGLISH_ENCODER,
    REFIT,
    SHIPPED,
    HeadFolders,
    present_encoder,
    require_same_encoder,
)

if TYPE_CHECKING:
    import torch

    from clonetk.models.span_encoder import SpanEncoder

Array = NDArray[np.float64]

PENALTY = 2.0
"""The ridge penalty, as a multiple of the features' total variance."""
_GRID = 1024
_LEAST_GAP = 0.05
_PRIOR_USES, _PRIOR_VARIANCE = 2, 0.25

_NUMBERS, _SUMS = "head.safetensors", "sums.safetensors"
_PROBE = ("So they ", "took root", " here.")


@dataclass
class Sums:
    """For literal and figurative uses a count and a sum of vectors, and one sum of outer products.

    Features are rounded to multiples of 1/1024, so float64 adds them and their products without
    any rounding: the sums are the same to the last bit in any order.
    """

    counts: Array
    totals: Array
    scatter: Array

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(np.zeros(2), np.zeros((2, width)), np.zeros((width, width)))

    def add(
        self,
        vectors: NDArray[np.float32],
        is_figurative: NDArray[np.bool_],
        gpu: "torch.device | None" = None,
    ) -> None:
        rounded = np.round(vectors.astype(np.float64) * _GRID) / _GRID
        classes = np.stack([~is_figurative, is_figurative]).astype(np.float64)
        self.counts += classes.sum(1)
        self.totals += classes @ rounded
        if gpu:
            rows = _on(gpu, rounded)
            self.scatter += (rows.T @ rows).numpy(force=True)
        else:
            self.scatter += rounded.T @ rounded


class Fit(NamedTuple):
    """The log odds that a use is figurative are `slope * (vector @ weights - middle) + prior`."""

    weights: Array
    middle: float
    slope: float
    prior: float

    def probabilities(self, vectors: NDArray[np.float32]) -> Array:
        odds = self.slope * (vectors @ self.weights - self.middle) + self.prior
        return np.asarray(np.exp(-np.logaddexp(0, -odds)))


def fit(sums: Sums, start: Array, gpu: "torch.device | None" = None) -> Fit:
    """Solve the regression, with its weights drawn towards `start`, and calibrate its scores.

    Scores on the uses that were fitted are too good. Generalised cross-validation says by how
    much: had a use been left out, its residual would be larger by 1 / (1 - the mean leverage).
    With such scores taken as normal in each class, with one variance, the log odds are linear.
    """
    size = sums.counts.sum()
    share, mean = sums.counts[1] / size, sums.totals.sum(0) / size
    scatter = sums.scatter - size * np.outer(mean, mean)
    with_usage = sums.totals[1] - sums.counts[1] * mean
    penalty = PENALTY * max(np.trace(scatter) / size, 1 / _GRID)
    penalised = scatter + penalty * np.eye(len(mean))
    inverse = _on(gpu, penalised).inverse().numpy(force=True) if gpu else linalg.inv(penalised)
    weights = start + inverse @ (with_usage - scatter @ start)

    leverage = (1 + len(mean) - penalty * np.trace(inverse)) / size
    inflation = 1 / (1 - leverage)
    fitted = (sums.totals / sums.counts[:, None] - mean) @ weights
    within = weights @ scatter @ weights - sums.counts @ fitted**2
    targets = np.array([0.0, 1.0]) - share
    literal, figurative = targets - inflation * (targets - fitted)
    # The prior keeps a head of very few uses from being sure.
    variance = (inflation**2 * within + _PRIOR_USES * _PRIOR_VARIANCE) / (size + _PRIOR_USES)
    return Fit(
        weights,
        middle=float(mean @ weights + (literal + figurative) / 2),
        slope=float(max(figurative - literal, _LEAST_GAP) / variance),
        prior=float(np.log(sums.counts[1] / sums.counts[0])),
    )


def _on(device: "torch.device", array: Array) -> "torch.Tensor":
    import torch

    return torch.from_numpy(array).to(device)


@dataclass
class Head:
    """`probe` is the encoder's vector for a fixed phrase, by which that encoder is known again.

    `start` has the weights towards which the fit is drawn: zeros, or those of an earlier head.
    `learnt` has a row for each use that it has learnt: digests of the sentence, and of the use.
    """

    name: str
    encoder: str
    language: str | None
    probe: Array
    start: Array
    fit: Fit
    credit: str | None = None
    learnt: Array = field(default_factory=lambda: np.empty((0, 2)))

    @classmethod
    def load(cls, model: PathLike) -> Self:
        folder, manifest = HEADS.open(model, _NUMBERS)
        names = ("probe", "start", "weights", "calibration", "learnt")
        probe, start, weights, calibration, learnt = _read(folder / _NUMBERS, manifest, *names)
        fit = Fit(weights, *calibration.tolist())
        name, language = folder.resolve().name, manifest.get("language")
        credit = manifest.get("credit")
        return cls(name, manifest["encoder"], language, probe, start, fit, credit, learnt)

    def save(self, folder: Path, sums: Sums | None) -> None:
        """Without its `sums` a head is small, but later verdicts cannot be added to them."""
        weights, *calibration = self.fit
        numbers = {"probe": self.probe, "start": self.start, "weights": weights}
        files = {_NUMBERS: numbers | {"learnt": self.learnt, "calibration": np.array(calibration)}}
        fields: Manifest = {"encoder": self.encoder, "language": self.language}
        if sums is not None:
            upper = sums.scatter[np.triu_indices(len(weights))]
            files[_SUMS] = {"counts": sums.counts, "totals": sums.totals, "scatter": upper}
            fields |= {"literal_uses": int(sums.counts[0]), "figurative_uses": int(sums.counts[1])}
        if self.credit:
            fields["credit"] = self.credit
        HEADS.save(folder, files, fields)

    @property
    def digest(self) -> str:
        weights, *calibration = self.fit
        return hashlib.sha256(np.append(weights, calibration).tobytes()).hexdigest()[:12]

    def check_languages(self, languages: set[str]) -> None:
        if own := self.language or ("en" if self.encoder == ENGLISH_ENCODER else None):
            HEADS.check_languages(languages, [own], self.encoder)

    def load_encoder(self, name: str | None, device: str) -> "SpanEncoder":
        """The head's encoder, from `name` if it has moved. Any other would give wrong answers."""
        from clonetk.models.span_encoder import SpanEncoder

        name = present_encoder(name or self.encoder)
        encoder = SpanEncoder(name, device)
        require_same_encoder(probe_of(encoder), self.probe, name, self.encoder)
        return encoder


def load_sums(model: PathLike) -> Sums | None:
    """The sums of a stored head, or None if it was saved without them."""
    folder, manifest = HEADS.open(model, _SUMS)
    if "literal_uses" not in manifest:
        return None
    counts, totals, upper = _read(folder / _SUMS, manifest, "counts", "totals", "scatter")
    if counts.tolist() != [manifest["literal_uses"], manifest.get("figurative_uses")]:
        raise _damaged(folder / _SUMS)
    width = totals.shape[1]
    scatter = np.zeros((width, width))
    scatter[np.triu_indices(width)] = upper
    return Sums(counts, totals, scatter + np.triu(scatter, 1).T)


def probe_of(encoder: "SpanEncoder") -> Array:
    return np.asarray(encoder.encode([_PROBE])[0], dtype=np.float64)


def _upgrade(folder: Path, manifest: Manifest) -> Manifest:
    """Format 1 has no checksums, and does not say which uses were learnt."""
    return manifest | {"learnt": np.empty((0, 2))} if manifest["format_version"] == 1 else manifest


HEADS = HeadFolders(
    FolderFormat("head", 2, _upgrade, checksummed_from=2, fix=REFIT, fields={"encoder": str}),
    files=(_NUMBERS, _SUMS),
    command="detect",
    shipped=Path(__file__).with_name(SHIPPED),
)


def _read(path: Path, manifest: Manifest, *names: str) -> list[Array]:
    """The file's arrays of these names. The upgraded manifest has those that an old file lacks."""
    try:
        stored = manifest | load(path.read_bytes())
        return [stored[name].astype(np.float64) for name in names]
    except (FileNotFoundError, SafetensorError, KeyError):
        raise _damaged(path) from None


def _damaged(path: Path) -> DataError:
    return DataError("the file is missing or damaged", REFIT, str(path))
