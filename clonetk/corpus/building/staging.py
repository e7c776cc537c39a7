"""The folder beside an index in which it is built, and from which an interrupted run goes on."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clonetk.core import DataError, UsageError, digest, log
from clonetk.core.folders import atomic_write
from clonetk.corpus.building.plan import Plan
from clonetk.corpus.parallel.workers import Workers

_PLAN = "plan.json"


@dataclass(frozen=True)
class Stage:
    index: Path
    """Becomes the index."""
    drafts: Path
    plan: Plan


@contextmanager
def staged(place: Path, text: Mapping[str, Any], plan: Plan, workers: Workers) -> Iterator[Stage]:
    """Build beside `place` and move in at the end, so that no one opens half an index.

    `text` is what decides the shards. If an unfinished build had the same, its files and its plan
    are taken over. A build that is refused for its input or flags leaves nothing of its own.
    The caller holds the index's lock.
    """
    with _unfinished(place) as folder:
        earlier = _resumed_plan(folder, text)
        plan = earlier or _begin(folder, text, plan)
        # A cluster cannot stop the running tasks of an interrupted build. Those of another text or
        # plan must find their folders gone, or their files would pass for this build's.
        own = _name(text, plan)
        stage = Stage(folder / f"new-{own}", folder / f"drafts-{own}", plan)
        scratch = folder / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)
        for part in (stage.index, stage.drafts, scratch):
            part.mkdir(exist_ok=True)
        try:
            with workers.working_in(scratch):
                yield stage
        except (DataError, UsageError):
            if not earlier:
                (folder / _PLAN).unlink()
            raise
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        (folder / _PLAN).unlink()
        for leftover in stage.index.glob(".*"):
            leftover.unlink()
        if place.exists():
            place.rename(folder / "old")
        stage.index.rename(place)


@contextmanager
def scratch_beside(place: Path | None, workers: Workers) -> Iterator[None]:
    """Give workers a folder for passes over a finished index: beside it, if that may be written.

    The caller holds the lock of `place`, so it can delete what a killed run left there.
    """
    with ExitStack() as stack:
        if place and os.access(place.parent, os.W_OK):
            scratch = stack.enter_context(_unfinished(place)) / "scratch"
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        else:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with workers.working_in(scratch):
            yield


@contextmanager
def _unfinished(place: Path) -> Iterator[Path]:
    """The folder in which to work. It stays if it has a plan."""
    folder = place.with_name(f".{place.name}.unfinished")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    finally:
        if not (folder / _PLAN).exists():
            shutil.rmtree(folder, ignore_errors=True)


def _name(text: Mapping[str, Any], plan: Plan) -> str:
    return digest([text, plan._asdict()], 8)


def _resumed_plan(folder: Path, text: Mapping[str, Any]) -> Plan | None:
    try:
        stored = json.loads((folder / _PLAN).read_bytes())
        plan = Plan(**stored["plan"]) if stored["text"] == text else None
    except (OSError, ValueError, LookupError, TypeError):
        return None
    # A plan that is damaged names no folder.
    if not plan or not (folder / f"drafts-{_name(text, plan)}").is_dir():
        return None
    log.info("Going on from the unfinished index in %s", folder)
    return plan


def _begin(folder: Path, text: Mapping[str, Any], plan: Plan) -> Plan:
    for part in filter(Path.is_dir, folder.iterdir()):
        shutil.rmtree(part)
    with atomic_write(folder / _PLAN) as file:
        file.write(json.dumps({"text": text, "plan": plan._asdict()}).encode())
    return plan
