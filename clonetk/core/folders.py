"""Stored folders: atomic writes, the lock, and the manifest with its format and checksums."""

import glob
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from clonetk.core.errors import DataError
from clonetk.core.files import PathLike
from clonetk.core.reporting import log
from clonetk.core.signatures import VERSION, digest

# MERGED cache:
# Where clonetk keeps what it can make again.


def cache_folder(name: str) -> Path:
    """The folder `name` under `$CLONETK_CACHE`, else under the user's cache. It may not exist."""
    if chosen := os.environ.get("CLONETK_CACHE"):
        return Path(chosen).absolute() / name
    # Imported here, so that a server that lacks it can still train.
    from platformdirs import user_cache_path

    return user_cache_path("clonetk").absolute() / name


# MERGED folders:
# Stored folders: atomic writes, the lock, and the manifest with its format and checksums.

MANIFEST = "clonetk.json"
LOCK = ".clonetk.lock"
_OWN_CHECKSUM = "manifest_checksum"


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
            raise DataError(cause, "Wait for it, or give each job its own.", str(folder)) from None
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


def checksum(path: PathLike) -> str:
    """The SHA-256 of a file, as `sha256sum` prints it."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(folder: PathLike, names: Iterable[str]) -> dict[str, str]:
    """Name -> checksum, for a manifest to keep."""
    return {name: checksum(Path(folder, name)) for name in names}


def changed_files(folder: PathLike, stored: Mapping[str, str]) -> list[str]:
    """Those of the `stored` checksums' files that are missing or hold something else."""
    paths = {name: Path(folder, name) for name in stored}
    return [n for n, path in paths.items() if not path.is_file() or checksum(path) != stored[n]]


def verify(folder: PathLike, stored: Mapping[str, str], fix: str) -> None:
    """Refuse a folder if any of the `stored` checksums' files has changed."""
    for name in changed_files(folder, stored):
        state = "damaged or edited" if Path(folder, name).exists() else "missing"
        raise DataError(f"the file is {state}", fix, str(Path(folder, name)))


def write_manifest(
    folder: PathLike, kind: str, version: int, fields: Mapping[str, Any], sealed: bool = False
) -> None:
    """Mark a folder as a `kind` ("run", "index") in format `version`. Write this last.

    A `sealed` manifest holds a checksum of itself, by which `read_manifest` notices any change.
    """
    manifest = {"kind": kind, "format_version": version, "clonetk": VERSION, **fields}
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    if sealed:
        manifest[_OWN_CHECKSUM] = digest(orjson.loads(orjson.dumps(manifest, option=options)))
    with atomic_write(Path(folder, MANIFEST)) as file:
        file.write(orjson.dumps(manifest, option=options))


def read_manifest(
    folder: PathLike, kind: str, newest: int, sealed_from: int | None = None
) -> dict[str, Any] | None:
    """A folder's manifest, or None if it has none. Formats after `newest` are refused.

    From the format `sealed_from` on, one that has lost its own checksum is refused too.
    """
    path = Path(folder, MANIFEST)
    if not path.is_file():
        return None
    try:
        manifest: dict[str, Any] = orjson.loads(path.read_bytes())
        found, version = manifest["kind"], int(manifest["format_version"])
    except (ValueError, KeyError, TypeError):
        raise DataError("the file is damaged", f"Make the {kind} again.", str(path)) from None
    if found != kind:
        cause = f"the folder holds a clonetk {found}, where a clonetk {kind} is needed"
        raise DataError(cause, "Name another folder.", str(folder))
    if version > newest:
        cause = f"the {kind} has format {version}, and this release reads up to {newest}"
        raise DataError(cause, "Upgrade clonetk.", str(folder))
    is_sealed = _OWN_CHECKSUM in manifest or (sealed_from and version >= sealed_from)
    if is_sealed and manifest.pop(_OWN_CHECKSUM, None) != digest(manifest):
        fix = f"Restore it from a copy, or make the {kind} again."
        raise DataError("the file is damaged or edited", fix, str(path))
    return manifest
