"""The heads of `detect` and `tag`: their arguments, stored folders and encoders, without torch."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from dataclasses import KW_ONLY, dataclass, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from clonetk.core import DataError, UsageError, log
from clonetk.core.files import PathLike, Paths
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
from clonetk.core.settings import CheckedSettings, declared_in, device_setting, flag, setting
from clonetk.corpus.settings import CorpusOptions
from clonetk.idioms.settings import TagGaps
from clonetk.records import BadRows

ENGLISH_ENCODER, MULTILINGUAL_ENCODER = "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"
SHIPPED = "english"
"""What `--model` calls the head that comes with clonetk, and the name of its folder."""
REFIT = "Restore it from a copy, or fit the head again."

_NEW = ".clonetk-new"
"""Where a head is written. Once it has its manifest there, it is the folder's head."""
_ENCODER_PATH, _ELSEWHERE = ".clonetk-encoder", "…/"
"""A local encoder is "…/NAME" in the manifest. Its path is in this file, which git ignores."""
_PROBE_TOLERANCE = 0.02

_FOR_CORPORA = set(declared_in(CorpusOptions)) - {"language"}
_FOR_LEARNING = {"out", "force", "lists", "tag_gaps"}
_UNUSED = {
    "with --learn": _FOR_CORPORA | {"model", "threshold", "keep_leaks"},
    "with --fill": _FOR_CORPORA | _FOR_LEARNING | {"learn"},
    "on a corpus": _FOR_LEARNING | {"tags_column", "keep_leaks"},
}


@dataclass(frozen=True, kw_only=True)
class _HeadSettings(CheckedSettings):
    out: PathLike | None = setting(None, "Where --learn saves the head.", metavar="DIR")
    force: bool = setting(False, "Replace a head in --out.")
    encoder: str | None = setting(
        None,
        "A new head's encoder, or where a fitted head's is now.",
        metavar="NAME",
        shown=f"{ENGLISH_ENCODER} for English, else {MULTILINGUAL_ENCODER}",
    )
    device: str = device_setting()
    bad: BadRows | None = None


@dataclass(frozen=True)
class DetectArguments(_HeadSettings):
    records: Iterable[Mapping[str, Any]]
    _: KW_ONLY
    only: Literal["figurative", "literal"] | None = setting(  # type: ignore[assignment]
        None, "Write only these uses."
    )
    model: PathLike | None = setting(
        None,
        "A head from --learn, or `english`, the shipped one. With --learn, the head to go on from.",
        metavar="DIR",
        shown="english; with --learn, none",
    )
    split: Literal["train", "dev", "test", "all"] | None = setting(
        None, "The records to take, where there are splits.", shown="all; with --learn, train"
    )
    language: str | None = setting(
        None, "The language, such as fr; by default it is detected.", metavar="CODE"
    )
    keep_leaks: bool = setting(False, "Let a sentence be both learnt and tested on.")
    learn: bool = setting(False, "Fit a head on records that have `usage`; write none.")


@dataclass(frozen=True)
class TagArguments(_HeadSettings, CorpusOptions):
    corpus: Paths = None
    _: KW_ONLY
    model: PathLike | None = setting(
        None, "A head from --learn.", metavar="DIR", shown="english, the shipped one"
    )
    threshold: float | None = setting(
        None, "The least probability to write.", least=0, most=1, shown="the head's own"
    )
    learn: bool = setting(False, "Fit a head on the files, which are .cupt or BIO; write nothing.")
    keep_leaks: bool = setting(False, "Let --fill tag a file of which the head has learnt much.")
    lists: bool = setting(
        True, "Give a new English head the phrases of WordNet and Wiktionary as evidence."
    )
    tags_column: str | None = setting(
        None, "The number or header of a BIO file's column of tags.", metavar="NAME"
    )
    tag_gaps: TagGaps = setting(None, "Read the tags B O I as one expression or as two.")
    seed: int = setting(0, "Seed of every random choice in learning.", least=0, below=2**32)

    def refuse_unused(self, mode: str) -> None:
        for each in fields(self):
            if each.name in _UNUSED[mode] and getattr(self, each.name) != each.default:
                raise UsageError(f"{flag(each.name)} does nothing {mode}", "Leave it out.")


