"""How an index lies on disk, and the checks that it is whole.

The manifest lists `shards`, which hold the text, and `layers`, the arrays that belong to the whole
corpus, such as the lemmas and what was mined. Each is listed with its CRC-32. In format 3 a shard
is one file. Format 2 has one shard, with a file for each array.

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
    atomic_write,
    cache_folder,
    locked,
    read_manifest,
    write_manifest,
)
from clonetk.corpus import format1
from clonetk.corpus.arrays import Arrays, cores, is_whole, open_bundle
from clonetk.corpus.shards import ShardFile, most_open

FORMAT = 3
VOCABULARY = "vocabulary.txt"
REMAKE = "Run `clonetk mine-nice` on the corpus again, or name the corpus."

_FIELDS = {"corpus": str, "lines": str, "settings": dict | None, "sources": list, "skipped": int}
_SHARDED_FIELDS = {
    **_FIELDS,
    "options": dict,
    "language": str | None,
    "vocabulary": int,
    "shards": list,
    "layers": dict,
}
_FIELDS_BY_FORMAT: dict[int, dict[str, Any]] = {
    1: {**_FIELDS, "arrays": list},
    2: _SHARDED_FIELDS,
    3: _SHARDED_FIELDS,
}
_MOST_TOKENS_CHECKED = 2**27
"""A larger index is read through once, and again whenever a shard has been written to or copied."""
_UNLISTED = re.compile(r"(plain|pooled)_[a-z_]+\.npy|\..+\.partial|\.DS_Store")
"""What may lie in an index though its manifest does not list it, as when `add_layer` is killed."""
_TEXT_ARRAYS = (
    *format1.TEXT_ARRAYS,
    *[
        "chunk_words",
        "word_spans",
        "sentence_lines",
        "document_files",
        "metadata_text",
        "metadata_edges",
    ],
)


def save_arrays(folder: Path, arrays: Arrays) -> dict[str, int]:
    """Store a layer's arrays, and give their checksums."""
    arrays = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
    for name, values in arrays.items():
        np.save(folder / f"{name}.npy", values, allow_pickle=False)
    return checksums(arrays)


def writing(folder: Path) -> AbstractContextManager[None]:
    """Be the only writer of the index in `folder`, after any other has finished."""
    if folder.parent.resolve() == cache_folder("indexes").resolve():
        return locked(folder, cache_folder("locks") / folder.name)
    return locked(folder, folder.with_name(f".{folder.name}.lock"))


def save_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    write_manifest(folder, "index", manifest["format_version"], manifest, sealed=True)


def add_layer(folder: Path, name: str, arrays: Arrays) -> None:
    """Add arrays to a finished index. The manifest comes last, so the index is always whole."""
    for array, values in arrays.items():
        with atomic_write(folder / f"{array}.npy") as file:
            np.save(file, values, allow_pickle=False)
    manifest = checked_manifest(folder)
    manifest["layers"][name] = checksums(arrays)
    save_manifest(folder, manifest)


def still_there(folder: Path, manifest: Mapping[str, Any]) -> dict[str, Any] | None:
    """The folder's manifest, if it is still of the same index. That may have gained layers."""

    def essence(fields: Mapping[str, Any]) -> dict[str, Any]:
        return {**fields, "sources": None, "layers": fields.get("layers", {}).get("mining")}

    try:
        stored = checked_manifest(folder)
    except DataError:
        return None
    return stored if essence(stored) == essence(manifest) else None


def load_layer(folder: Path, listed: Mapping[str, int]) -> Arrays:
    """The arrays that have these names and checksums."""
    arrays = {name: _mapped(folder, name) for name in listed}
    for name, found in checksums(arrays).items():
        if found != listed[name]:
            raise _damaged(folder, f"{name}.npy has changed")
    return arrays


def checksums(arrays: Arrays) -> dict[str, int]:
    """The CRC-32 of each array, with its type and shape."""

    def checksum(values: NDArray[Any]) -> int:
        return zlib.crc32(values.data, zlib.crc32(f"{values.dtype.str}{values.shape}".encode()))

    with ThreadPoolExecutor(cores()) as pool:
        return dict(zip(arrays, pool.map(checksum, arrays.values()), strict=True))


def checked_manifest(folder: Path) -> dict[str, Any]:
    """An index's manifest, with every field of the right type."""
    try:
        manifest = read_manifest(folder, "index", FORMAT)
    except FileNotFoundError:  # A writer has just moved it away.
        manifest = None
    if manifest is None:
        raise DataError("there is no index here", REMAKE, str(folder))
    if manifest["format_version"] not in _FIELDS_BY_FORMAT:
        raise _damaged(folder, "its manifest names no known format")
    for name, kind in _FIELDS_BY_FORMAT[manifest["format_version"]].items():
        if name not in manifest or not isinstance(manifest[name], kind):
            raise _damaged(folder, f"`{name}` in its manifest is missing or wrong")
    return manifest


