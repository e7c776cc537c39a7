"""A head: a ridge regression of usage on an encoder's features, and the folder that stores it.

Usage is 1 for figurative and 0 for literal. The regression is solved from sums alone, so later uses
can be added to a head without its earlier ones.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save
from scipy import linalg

from clonetk.core import DataError, UsageError
from clonetk.core.files import PathLike
from clonetk.core.folders import (
    LOCK,
    MANIFEST,
    FolderFormat,
    Manifest,
    atomic_write,
    checksums,
    keep_out_of_git,
    locked,
)

if TYPE_CHECKING:
    from clonetk.models.span_encoder import SpanEncoder

Array = NDArray[np.float64]

PENALTY = 2.0
"""The ridge penalty, as a multiple of the features' total variance."""
_GRID = 1024
_LEAST_GAP = 0.05
_PRIOR_USES, _PRIOR_VARIANCE = 2, 0.25

SHIPPED = "english"
"""What `--model` calls the head that comes with clonetk, and the name of its folder."""

_NUMBERS, _SUMS = "head.safetensors", "sums.safetensors"
_NEW = ".clonetk-new"
"""Where a head is written. Once it has its manifest there, it is the folder's head."""
_ENCODER_PATH, _ELSEWHERE = ".clonetk-encoder", "…/"
"""A local encoder is "…/NAME" in the manifest. Its path is in this file, which git ignores."""
_PROBE = ("So they ", "took root", " here.")
_PROBE_TOLERANCE = 0.02
_REFIT = "Restore it from a copy, or fit the head again."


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

    def add(self, vectors: NDArray[np.float32], is_figurative: NDArray[np.bool_]) -> None:
        rounded = np.round(vectors.astype(np.float64) * _GRID) / _GRID
        classes = np.stack([~is_figurative, is_figurative]).astype(np.float64)
        self.counts += classes.sum(1)
        self.totals += classes @ rounded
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


def fit(sums: Sums, start: Array) -> Fit:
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
    inverse = linalg.inv(scatter + penalty * np.eye(len(mean)))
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
        folder = _folder_of(model)
        manifest = _open(folder, _NUMBERS)
        names = ("probe", "start", "weights", "calibration", "learnt")
        probe, start, weights, calibration, learnt = _read(folder / _NUMBERS, manifest, *names)
        fit = Fit(weights, *calibration.tolist())
        name, language = folder.resolve().name, manifest.get("language")
        credit = manifest.get("credit")
        encoder = _with_full_path(folder, manifest["encoder"])
        return cls(name, encoder, language, probe, start, fit, credit, learnt)

    def save(self, folder: Path, sums: Sums | None) -> None:
        """Without its `sums` a head is small, but later verdicts cannot be added to them."""
        _finish_saving(folder)
        new = folder / _NEW
        new.mkdir(parents=True)
        weights, *calibration = self.fit
        fields: dict[str, object] = {"encoder": self.encoder, "language": self.language}
        if sums is not None:
            upper = sums.scatter[np.triu_indices(len(weights))]
            _write(new / _SUMS, counts=sums.counts, totals=sums.totals, scatter=upper)
            fields |= {"literal_uses": int(sums.counts[0]), "figurative_uses": int(sums.counts[1])}
        numbers = {"probe": self.probe, "start": self.start, "weights": weights}
        _write(new / _NUMBERS, **numbers, learnt=self.learnt, calibration=np.array(calibration))
        if self.credit:
            fields["credit"] = self.credit
        fields["checksums"] = checksums(new, sorted(path.name for path in new.iterdir()))
        if Path(self.encoder).is_absolute():
            fields["encoder"] = _ELSEWHERE + Path(self.encoder).name
            (new / _ENCODER_PATH).write_bytes(os.fsencode(self.encoder))
        _FORMAT.write(new, fields)
        _finish_saving(folder)

    @property
    def digest(self) -> str:
        weights, *calibration = self.fit
        return hashlib.sha256(np.append(weights, calibration).tobytes()).hexdigest()[:12]

    def load_encoder(self, name: str | None, device: str) -> "SpanEncoder":
        """The head's encoder, from `name` if it has moved. Any other would give wrong answers."""
        from clonetk.models.span_encoder import SpanEncoder

        name = name or self.encoder
        if (Path(name).is_absolute() or name.startswith(_ELSEWHERE)) and not Path(name).is_dir():
            fix = "Name the encoder's present folder with --encoder."
            raise DataError("there is no such folder", fix, name)
        encoder = SpanEncoder(name, device)
        probe = probe_of(encoder)
        limit = _PROBE_TOLERANCE * np.linalg.norm(self.probe)
        if probe.shape != self.probe.shape or np.linalg.norm(probe - self.probe) > limit:
            cause = f"it is not the encoder with which the head was fitted ({self.encoder})"
            raise DataError(cause, "Name that one with --encoder, or fit a new head.", name)
        return encoder


