"""The frozen part of the analytic learner: from blanks to feature vectors.

The encoder's vectors are cached on disk, may pass through a random layer, and are made ahead of
need in large batches.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from clonetk.core import UsageError, log
from clonetk.core.folders import atomic_write, cache_folder, clear_leftovers, one_at_a_time
from clonetk.learning.analytic.lda import GRID, on_grid
from clonetk.learning.distributed import World
from clonetk.learning.learner import State
from clonetk.models.blanks import Blank
from clonetk.models.devices import CPU, float64_device
from clonetk.models.encoder import BlankEncoder
from clonetk.models.families import load_encoder

_AHEAD = 512
"""How many of the coming blanks each process encodes with those that are needed."""


class FeatureExtractor:
    """The encoder and any random layer. Of a vector's `size` numbers, `width` are features."""

    def __init__(self, settings: Any, model: str, device: torch.device, cached: bool) -> None:
        """`settings` are `AnalyticSettings`."""
        dtype = torch.bfloat16 if settings.precision == "bf16" else torch.float32
        self.encoder = encoder = load_encoder(model, device, dtype)
        self.cache = VectorCache(encoder) if cached else None
        self._layer: RandomFeatures | None = None
        self._layer_settings, self.width = settings.random_layer(), encoder.width
        if self._layer_settings:
            kind, self.width = settings.random_features, settings.random_width
            self._layer = RandomFeatures(
                kind, encoder.width, self.width, settings.kernel_gamma, settings.seed
            )
        self.size = self.width + encoder.size - encoder.width

    def encode(self, blanks: Sequence[Blank]) -> Tensor:
        vectors = (self.cache or self.encoder).encode(blanks)
        return self._layer(vectors, self.encoder.device) if self._layer else vectors

    def state(self) -> State:
        if not self._layer:
            return State()
        return State(dict(self._layer.tensors), {"random_layer": self._layer_settings})

    def restore(self, state: State) -> None:
        if state.values.get("random_layer", {}) != self._layer_settings:
            cause = "the saved sums are of other features, and cannot be added to"
            fix = "Leave out --random-features, --random-width and --kernel-gamma."
            raise UsageError(cause, fix)
        if self._layer:
            self._layer.tensors = {
                name: state.tensors[name].clone() for name in self._layer.tensors
            }


class RandomFeatures:
    """A fixed random layer between the encoder and LDA, which lets the boundaries curve.

    "fourier" is KLDA's (Momeni et al. 2025): z = √2 cos(xW + b), with W normal and b uniform on
    [0, 2π). The mean of z·z' tends to the kernel exp(-γ |x - x'|² / d), for d features.
    "relu" is RanPAC's (McDonnell et al. 2023): z = max(xW, 0), with W normal.

    Each differs from its paper by a constant factor, which LDA ignores, so that z is of size 1.
    """

    def __init__(self, kind: str, inputs: int, width: int, gamma: float, seed: int) -> None:
        self._kind, self._gamma = kind, gamma
        generator = torch.Generator().manual_seed(seed)
        normal = torch.randn(inputs, width, generator=generator)
        self.tensors = {
            "random_weights": (normal * GRID).round().short(),
            "random_phases": 2 * math.pi * torch.rand(width, generator=generator),
        }
        """Saved with the sums, since another release of torch may draw other numbers."""

    def __call__(self, vectors: Tensor, device: torch.device = CPU) -> Tensor:
        """Replace the features at the start of each vector, and keep the rest."""
        weights = self.tensors["random_weights"].to(float64_device(device)).double()
        inputs = len(weights)
        # Both factors lie on a grid, so the product is exact, and the same in any batch.
        product = on_grid(vectors[:, :inputs]).to(weights) @ weights
        projected = product.cpu() / (GRID * math.sqrt(inputs))
        if self._kind == "fourier":
            angles = math.sqrt(2 * self._gamma) * projected + self.tensors["random_phases"]
            features = math.sqrt(2) * angles.cos()
        else:
            features = projected.relu()
        return torch.cat([features.float(), vectors[:, inputs:]], 1)


class StreamVectors:
    """Encodes a stream's blanks in large batches, however few the learner needs at a time.

    A vector depends on its own sentence alone, so encoding it early tells the learner nothing.
    Each process encodes a share of the blanks, and gets the vectors of all.
    """

    def __init__(self, encode: Callable[[Sequence[Blank]], Tensor], world: World) -> None:
        self._encode, self._world = encode, world
        self.prefetch([], [])

    def prefetch(self, training: Sequence[Blank], held_out: Sequence[Blank]) -> None:
        self._coming, self._taken, self._to_hold = training, 0, held_out
        self._ready: dict[Blank, Tensor] = {}
        self._held: dict[Blank, Tensor] = {}

    def of_training(self, blanks: Sequence[Blank]) -> Tensor:
        """The vectors of the stream's next blanks."""
        self._taken += len(blanks)
        if not all(blank in self._ready for blank in blanks):
            ahead = self._coming[self._taken : self._taken + _AHEAD * self._world.size]
            self._ready = self._completed([*blanks, *ahead], self._ready)
        return torch.stack([self._ready[blank] for blank in blanks])

    def of_held_out(self, blanks: Sequence[Blank]) -> Tensor:
        """These are kept, since the same blanks come again at every checkpoint."""
        if not all(blank in self._held for blank in blanks):
            self._held |= self._completed([*blanks, *self._to_hold], self._held)
        return torch.stack([self._held[blank] for blank in blanks])

    def _completed(
        self, blanks: Iterable[Blank], known: Mapping[Blank, Tensor]
    ) -> dict[Blank, Tensor]:
        distinct = dict.fromkeys(blanks)
        vectors = {blank: known[blank] for blank in distinct if blank in known}
        new, size = [blank for blank in distinct if blank not in known], 2 * _AHEAD
        for start in range(0, len(new), size):
            chunk = new[start : start + size]
            mine = list(self._encode(self._world.share(chunk)))
            if self._world.size > 1:
                # A row that is sent as a view would take its whole batch along.
                mine = [row.clone() for row in mine]
            vectors.update(zip(chunk, self._world.join(mine), strict=True))
        return vectors