def foreign_files(folder: Path, manifest: Mapping[str, Any]) -> list[str]:
    """What the folder holds beside the index that has this manifest."""
    try:
        names = [f"{name}.npy" for name in _array_names(manifest)]
        if manifest["format_version"] > 2:
            names += [shard["file"] for shard in manifest["shards"]]
    except (LookupError, TypeError, ValueError):
        raise _damaged(folder, "its manifest does not list its arrays") from None
    others = {path.name for path in folder.iterdir()} - {MANIFEST, VOCABULARY, *names}
    return sorted(name for name in others if not _UNLISTED.fullmatch(name))


def load(
    folder: Path, manifest: Mapping[str, Any], is_new: bool = False
) -> tuple[list[ShardFile], Arrays, list[str]]:
    """An index's shards, its other arrays, mapped, and its vocabulary. A damaged one is refused.

    The shards of an index that `is_new`, just written by this process, are not read through.
    """
    try:
        arrays = {name: _mapped(folder, name) for name in _array_names(manifest)}
        words = (folder / VOCABULARY).read_bytes()
        vocabulary = words.decode().split("\n")
        if manifest["format_version"] == 1:
            format1.check(arrays, vocabulary, manifest)
        else:
            _check(arrays, words, manifest)
        if manifest["format_version"] > 2:
            shards = _shard_files(folder, manifest, is_new)
        else:
            shards = [_only_shard(folder, arrays, manifest)]
        if "vectors" in arrays and not manifest["settings"]:
            raise ValueError("its manifest lacks the settings")
    except KeyError as error:
        raise _damaged(folder, f"its manifest lacks {error}") from None
    except (OSError, ValueError, IndexError, TypeError) as error:
        raise _damaged(folder, str(error)) from None
    return shards, {n: a for n, a in arrays.items() if n not in _TEXT_ARRAYS}, vocabulary


def _mapped(folder: Path, name: str) -> NDArray[Any]:
    try:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))
    except Exception as error:  # numpy parses the header as Python, which fails in many ways.
        raise _damaged(folder, f"{name}.npy: {error}") from None


def _array_names(manifest: Mapping[str, Any]) -> list[str]:
    return list(manifest["arrays"] if manifest["format_version"] == 1 else _listed(manifest))


def _listed(manifest: Mapping[str, Any]) -> dict[str, int]:
    listed = dict(manifest["shards"][0]["arrays"]) if manifest["format_version"] == 2 else {}
    for layer in manifest["layers"].values():
        listed.update(layer)
    return listed


def _check(arrays: Arrays, vocabulary: bytes, manifest: Mapping[str, Any]) -> None:
    listed, found = _listed(manifest), checksums(arrays)
    needed = _TEXT_ARRAYS if manifest["format_version"] == 2 else ()
    for name in (*needed, *listed):
        if listed[name] != found[name]:
            raise ValueError(f"{name}.npy has changed")
    if zlib.crc32(vocabulary) != manifest["vocabulary"]:
        raise ValueError(f"{VOCABULARY} has changed")


def _only_shard(folder: Path, arrays: Arrays, manifest: Mapping[str, Any]) -> ShardFile:
    if "document_files" in arrays:
        _check_sources(arrays, manifest)
    sentences, documents = (len(arrays[n]) - 1 for n in ("sentence_tokens", "document_sentences"))
    own = {name: arrays[name] for name in _TEXT_ARRAYS if name in arrays}
    return ShardFile(folder, len(arrays["tokens"]), sentences, documents, arrays=own)


def _shard_files(folder: Path, manifest: Mapping[str, Any], is_new: bool) -> list[ShardFile]:
    listed = manifest["shards"]
    if not listed:
        raise ValueError("its manifest lists no shard")
    is_large = sum(shard["tokens"] for shard in listed) > _MOST_TOKENS_CHECKED
    note = _note_of_check([folder / shard["file"] for shard in listed]) if is_large else None
    is_checked = is_new or bool(note and note.exists())
    most_held = most_open()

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
        _check_sources(arrays, manifest)
        return file

    with ThreadPoolExecutor(cores()) as pool:
        files = list(pool.map(checked, range(len(listed))))
    if note:
        with suppress(OSError):  # Without the note, the next opening reads them through again.
            note.parent.mkdir(parents=True, exist_ok=True)
            note.touch()
    return files


def _note_of_check(paths: list[Path]) -> Path:
    """The file in the cache that says that these very files were whole.

    It is named by their times of change, which any write moves and which no program can set.
    """
    states = [(found.st_ino, found.st_size, found.st_ctime_ns) for found in map(Path.stat, paths)]
    return cache_folder("checked") / digest(states)


def _check_sources(arrays: Arrays, manifest: Mapping[str, Any]) -> None:
    if (arrays["document_files"][-1:] >= len(manifest["sources"])).any():
        raise ValueError("its manifest lacks some of the sources")


def _damaged(folder: Path, how: str) -> DataError:
    return DataError(f"the index is damaged ({how})", REMAKE, str(folder))
