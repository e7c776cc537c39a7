"""How an index lies on disk, and the checks that it is whole.

The manifest lists `shards`, which hold the text, and `layers`, the arrays that belong to the whole
corpus, such as the lemmas and what was mined. Each is listed with its CRC-32. A shard is one file,
and so is each array of a layer. To change any of this, raise the version and extend `upgrade.py`.

Writers take turns, by a lock outside the folder. Readers need none: no file that the manifest lists
is ever changed, and an open index holds its files, so it stays whole if the folder is replaced.
"""

import re
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clonetk.core import DataError, digest
from clonetk.core.folders import (
    MANIFEST,
    FolderFormat,
    Manifest,
    atomic_write,
    cache_folder,
    locked,
)
from clonetk.corpus.arrays import Arrays, cores, is_whole, open_bundle
from clonetk.corpus.shards import IndexContents, ShardFile, open_shard_limit
from clonetk.corpus.upgrade import upgraded

VOCABULARY = "vocabulary.txt"
_REMAKE = "Run `clonetk mine-nice` on the corpus again, or name the corpus."
_FIELDS = {
    "format_version": int,
    "corpus": str,
    "lines": str,
    "options": dict,
    "settings": dict | None,
    "sources": list,
    "skipped": int,
    "language": str | None,
    "vocabulary": int | None,
    "shards": list,
    "layers": dict,
}
INDEX = FolderFormat("index", 4, upgraded, checksummed_from=4, fix=_REMAKE, fields=_FIELDS)

_MOST_TOKENS_CHECKED = 2**27
"""A larger index is read through once, and again whenever a shard has been written to or copied."""
_UNLISTED = re.compile(r"(plain|pooled)_[a-z_]+\.npy|\..+\.partial|\.DS_Store")
"""What may lie in an index though its manifest does not list it, as when `add_layer` is killed."""


def checked_manifest(folder: Path) -> Manifest:
    """An index's manifest, with today's fields, each of the right type."""
    manifest = INDEX.open(folder)
    if manifest is None:
        raise DataError("there is no index here", _REMAKE, str(folder))
    return manifest


def load(folder: Path, manifest: Manifest, is_new: bool = False) -> IndexContents:
    """Map an index's files into memory. A damaged index is refused.

    The shards of an index that `is_new`, just written by this process, are not read through.
    """
    try:
        arrays = load_layer(folder, _listed(manifest))
        words = (folder / VOCABULARY).read_bytes()
        if manifest["vocabulary"] not in (None, zlib.crc32(words)):
            raise ValueError(f"{VOCABULARY} has changed")
        shards = _shard_files(folder, manifest, is_new)
        contents = IndexContents(shards, arrays, words.decode().split("\n"))
        if convert := manifest.get("convert"):
            contents = convert(folder, manifest, contents)
        if not contents.shards:
            raise ValueError("its manifest lists no shard")
        if "vectors" in arrays and not manifest["settings"]:
            raise ValueError("its manifest lacks the settings")
    except KeyError as error:
        raise _damaged(folder, f"its manifest lacks {error}") from None
    except (OSError, ValueError, IndexError, TypeError) as error:
        raise _damaged(folder, str(error)) from None
    return contents


def save_arrays(folder: Path, arrays: Arrays) -> dict[str, int]:
    """Store a layer's arrays, and give their checksums."""
    arrays = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
    for name, values in arrays.items():
        np.save(folder / f"{name}.npy", values, allow_pickle=False)
    return checksums(arrays)


def write_lock(folder: Path) -> AbstractContextManager[None]:
    """Be the only writer of the index in `folder`, after any other has finished."""
    if folder.parent.resolve() == cache_folder("indexes").resolve():
        return locked(folder, cache_folder("locks") / folder.name)
    return locked(folder, folder.with_name(f".{folder.name}.lock"))


def add_layer(folder: Path, name: str, arrays: Arrays) -> None:
    """Add arrays to a finished index. The manifest comes last, so the index is always whole."""
    for array, values in arrays.items():
        with atomic_write(folder / f"{array}.npy") as file:
            np.save(file, values, allow_pickle=False)
    manifest = checked_manifest(folder)
    manifest["layers"][name] = checksums(arrays)
    INDEX.write(folder, manifest)


