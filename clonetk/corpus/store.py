"""Making indexes, deciding when one may be reused, and the cache that keeps them.

An index is built in a hidden folder beside its place, from which an interrupted run goes on.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from clonetk.core import VERSION, DataError, UsageError, digest, log
from clonetk.core.files import PathLike
from clonetk.core.folders import MANIFEST, atomic_write, cache_folder
from clonetk.corpus.arrays import Arrays
from clonetk.corpus.building.pieces import Plan
from clonetk.corpus.building.writing import write_text
from clonetk.corpus.index import Index
from clonetk.corpus.layout import (
    INDEX,
    checked_manifest,
    current_manifest,
    foreign_files,
    save_arrays,
    write_lock,
)
from clonetk.corpus.sources import Corpus, read_through
from clonetk.corpus.workers import Workers
from clonetk.records import BadRows

_PLAN, _SCRATCH, _INDEX = "plan.json", "scratch", "index"

Mine = Callable[[Index, Workers], Arrays]
"""Makes further arrays from the index of a corpus's text."""


def index_of(
    corpus: Corpus,
    *,
    folder: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    mine: Mine | None = None,
    workers: Workers | None = None,
    bad: BadRows | None = None,
) -> Index:
    """The index of a corpus under these settings: the stored one if it matches, or a new one."""
    wanted = {**_text_settings(corpus), "settings": settings}
    name = f"{corpus.key}-{digest(wanted, 8)}"
    place = Path(os.path.realpath(folder)) if folder else cache_folder("indexes") / name
    # Reuse takes no lock, so it waits for no writer, and the folder may be read-only.
    if not (stored := _matching(place, wanted, is_quiet=True)):
        with write_lock(place):
            if not (stored := _matching(place, wanted)):
                _refuse_if_not_ours(place)
                _build(corpus, place, wanted, mine, workers or Workers(), bad)
                how = "" if folder else "; `clonetk mine-nice --clear-cache` deletes it"
                log.info("Kept the index in %s (%.1f MB)%s", place, _bytes(place) / 1e6, how)
                return _report_language(Index(place, is_new=True))
    if stored.manifest["sources"] != corpus.names:
        with suppress(OSError), write_lock(place):
            if manifest := current_manifest(place, stored.manifest):
                INDEX.write(place, manifest | {"sources": corpus.names})
    return _reuse(stored, corpus, bad, "Reusing")


def has_index(folder: PathLike, corpus: Corpus, settings: Mapping[str, Any]) -> bool:
    """Whether `folder` has the corpus's index under these settings."""
    return _matching(Path(folder), {**_text_settings(corpus), "settings": settings}) is not None


def any_index_of(corpus: Corpus, hint: PathLike | None = None, bad: BadRows | None = None) -> Index:
    """An index of the corpus for look-ups: the one at `hint`, any in the cache, or a new one."""
    wanted = _text_settings(corpus)
    if stored := _matching_in_folder(hint, wanted):
        return _reuse(stored, corpus, bad)
    for place in sorted(cache_folder("indexes").glob(f"{corpus.key}-*")):
        if stored := _matching(place, wanted):
            return _reuse(stored, corpus, bad)
    return index_of(corpus, bad=bad)


def mined_from(corpus: Corpus, folder: PathLike | None, bad: BadRows | None) -> Index | None:
    """The index in `folder`, if it has vectors and was made from this corpus.

    One from another release serves too, since records mined then go with its vectors.
    """
    wanted = _text_settings(corpus)
    del wanted["clonetk"], wanted["format_version"]
    stored = _matching_in_folder(folder, wanted)
    return _reuse(stored, corpus, bad) if stored and stored.is_mined else None


def cached_indexes() -> list[dict[str, Any]]:
    """The folder, size, first source and settings of each index in the cache."""
    found = []
    for place in sorted(filter(_is_cached, cache_folder("indexes").glob("*"))):
        manifest = _manifest(place)
        sources = manifest.get("sources", [])
        about = {"index": str(place), "bytes": _bytes(place), "source": next(iter(sources), None)}
        found.append(about | {"files": len(sources)} | (manifest.get("settings") or {}))
    return found