def load_sums(model: PathLike) -> Sums | None:
    """The sums of a stored head, or None if it was saved without them."""
    folder = _folder_of(model)
    manifest = _open(folder, _SUMS)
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


def shipped_folder() -> Path:
    return Path(__file__).with_name(SHIPPED)


@contextmanager
def head_folder(out: Path, model: PathLike | None, force: bool) -> Iterator[None]:
    """Have `out` alone, to save a head in. One that is there must be `model`, unless `force`."""
    is_new = not out.exists()
    if not (is_new or (out / MANIFEST).exists() or (out / _NEW).exists() or _is_empty(out)):
        raise UsageError("it exists, and is not a head", "Name another --out.", str(out))
    try:
        with locked(out):
            _finish_saving(out)
            is_added_to = model is not None and Path(model).resolve() == out.resolve()
            if _holds_a_head(out) and not (force or is_added_to):
                fix = f"Give --model {out} to add to it, --force to replace it, or another --out."
                raise UsageError("it already holds a head", fix, str(out))
            yield
    finally:
        if is_new and _is_empty(out):
            shutil.rmtree(out)


def _upgrade(folder: Path, manifest: Manifest) -> Manifest:
    """Format 1 has no checksums, and does not say which uses were learnt."""
    return manifest | {"learnt": np.empty((0, 2))} if manifest["format_version"] == 1 else manifest


_FORMAT = FolderFormat("head", 2, _upgrade, checksummed_from=2, fix=_REFIT, fields={"encoder": str})


def _open(folder: Path, file: str) -> Manifest:
    """The head's manifest, once `file` has been checked against it."""
    if (folder / _NEW / MANIFEST).exists():
        with locked(folder):
            _finish_saving(folder)
    if manifest := _FORMAT.open(folder, [file]):
        return manifest
    cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
    fix = "--model takes what `detect --learn --out` wrote, and --encoder an encoder."
    raise DataError(cause, fix, str(folder))


def _read(path: Path, manifest: Manifest, *names: str) -> list[Array]:
    """The file's arrays of these names. The upgraded manifest has those that an old file lacks."""
    try:
        stored = manifest | load(path.read_bytes())
        return [stored[name].astype(np.float64) for name in names]
    except (FileNotFoundError, SafetensorError, KeyError):
        raise _damaged(path) from None


def _write(path: Path, **arrays: Array) -> None:
    with atomic_write(path) as file:
        file.write(save(arrays))


def _finish_saving(folder: Path) -> None:
    """Finish a save, which may have been killed, or drop one that had not written everything."""
    new = folder / _NEW
    if (new / MANIFEST).exists():
        if (new / _ENCODER_PATH).exists():
            keep_out_of_git(folder, [_ENCODER_PATH, LOCK])
        for name in (_ENCODER_PATH, _SUMS, _NUMBERS, MANIFEST):
            if (new / name).exists():
                (new / name).replace(folder / name)
    shutil.rmtree(new, ignore_errors=True)


def _folder_of(model: PathLike) -> Path:
    """A folder of the user's own comes before the shipped head of the same name."""
    is_shipped = model == SHIPPED and not Path(SHIPPED, MANIFEST).exists()
    return shipped_folder() if is_shipped else Path(model)


def _with_full_path(folder: Path, encoder: str) -> str:
    """A local encoder's path, if the folder still has it. A shared copy does not."""
    with suppress(OSError):
        path = Path(os.fsdecode((folder / _ENCODER_PATH).read_bytes()))
        if path.is_absolute() and encoder == _ELSEWHERE + path.name:
            return str(path)
    return encoder


def _is_empty(folder: Path) -> bool:
    return folder.is_dir() and all(path.name == LOCK for path in folder.iterdir())


def _holds_a_head(folder: Path) -> bool:
    """A damaged one counts, so that --force can replace it. A run or an index is refused."""
    try:
        return _FORMAT.open(folder) is not None
    except DataError as error:
        if error.where == str(folder / MANIFEST) and (folder / _NUMBERS).exists():
            return True
        raise


def _damaged(path: Path) -> DataError:
    return DataError("the file is missing or damaged", _REFIT, str(path))
