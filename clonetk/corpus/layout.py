"""How an index lies on disk in each format, and the checks that it is whole.

The manifest lists `shards`, which hold the text, and `layers`, the arrays that belong to the whole
corpus, such as the lemmas and what was mined. Each is listed with its CRC-32. A shard is one file,
and so is each array of a layer. To change any of this, raise the version and extend `_upgraded`.

Writers take turns, by a lock outside the folder. Readers need none: no file that the manifest lists
is ever changed, and an open index holds its files, so it stays whole if the folder is replaced.

An earlier format is upgraded only in memory. Its folder is never written to, and may be read-only.

- Format 3 has no metadata of passages and no annotations of tokens, which any shard may lack. Each
  spelling of a word has its own id there, so a search must look for them all.
- Format 2 has, besides, one shard, with a file for each array.
- Format 1 lacks, besides, checksums, the spans of words, line numbers and metadata. Each of its
  files is one document, and it was tokenised by simpler rules.
"""

import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from clonetk.core import DataError, digest
from clonetk.core.folders import (
    MANIFEST,
    FolderFormat,
    Manifest,
    atomic_write,
    cache_folder,
    locked,
)
from clonetk.core.strings import normalize
from clonetk.corpus.arrays import Arrays, cores, is_whole, open_bundle, read_only
from clonetk.corpus.shards import NO_LINE, ShardFile, Shards, open_shard_limit, words_at_ends
from clonetk.text.tokens import PUNCTUATION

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

_MOST_TOKENS_CHECKED = 2**27
"""A larger index is read through once, and again whenever a shard has been written to or copied."""
_UNLISTED = re.compile(r"(plain|pooled)_[a-z_]+\.npy|\..+\.partial|\.DS_Store")
"""What may lie in an index though its manifest does not list it, as when `add_layer` is killed."""

_EDGES = {
    "chunk_edges": "chunk_text",
    "sentence_chunks": "chunks",
    "sentence_tokens": "tokens",
    "bigram_edges": "followers",
    "posting_edges": "postings",
}
_SHARD_ARRAYS = (
    *_EDGES,
    *_EDGES.values(),
    "capitals",
    "chunk_words",
    "word_spans",
    "sentence_lines",
    "document_sentences",
    "document_files",
    "metadata_text",
    "metadata_edges",
)

# The rules by which format 1 was tokenised. They must never change.
_LETTERS = r"[\p{L}\p{N}](?:[\p{L}\p{M}\p{N}\u00ad\u200c\u200d])*"
_WORD = regex.compile(rf"{_LETTERS}(?:(?:['’‘´\-‐‑]|_+|(?<=\d)[.,:](?=\d)){_LETTERS})*")
_TOKEN = regex.compile(rf"({_WORD.pattern})|[^\s\p{{L}}\p{{N}}\p{{Cf}}]+")
_PLAIN = str.maketrans("’‘´ʼ‐‑", "''''--", "\u00ad")


def _upgraded(folder: Path, manifest: Manifest) -> Manifest:
    """A manifest of any format with today's fields. It may gain more, which are never stored.

    `tokenise` gives an expression's tokens, if today's rules would give others.
    `keeps_spellings_apart` is true if a word may have several ids.
    """
    version = manifest["format_version"]
    if version <= 3:
        manifest = manifest | {"keeps_spellings_apart": True}
    if version == 1:
        manifest = {"options": {}, "language": None, "vocabulary": None, "shards": []} | manifest
        manifest["layers"] = {"all": dict.fromkeys(manifest["arrays"])}
        manifest["tokenise"] = _forms_of_format_1
    if version == 2:
        [shard] = manifest["shards"]
        manifest["layers"] |= {"text": dict(shard["arrays"])}
        manifest["shards"] = []
    settings = manifest["settings"] or {}
    if "repeatable" in settings:
        # Only word2vec has that setting, which a signature lists last.
        settings.setdefault("vectors", "word2vec")
        settings["repeatable"] = settings.pop("repeatable")
    return manifest


INDEX = FolderFormat("index", 4, _upgraded, checksummed_from=4, fix=_REMAKE, fields=_FIELDS)


def checked_manifest(folder: Path) -> Manifest:
    """An index's manifest, with today's fields, each of the right type."""
    manifest = INDEX.open(folder)
    if manifest is None:
        raise DataError("there is no index here", _REMAKE, str(folder))
    return manifest


