"""Keeping the user's sentences and absolute paths out of what git or the hub takes of a run.

The files that hold sentences are listed in a `.gitignore`. In all others, an absolute path is
"…/NAME". One ignored file holds the full paths, so that the run keeps its name where it was made.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from clonetk.core import digest
from clonetk.core.folders import LOCK, atomic_write, keep_out_of_git

STATE_FOLDER, MEMORY_FILE = "clonetk-state", "clonetk-memory.json"

_PATHS_FILE = f"{STATE_FOLDER}/paths.json"
_IGNORED = (f"{STATE_FOLDER}/", MEMORY_FILE, LOCK, ".*.partial")
_PLUG_IN_STATE = ("clonetk-*.json", "clonetk-*.safetensors")


def write_gitignore(folder: Path, has_plug_in: bool) -> None:
    """Add to the folder's `.gitignore`. A plug-in's state may hold anything, so it stays too."""
    keep_out_of_git(folder, [*_IGNORED, *(_PLUG_IN_STATE if has_plug_in else ())])


def short_names(settings: Mapping[str, Any]) -> dict[str, str]:
    """Each absolute path among the settings, and what stands for it."""
    names: dict[str, str] = {}
    for setting, value in settings.items():
        is_path = setting != "prompt" and isinstance(value, str) and os.path.isabs(value)
        if is_path and PurePath(value).name and value not in names:
            short = f"…/{PurePath(value).name}"
            while short in names.values():
                short = f"…{short}"
            names[value] = short
    return names


def keep_paths(folder: Path, names: Mapping[str, str]) -> dict[str, str]:
    """Store the full paths apart. Gives the manifest's "paths", by which they are known again."""
    (folder / _PATHS_FILE).unlink(missing_ok=True)
    if names:
        with atomic_write(folder / _PATHS_FILE) as file:
            file.write(json.dumps(list(names)).encode())
    return {digest(path, 8): short for path, short in names.items()}


def with_full_paths(folder: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    """The manifest as it was before `replaced`, if the folder still has the full paths."""
    shorts, names = manifest.get("paths", {}), {}
    with suppress(OSError, ValueError, TypeError, KeyError):
        paths = json.loads((folder / _PATHS_FILE).read_bytes())
        names = {shorts[digest(path, 8)]: path for path in paths}
    return replaced(manifest, names)


def replaced(manifest: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """The manifest with `names` replaced wherever its settings are spelled out."""
    return manifest | {
        part: {
            key: replaced_in(value, names) if isinstance(value, str) and key != "prompt" else value
            for key, value in manifest[part].items()
        }
        for part in ("settings", "options", "fields")
        if names and part in manifest
    }


def replaced_in(text: str, names: Mapping[str, str]) -> str:
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(longest_first, lambda found: names[found[0]], text) if names else text


def shorten_configs(paths: Iterable[Path]) -> None:
    """transformers and peft note where a model was loaded from. Leave only the last name."""

    def shortened(values: dict[str, Any]) -> dict[str, Any]:
        for key, value in values.items():
            if key.endswith(("path", "file")) and isinstance(value, str) and os.path.isabs(value):
                values[key] = PurePath(value).name
        return values

    for path in (path for path in paths if path.name.endswith("config.json")):
        text = path.read_bytes()
        if (config := json.loads(text, object_hook=shortened)) != json.loads(text):
            with atomic_write(path) as file:
                file.write(json.dumps(config, indent=2).encode() + b"\n")
