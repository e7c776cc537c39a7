"""Stored folders (runs, sweeps, indexes and heads), the cache, and writing files safely.

A stored folder has a manifest, which gives its kind, the version of its format and its files'
checksums. Writers hold the folder's lock, and replace the manifest last, in one rename.
"""

import glob
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from clonetk.core.errors import BusyError, DataError
from clonetk.core.files import PathLike
from clonetk.core.reporting import log
from clonetk.core.signatures import VERSION, digest

MANIFEST = "clonetk.json"
LOCK = ".clonetk.lock"
_OWN_CHECKSUM = "manifest_checksum"

Manifest = dict[str, Any]


@dataclass(frozen=True)
class FolderFormat:
    """One kind of stored folder. To change its format, raise `version` and extend `upgrade`."""

    kind: str
    version: int
    upgrade: Callable[[Path, Manifest], Manifest]
    """Gives a manifest of any version, the newest too, all of today's fields. It writes nothing."""
    checksummed_from: int
    """The first version in which every manifest holds a checksum of itself."""
    fix: str
    """What to do about a damaged folder."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """The fields that the manifest must have once it is upgraded, with their types."""

    def open(self, folder: PathLike, files: Iterable[str] = ()) -> Manifest | None:
        """The folder's manifest, checked and upgraded, or None if it has none.

        Of `files`, those that the manifest has under `checksums` are checked too.
        """
        path = Path(folder, MANIFEST)
        damaged = DataError("the file is damaged or edited", self.fix, str(path))
        try:
            manifest: Manifest = orjson.loads(path.read_bytes())
            kind, version = manifest["kind"], int(manifest["format_version"])
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except (ValueError, KeyError, TypeError):
            raise damaged from None
        if kind != self.kind:
            cause = f"the folder holds a clonetk {kind}, where a clonetk {self.kind} is needed"
            raise DataError(cause, "Name another folder.", str(folder))
        if version > self.version:
            cause = f"the {kind} has format {version}, and this release reads up to {self.version}"
            raise DataError(cause, "Upgrade clonetk.", str(folder))
        has_checksum = _OWN_CHECKSUM in manifest or version >= self.checksummed_from
        if version < 1 or (has_checksum and manifest.pop(_OWN_CHECKSUM, None) != digest(manifest)):
            raise damaged
        try:
            stored = manifest.get("checksums", {})
            verify(folder, {name: stored[name] for name in files if name in stored}, self.fix)
            manifest = self.upgrade(Path(folder), manifest)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise damaged from None
        for name, wanted in self.fields.items():
            if name not in manifest or not isinstance(manifest[name], wanted):
                cause = f"the file is damaged: `{name}` is missing or wrong"
                raise DataError(cause, self.fix, str(path))
        return manifest

    def write(self, folder: PathLike, fields: Mapping[str, Any]) -> None:
        """Replace the manifest. Call it last, when all the files that it names are on disk."""
        manifest = {"kind": self.kind, "format_version": self.version, "clonetk": VERSION, **fields}
        options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
        manifest[_OWN_CHECKSUM] = digest(orjson.loads(orjson.dumps(manifest, option=options)))
        with atomic_write(Path(folder, MANIFEST)) as file:
            file.write(orjson.dumps(manifest, option=options))


def checksum(path: PathLike) -> str:
    """The SHA-256 of a file, as `sha256sum` prints it."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(folder: PathLike, names: Iterable[str]) -> dict[str, str]:
    """Name -> checksum, for a manifest to keep."""
    return {name: checksum(Path(folder, name)) for name in names}


def verify(folder: PathLike, stored: Mapping[str, str], fix: str) -> None:
    """Refuse a folder if any of the `stored` checksums' files has changed."""
    for name, expected in stored.items():
        path = Path(folder, name)
        if not path.is_file() or checksum(path) != expected:
            state = "damaged or edited" if path.exists() else "missing"
            raise DataError(f"the file is {state}", fix, str(path))


def cache_folder(name: str) -> Path:
    """The folder `name` under `$CLONETK_CACHE`, else under the user's cache. It may not exist."""
    if chosen := os.environ.get("CLONETK_CACHE"):
        return Path(chosen).absolute() / name
    # Imported here, so that a server that lacks it can still train.
    from platformdirs import user_cache_path

    return user_cache_path("clonetk").absolute() / name


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Write under another name and rename at the end, so that a crash leaves the old file."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with open(partial, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # A file that the user made private stays so.
            shutil.copymode(path, partial)
        os.replace(partial, path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def clear_leftovers(folder: PathLike, name: str | None = None) -> None:
    """Delete what a killed `atomic_write` left of `name`, or of any file. Hold the lock first."""
    pattern = "*" if name is None else glob.escape(name)
    for leftover in Path(folder).glob(f".{pattern}.[0-9]*.partial"):
        if leftover.suffixes[-2][1:].isdigit():
            leftover.unlink(missing_ok=True)


@contextmanager
def locked(folder: PathLike, lock: PathLike | None = None, wait: bool = True) -> Iterator[None]:
    """Have `folder` alone: wait for another job that has it, or refuse. A kill frees the lock.

    The lock is a file in the folder. A folder that is replaced whole needs a `lock` beside it.
    """
    from filelock import FileLock, Timeout

    path = Path(lock or Path(folder, LOCK))
    path.parent.mkdir(parents=True, exist_ok=True)
    held = FileLock(path)
    try:
        held.acquire(timeout=0)
    except Timeout:
        if not wait:
            cause = f"another job is using this {'folder' if os.path.isdir(folder) else 'file'}"
            raise BusyError(cause, "Wait for it, or give each job its own.", str(folder)) from None
        log.info("Waiting for another job that is using %s", folder)
        held.acquire()
    try:
        clear_leftovers(folder)
        yield
    finally:
        held.release()


@contextmanager
def one_at_a_time(folder: Path) -> Iterator[None]:
    """A brief lock on the folder itself, which leaves no lock file among the user's files."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):  # Windows and some network file systems cannot.
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def keep_out_of_git(folder: Path, patterns: Iterable[str]) -> None:
    """Add to the folder's `.gitignore`, which the hub heeds too. The user's own lines stay."""
    path = (folder / ".gitignore").resolve()
    old = path.read_bytes() if path.exists() else b""
    if missing := [each for each in map(str.encode, patterns) if each not in old.splitlines()]:
        heading = b"# These hold sentences or local paths. The model works without them."
        with atomic_write(path) as file:
            file.write(b"\n".join([*([old] if old else []), heading, *missing, b""]))