def clear_cache() -> None:
    """Delete every index in the cache. Those kept elsewhere with `index=` stay."""
    folder = cache_folder("indexes")
    before = _bytes(folder)
    for place in list(filter(_is_cached, folder.glob("*"))):
        with (
            write_lock(folder / place.name.strip(".").partition(".")[0]),
            suppress(FileNotFoundError),
        ):
            shutil.rmtree(place)
    log.info("Deleted %.1f MB of indexes from %s", (before - _bytes(folder)) / 1e6, folder)


def _is_cached(place: Path) -> bool:
    """Whether it is in the cache and is named like an index, finished or not."""
    named = re.fullmatch(r"\.?[0-9a-f]{16}-[0-9a-f]{8}(\..+)?", place.name)
    return bool(named) and place.parent == cache_folder("indexes") and place.is_dir()


def _bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _manifest(place: Path) -> dict[str, Any]:
    """The manifest of the index at `place`, or nothing if there is no sound one."""
    try:
        return checked_manifest(place)
    except DataError:
        return {}


def _matching(place: Path, wanted: Mapping[str, Any], is_quiet: bool = False) -> Index | None:
    """The index at `place`, if its manifest has the wanted values and it is not damaged."""
    if not wanted.items() <= _manifest(place).items():
        return None
    try:
        index = Index(place)
    except DataError as error:
        if not is_quiet:
            log.warning("%s is not used: %s.", place, error.cause)
        return None
    # A writer may have replaced it since its manifest was read.
    return index if wanted.items() <= index.manifest.items() else None


def _matching_in_folder(folder: PathLike | None, wanted: Mapping[str, Any]) -> Index | None:
    """The wanted index, if it is in `folder`. With `lines` left at "auto", any splitting does."""
    needed = {name: value for name, value in wanted.items() if (name, value) != ("lines", "auto")}
    return _matching(Path(folder), needed) if folder else None


def _text_settings(corpus: Corpus) -> dict[str, Any]:
    """What decides an index's text: the files, and how they are read."""
    return {
        "format_version": INDEX.version,
        "clonetk": VERSION,
        "corpus": corpus.key,
        "lines": corpus.options.lines,
        "options": corpus.options.in_manifest(),
    }


def _reuse(index: Index, corpus: Corpus, bad: BadRows | None, verb: str = "Using") -> Index:
    log.info("%s the index in %s", verb, index.folder)
    index.manifest["sources"] = corpus.names
    _report_skipped(index, corpus, bad)
    return _report_language(index)


def _report_skipped(index: Index, corpus: Corpus, bad: BadRows | None) -> None:
    """If bad rows were left out of the index, read the corpus again to refuse or count them."""
    if index.manifest["skipped"]:
        read_through(corpus.documents(bad))


def _report_language(index: Index) -> Index:
    """Say which language was detected, unless the user gave one."""
    if not index.language:
        log.info("The corpus's language could not be told; --language names it.")
    elif "language" not in index.options:
        log.info(
            "The corpus's language is taken to be %s; --language names another.", index.language
        )
    return index


def _refuse_if_not_ours(place: Path) -> None:
    """An index is replaced whole, so the folder must hold nothing else."""
    if not place.exists():
        return
    if not place.is_dir():
        raise UsageError("this is a file", "Give --index a new or empty folder.", str(place))
    if _is_cached(place):
        return
    manifest, others = None, sorted(set(os.listdir(place)) - {".DS_Store"})
    if MANIFEST in others:
        try:
            manifest = checked_manifest(place)
            others = foreign_files(place, manifest)
        except DataError as error:
            fix = "Delete the folder, or give --index another."
            raise DataError(error.cause, fix, str(place)) from None
    if others:
        cause = f"the folder holds files that are no part of an index, such as {others[0]}"
        raise UsageError(cause, "Give --index a new or empty folder.", str(place))
    if manifest:
        log.info(
            "The index in %s is for another corpus, settings or release, and is made again.", place
        )