@dataclass(frozen=True)
class HeadFolders:
    """The folders that `command --learn` writes. Each has the first of `files`."""

    format: FolderFormat
    files: tuple[str, ...]
    command: str
    shipped: Path

    def open(self, model: PathLike, file: str) -> tuple[Path, Manifest]:
        """A head's folder and manifest, once `file` has been checked against it.

        A folder of the user's own comes before the shipped head of the same name.
        """
        is_shipped = model == SHIPPED and not Path(SHIPPED, MANIFEST).exists()
        folder = self.shipped if is_shipped else Path(model)
        if (folder / _NEW / MANIFEST).exists():
            with locked(folder):
                self._finish_saving(folder)
        if manifest := self.format.open(folder, [file]):
            return folder, manifest | {"encoder": _with_full_path(folder, manifest["encoder"])}
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        fix = f"--model takes what `{self.command} --learn --out` wrote, and --encoder an encoder."
        raise DataError(cause, fix, str(folder))

    def save(
        self, folder: Path, files: Mapping[str, dict[str, NDArray[Any]]], manifest: Manifest
    ) -> None:
        """Replace the folder's head by files of arrays. A kill leaves the old head or the new."""
        self._finish_saving(folder)
        new = folder / _NEW
        new.mkdir(parents=True)
        for name, arrays in files.items():
            with atomic_write(new / name) as file:
                file.write(save(arrays))
        manifest = manifest | {"checksums": checksums(new, sorted(files))}
        if (encoder := Path(manifest["encoder"])).is_absolute():
            manifest["encoder"] = _ELSEWHERE + encoder.name
            (new / _ENCODER_PATH).write_bytes(os.fsencode(encoder))
        self.format.write(new, manifest)
        self._finish_saving(folder)

    @contextmanager
    def claimed(
        self, out: Path, force: bool, model: PathLike | None = None, can_add: bool = False
    ) -> Iterator[None]:
        """Have `out` alone, to save a head in. One that is there must be `model`, or `force`."""
        is_new = not out.exists()
        if not (is_new or (out / MANIFEST).exists() or (out / _NEW).exists() or _is_empty(out)):
            raise UsageError("it exists, and is not a head", "Name another --out.", str(out))
        try:
            with locked(out):
                self._finish_saving(out)
                is_added_to = model is not None and Path(model).resolve() == out.resolve()
                if self._holds_a_head(out) and not (force or is_added_to):
                    adding = f"--model {out} to add to it, " if can_add else ""
                    fix = f"Give {adding}--force to replace it, or another --out."
                    raise UsageError("it already holds a head", fix, str(out))
                yield
        finally:
            if is_new and _is_empty(out):
                shutil.rmtree(out)

    def check_languages(self, languages: Set[str], own: Sequence[str], encoder: str) -> None:
        """Only a head on the multilingual encoder may meet a language that is not its `own`."""
        if encoder != MULTILINGUAL_ENCODER and (others := languages - set(own)):
            cause = f"the text is in {min(others)}, and the head is for {', '.join(own)}"
            fix = (
                f"Fit one with `clonetk {self.command} --learn --out DIR`, and name it with "
                f"--model. To take the text as {own[0]} all the same, give --language {own[0]}."
            )
            raise DataError(cause, fix)

    def _finish_saving(self, folder: Path) -> None:
        """Finish a save, which may have been killed, or drop one that had not written it all."""
        new = folder / _NEW
        if (new / MANIFEST).exists():
            if (new / _ENCODER_PATH).exists():
                keep_out_of_git(folder, [_ENCODER_PATH, LOCK])
            for name in (_ENCODER_PATH, *reversed(self.files), MANIFEST):
                if (new / name).exists():
                    (new / name).replace(folder / name)
        shutil.rmtree(new, ignore_errors=True)

    def _holds_a_head(self, folder: Path) -> bool:
        """A damaged one counts, so that --force can replace it. A run or an index is refused."""
        try:
            return self.format.open(folder) is not None
        except DataError as error:
            if error.where == str(folder / MANIFEST) and (folder / self.files[0]).exists():
                return True
            raise


def encoder_for(languages: Set[str], named: str | None) -> str:
    """The encoder that is named, a folder by its full path, or else one for the languages."""
    name = named or (MULTILINGUAL_ENCODER if languages - {"en"} else ENGLISH_ENCODER)
    if named is None and name == MULTILINGUAL_ENCODER:
        log.info("The text is in %s, so the encoder is %s.", ", ".join(sorted(languages)), name)
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def present_encoder(name: str) -> str:
    """The name, unless it is that of a local encoder that has gone."""
    if (Path(name).is_absolute() or name.startswith(_ELSEWHERE)) and not Path(name).is_dir():
        fix = "Name the encoder's present folder with --encoder."
        raise DataError("there is no such folder", fix, name)
    return name


def require_same_encoder(probe: NDArray[Any], stored: NDArray[Any], name: str, own: str) -> None:
    """A head knows its `own` encoder by the vector for a fixed phrase."""
    limit = _PROBE_TOLERANCE * np.linalg.norm(stored)
    if probe.shape != stored.shape or np.linalg.norm(probe - stored) > limit:
        cause = f"it is not the encoder with which the head was fitted ({own})"
        raise DataError(cause, "Name that one with --encoder, or fit a new head.", name)


def _with_full_path(folder: Path, encoder: str) -> str:
    """A local encoder's path, if the folder still has it. A shared copy does not."""
    with suppress(OSError):
        path = Path(os.fsdecode((folder / _ENCODER_PATH).read_bytes()))
        if path.is_absolute() and encoder == _ELSEWHERE + path.name:
            return str(path)
    return encoder


def _is_empty(folder: Path) -> bool:
    return folder.is_dir() and all(path.name == LOCK for path in folder.iterdir())
