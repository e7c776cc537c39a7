import json
from dataclasses import replace

import pytest

from clonetk import DataError
from clonetk.core.folders import MANIFEST, FolderFormat, atomic_write, checksums


def upgrade(folder, manifest):
    return manifest | {"a": manifest["old_a"]} if manifest["format_version"] == 1 else manifest


RUN = FolderFormat("run", 2, upgrade, checksummed_from=2, fix="Train again.", fields={"a": int})


def test_a_failed_write_leaves_the_old_file(saved):
    path = saved("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [entry.read_text() for entry in path.parent.iterdir()] == ["old"]


def test_a_folder_of_another_kind_or_a_later_format_is_refused(tmp_path):
    assert RUN.open(tmp_path) is None
    RUN.write(tmp_path, {"a": 1})
    assert RUN.open(tmp_path)["a"] == 1
    with pytest.raises(DataError, match="Upgrade clonetk"):
        replace(RUN, version=1).open(tmp_path)
    with pytest.raises(DataError, match="holds a clonetk run"):
        replace(RUN, kind="index").open(tmp_path)


def test_an_earlier_format_is_upgraded_on_opening_and_stays_as_it_is_on_disk(tmp_path):
    stored = json.dumps({"kind": "run", "format_version": 1, "old_a": 7})
    (tmp_path / MANIFEST).write_text(stored)
    assert RUN.open(tmp_path)["a"] == 7
    assert (tmp_path / MANIFEST).read_text() == stored


@pytest.mark.parametrize(
    "manifest",
    [
        [],
        {"kind": "run"},
        {"kind": "run", "format_version": 0, "a": 1},
        {"kind": "run", "format_version": 1},
        {"kind": "run", "format_version": 1, "old_a": "seven"},
        {"kind": "run", "format_version": 1, "old_a": 7, "checksums": None},
        {"kind": "run", "format_version": 2, "a": 1},
        {"kind": "run", "format_version": 2, "a": 1, "manifest_checksum": "0" * 16},
    ],
)
def test_a_damaged_manifest_is_refused(tmp_path, manifest):
    (tmp_path / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(DataError, match=r"clonetk.json: the file is damaged.*Train again"):
        RUN.open(tmp_path, ["weights"])


def test_only_the_files_that_are_asked_for_are_checked(tmp_path):
    for name in "xyz":
        (tmp_path / name).write_text(name)
    RUN.write(tmp_path, {"a": 1, "checksums": checksums(tmp_path, "xyz")})
    (tmp_path / "y").write_text("edited")
    (tmp_path / "z").unlink()
    assert RUN.open(tmp_path, ["x"])["a"] == 1
    for name, state in (("y", "damaged or edited"), ("z", "missing")):
        with pytest.raises(DataError, match=f"{name}: the file is {state}"):
            RUN.open(tmp_path, [name])