def _build(
    corpus: Corpus,
    place: Path,
    wanted: Mapping[str, Any],
    mine: Mine | None,
    workers: Workers,
    bad: BadRows | None,
) -> None:
    """Build beside `place` and move in at the end, so that no one opens half an index.

    A build that is refused for its input or flags leaves nothing of its own. The caller holds the
    index's lock.
    """
    with _unfinished(place, workers) as folder:
        earlier = _resumed_plan(folder, corpus)
        plan = earlier or _new_plan(folder, corpus, workers.slots)
        stage = _stage(folder, corpus, plan)
        try:
            index = _unmined(corpus, plan, stage, workers, bad)
            if mine:
                mined = save_arrays(index.folder, mine(index, workers))
                index.manifest["layers"]["mining"] = mined
                INDEX.write(index.folder, {**index.manifest, **wanted})
            del index
        except (DataError, UsageError):
            if not earlier:
                (folder / _PLAN).unlink()
            raise
        (folder / _PLAN).unlink()
        for leftover in (stage / _INDEX).glob(".*"):
            leftover.unlink()
        if place.exists():
            place.rename(folder / "old")
        (stage / _INDEX).rename(place)


def _unmined(
    corpus: Corpus, plan: Plan, stage: Path, workers: Workers, bad: BadRows | None
) -> Index:
    """The corpus's text as an index in the stage, where an interrupted run may have left it."""
    wanted = {**_text_settings(corpus), "settings": None}
    folder, drafts = stage / _INDEX, stage / "drafts"
    for part in (folder, drafts):
        part.mkdir(parents=True, exist_ok=True)
    if index := _matching(folder, wanted):
        _report_skipped(index, corpus, bad)
    else:
        INDEX.write(folder, wanted | write_text(corpus, plan, folder, drafts, workers, bad))
        index = Index(folder, is_new=True)
    workers.discard(drafts.iterdir())
    return index


def _stage(folder: Path, corpus: Corpus, plan: Plan) -> Path:
    """The folder of one build, named by all that decides its shards.

    A cluster cannot stop the running tasks of an interrupted build. Those of another text or plan
    must find their folder gone, or their files would pass for this build's.
    """
    return folder / f"stage-{digest([_text_settings(corpus), corpus.names, list(plan)])}"


def _resumed_plan(folder: Path, corpus: Corpus) -> Plan | None:
    """The plan of an unfinished build of this text. A damaged plan names no stage."""
    with suppress(OSError, ValueError, TypeError):
        plan = Plan(*json.loads((folder / _PLAN).read_bytes()))
        if _stage(folder, corpus, plan).is_dir():
            log.info("Going on from the unfinished index in %s", folder)
            return plan
    return None


def _new_plan(folder: Path, corpus: Corpus, slots: int) -> Plan:
    """Start afresh."""
    for part in folder.iterdir():
        if part.is_dir() and part.name != _SCRATCH:
            shutil.rmtree(part)
    plan = Plan.of(corpus, slots)
    with atomic_write(folder / _PLAN) as file:
        file.write(json.dumps(plan).encode())
    return plan


@contextmanager
def scratch_beside(place: Path | None, workers: Workers) -> Iterator[None]:
    """Give workers a folder for passes over a finished index: beside it, if that may be written."""
    if place and os.access(place.parent, os.W_OK):
        with _unfinished(place, workers):
            yield
    else:
        with tempfile.TemporaryDirectory() as scratch, workers.working_in(Path(scratch)):
            yield


@contextmanager
def _unfinished(place: Path, workers: Workers) -> Iterator[Path]:
    """The folder in which to work, which stays if it has a plan. The workers get one inside it.

    The caller holds the lock of `place`, so it can delete what a killed run left there.
    """
    folder = place.with_name(f".{place.name}.unfinished")
    scratch = folder / _SCRATCH
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        with workers.working_in(scratch):
            yield folder
    finally:
        shutil.rmtree(scratch if (folder / _PLAN).exists() else folder, ignore_errors=True)
