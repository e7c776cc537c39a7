"""The cache of encoded sentences, which spares a later run the encoder's work.

Each encoder has a folder, named for its fingerprint. A file there holds some vectors, their keys
and their checksums. It gets its name only when it is whole, and never changes, so reading needs no
lock.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from clonetk.core import log
from clonetk.core.cache import cache_folder
from clonetk.core.folders import atomic_write, clear_leftovers, one_at_a_time
from clonetk.models.blanks import Blank
from clonetk.models.encoder import BlankEncoder


class VectorCache:
    """`encode` gives what the encoder's would. What is damaged or deleted is encoded again."""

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