def load(folder: Path, manifest: Manifest, is_new: bool) -> tuple[Shards, Arrays, list[str]]:
    """An index's shards, the arrays of all its layers, and its vocabulary. Damage is refused.

    The shards of an index that `is_new`, just written by this process, are not read through.
    """
    try:
        arrays = load_layer(folder, _listed(manifest))
        words = (folder / VOCABULARY).read_bytes()
        if manifest["vocabulary"] not in (None, crc32(words)):
            raise ValueError(f"{VOCABULARY} has changed")
        vocabulary = words.decode().split("\n")
        if manifest["format_version"] <= 2:
            files = [_shard_of_arrays(folder, manifest, arrays, len(vocabulary))]
        elif not (files := _shard_files(folder, manifest, is_new)):
            raise ValueError("its manifest lists no shard")
        if "vectors" in arrays and not manifest["settings"]:
            raise ValueError("its manifest lacks the settings")
    except KeyError as error:
        raise _damaged(folder, f"its manifest lacks {error}") from None
    except (OSError, ValueError, IndexError, TypeError) as error:
        raise _damaged(folder, str(error)) from None
    return Shards(files), arrays, vocabulary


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
        return crc32(values.data, crc32(f"{values.dtype.str}{values.shape}".encode()))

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


def _shard_of_arrays(folder: Path, manifest: Manifest, arrays: Arrays, types: int) -> ShardFile:
    """The one shard of format 1 or 2. `types` is the size of the vocabulary."""
    if manifest["format_version"] == 1:
        _check_format_1(arrays, types, manifest)
        arrays = arrays | _missing_in_format_1(arrays, len(manifest["sources"]))
    own = {name: arrays[name] for name in _SHARD_ARRAYS}
    if (own["document_files"][-1:] >= len(manifest["sources"])).any():
        raise ValueError("its manifest lacks some of the sources")
    own["leaders"] = read_only(np.arange(types, dtype=np.int32))
    own["capitalised"] = np.array([np.count_nonzero(own["capitals"])])
    own["words_at_ends"] = words_at_ends(own)
    sentences, documents = len(own["sentence_lines"]), len(own["document_files"])
    return ShardFile(folder, len(own["tokens"]), sentences, documents, arrays=own)


def _missing_in_format_1(arrays: Arrays, documents: int) -> Arrays:
    text = arrays["chunk_text"].tobytes()
    chunks = (text[start:end].decode() for start, end in pairwise(arrays["chunk_edges"].tolist()))
    spans = [[word.span() for word in _WORD.finditer(chunk)] for chunk in chunks]
    return {
        "chunk_words": np.cumsum([0, *map(len, spans)]),
        "word_spans": np.array([span for own in spans for span in own]),
        "sentence_lines": np.broadcast_to(NO_LINE, len(arrays["sentence_tokens"]) - 1),
        "document_files": np.arange(documents),
        "metadata_text": np.empty(0, dtype=np.uint8),
        "metadata_edges": np.zeros(documents + 1, dtype=np.int64),
    }


def _forms_of_format_1(phrase: str) -> tuple[str, ...]:
    """The normalised tokens of an expression, less any punctuation at its ends."""
    found: list[str] = []
    for word in _TOKEN.findall(phrase):
        if word:
            found.append(normalize("NFC", word.translate(_PLAIN).lower()))
        elif found and found[-1] != PUNCTUATION:
            found.append(PUNCTUATION)
    return tuple(found[:-1] if found[-1:] == [PUNCTUATION] else found)


def _check_format_1(arrays: Arrays, types: int, manifest: Manifest) -> None:
    """Raise ValueError unless the arrays, which have no checksums, agree with one another."""
    tokens, postings = arrays["tokens"], arrays["postings"]
    bigram_edges, posting_edges = arrays["bigram_edges"], arrays["posting_edges"]
    size, documents = len(tokens), arrays["document_sentences"]
    ends = {name: len(arrays[items]) for name, items in _EDGES.items()}
    ends["document_sentences"] = len(arrays["sentence_tokens"]) - 1
    if "vectors" in arrays:
        ends["candidate_edges"] = len(arrays["candidate_words"])
    for name, end in ends.items():
        if arrays[name][-1] != end or (np.diff(arrays[name]) < 0).any():
            raise ValueError(f"{name}.npy is out of order")
    if types + 1 != len(bigram_edges):
        raise ValueError("the vocabulary does not fit the tokens")
    if len(documents) != len(manifest["sources"]) + 1:
        raise ValueError("the sources do not fit the documents")
    if postings.sum(dtype=np.int64) != size * (size - 1) // 2:
        raise ValueError("postings.npy does not hold each position once")
    counts = np.diff(posting_edges[bigram_edges]).astype(np.int64)
    if tokens.sum(dtype=np.int64) != counts @ np.arange(types):
        raise ValueError("tokens.npy does not agree with the counts of the words")
    firsts = postings[posting_edges[:-1]]
    if not np.array_equal(tokens[(firsts + 1) % size], arrays["followers"]):
        raise ValueError("followers.npy does not agree with the tokens")
    is_used = np.zeros(len(arrays["chunk_edges"]) - 1, dtype=np.bool_)
    is_used[arrays["chunks"]] = True
    if not is_used.all() or (arrays["chunk_text"][arrays["chunk_edges"][1:] - 1] != ord(" ")).any():
        raise ValueError("some of the text is missing")