def current_manifest(folder: Path, manifest: Manifest) -> Manifest | None:
    """The folder's manifest, if it is still of the same index. That may have gained layers."""

    def identifying_fields(fields: Manifest) -> Manifest:
        return {**fields, "sources": None, "layers": fields["layers"].get("mining")}

    try:
        stored = checked_manifest(folder)
    except DataError:
        return None
    return stored if identifying_fields(stored) == identifying_fields(manifest) else None


def load_layer(folder: Path, listed: Mapping[str, int | None]) -> Arrays:
    """The arrays that have these names and, unless they are None, these checksums."""
    arrays = {name: _mapped(folder, name) for name in listed}
    checked = {name: values for name, values in arrays.items() if listed[name] is not None}
    for name, found in checksums(checked).items():
        if found != listed[name]:
            raise _damaged(folder, f"{name}.npy has changed")
    return arrays


def checksums(arrays: Arrays) -> dict[str, int]:
    """The CRC-32 of each array, with its type and shape."""

    def checksum(values: NDArray[Any]) -> int:
        return zlib.crc32(values.data, zlib.crc32(f"{values.dtype.str}{values.shape}".encode()))

    with ThreadPoolExecutor(cores()) as pool:
        return dict(zip(arrays, pool.map(checksum, arrays.values()), strict=True))


def foreign_files(folder: Path, manifest: Manifest) -> list[str]:
    """What the folder holds beside the index that has this manifest."""
    try:
        names = [f"{name}.npy" for name in _listed(manifest)]
        names += [shard["file"] for shard in manifest["shards"]]
    except (LookupError, TypeError, ValueError):
        raise _damaged(folder, "its manifest does not list its arrays") from None
    others = {path.name for path in folder.iterdir()} - {MANIFEST, VOCABULARY, *names}
    return sorted(name for name in others if not _UNLISTED.fullmatch(name))


def _mapped(folder: Path, name: str) -> NDArray[Any]:
    try:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))
    except Exception as error:  # numpy parses the header as Python, which fails in many ways.
        raise _damaged(folder, f"{name}.npy: {error}") from None


def _listed(manifest: Manifest) -> dict[str, int | None]:
    """The checksum of each array of each layer."""
    listed: dict[str, int | None] = {}
    for layer in manifest["layers"].values():
        listed.update(layer)
    return listed


def _shard_files(folder: Path, manifest: Manifest, is_new: bool) -> list[ShardFile]:
    listed = manifest["shards"]
    is_large = sum(shard["tokens"] for shard in listed) > _MOST_TOKENS_CHECKED
    note = _checked_marker([folder / shard["file"] for shard in listed]) if is_large else None
    is_checked = is_new or bool(note and note.exists())
    most_held = open_shard_limit()

    def checked(number: int) -> ShardFile:
        shard = listed[number]
        path = folder / shard["file"]
        sizes = shard["tokens"], shard["sentences"], shard["documents"]
        file = ShardFile(path, *sizes, checksum=shard["checksum"])
        if number < most_held:
            file.hold()
        if not is_checked and not is_whole(path):
            raise ValueError(f"{path.name} has changed")
        arrays, about, checksum = open_bundle(path)
        # The last shard says so, and a shard that is lost from the list is thus noticed.
        place = {"number": number, "is_last": number == len(listed) - 1}
        if shard | place != {"file": path.name, "checksum": checksum, **about}:
            raise ValueError(f"{path.name} is not the shard that its manifest lists")
        if (arrays["document_files"][-1:] >= len(manifest["sources"])).any():
            raise ValueError("its manifest lacks some of the sources")
        return file

    with ThreadPoolExecutor(cores()) as pool:
        files = list(pool.map(checked, range(len(listed))))
    if note:
        with suppress(OSError):  # Without the note, the next opening reads them through again.
            note.parent.mkdir(parents=True, exist_ok=True)
            note.touch()
    return files


def _checked_marker(paths: list[Path]) -> Path:
    """The file in the cache that says that these very files were whole.

    It is named by their times of change, which any write moves and which no program can set.
    """
    states = [(found.st_ino, found.st_size, found.st_ctime_ns) for found in map(Path.stat, paths)]
    return cache_folder("checked") / digest(states)


def _damaged(folder: Path, how: str) -> DataError:
    return DataError(f"the index is damaged ({how})", _REMAKE, str(folder))