class VectorCache:
    """Spares a later run the encoder's work. What is damaged or deleted is encoded again.

    Each encoder has a folder, named for its fingerprint. A file there holds some vectors, their
    keys and their checksums. It gets its name only when it is whole, and never changes, so reading
    needs no lock.
    """

    def __init__(self, encoder: BlankEncoder) -> None:
        self._encoder = encoder
        self.folder = cache_folder("sentences-1") / encoder.fingerprint()
        self._places: dict[bytes, tuple[Path, int]] = {}
        self._listed: set[Path] = set()
        self._writable = True
        self._has_read = self._has_written = False

    def encode(self, blanks: Sequence[Blank]) -> Tensor:
        keys = [self._encoder.key(blank) for blank in blanks]
        self._list_new_files()
        found = self._read(keys)
        missing = {key: blank for key, blank in zip(keys, blanks, strict=True) if key not in found}
        if found and not (self._has_read or self._has_written):
            log.info("Reading encoded sentences from %s.", self.folder)
            self._has_read = True
        if missing:
            vectors = self._encoder.encode(list(missing.values()))
            self._write(list(missing), vectors)
            found.update(zip(missing, vectors, strict=True))
        return torch.stack([found[key] for key in keys]) if keys else self._encoder.encode([])

    def _list_new_files(self) -> None:
        """Another run may be adding to the folder at the same time."""
        with suppress(OSError):
            for path in sorted(set(self.folder.glob("*.safetensors")) - self._listed):
                self._listed.add(path)
                with _deleting_if_damaged(path), safe_open(path, "pt") as file:
                    for row, key in enumerate(file.get_tensor("keys")):
                        self._places[_bytes(key)] = path, row

    def _read(self, keys: Sequence[bytes]) -> dict[bytes, Tensor]:
        by_file: dict[Path, dict[bytes, int]] = defaultdict(dict)
        for key in keys:
            if key in self._places:
                path, row = self._places[key]
                by_file[path][key] = row
        found: dict[bytes, Tensor] = {}
        for path, rows in by_file.items():
            with _deleting_if_damaged(path), safe_open(path, "pt") as file:
                places = list(rows.values())
                vectors = file.get_tensor("vectors")[places]
                if _bytes(file.get_tensor("checksums")[places]) != _bytes(
                    _checksums(rows, vectors)
                ):
                    raise ValueError("an entry does not have its checksum")
                found.update(zip(rows, vectors, strict=True))
        return found

    def _write(self, keys: Sequence[bytes], vectors: Tensor) -> None:
        if not self._writable:
            return
        tensors = {"keys": _rows(keys), "vectors": vectors, "checksums": _checksums(keys, vectors)}
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with one_at_a_time(self.folder):
                clear_leftovers(self.folder)
                with atomic_write(self.folder / f"{uuid4().hex}.safetensors") as file:
                    file.write(save(tensors))
            if not self._has_written:
                log.info("Keeping encoded sentences in %s, unless --no-cache.", self.folder)
                self._has_written = True
        except OSError as error:
            self._writable = False
            message = "Encoded sentences cannot be kept in %s (%s). Set CLONETK_CACHE elsewhere."
            log.warning(message, self.folder, error.strerror)


@contextmanager
def _deleting_if_damaged(path: Path) -> Iterator[None]:
    """If it stayed, it could hide the entries that are encoded in its place."""
    with suppress(OSError):
        try:
            yield
        except (SafetensorError, ValueError, IndexError, TypeError, RuntimeError):
            path.unlink()


def _checksums(keys: Iterable[bytes], vectors: Tensor) -> Tensor:
    kind = f"{vectors.dtype}{vectors.shape[1:]}".encode()
    pairs = zip(keys, vectors, strict=True)
    return _rows(hashlib.sha256(kind + key + _bytes(vector)).digest()[:8] for key, vector in pairs)


def _rows(values: Iterable[bytes]) -> Tensor:
    return torch.tensor([list(value) for value in values], dtype=torch.uint8)


def _bytes(tensor: Tensor) -> bytes:
    return tensor.contiguous().flatten().view(torch.uint8).numpy().tobytes()
