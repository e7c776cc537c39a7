import os
import stat

import pytest

from clonetk.learning.saved.run_folder import RunFolder

IDENTITY = {"settings": {}, "options": {}, "stream": "s"}


def export_with_adapter(folder):
    (folder / "adapter").mkdir()
    for name in ("model.safetensors", "adapter/adapter_model.safetensors"):
        (folder / name).touch(mode=0o600)


def save_run(path, export):
    folder = RunFolder(path)
    folder.claim(IDENTITY, resume=False, force=True)
    folder.begin()
    folder.stage()
    folder.finish(export, {"total_steps": 1})
    folder.close()


@pytest.mark.parametrize("notes", [False, True])
def test_a_sub_folder_is_saved_and_replaced_with_its_run(tmp_path, notes):
    save_run(tmp_path, export_with_adapter)
    assert (tmp_path / "adapter" / "adapter_model.safetensors").is_file()
    if notes:
        (tmp_path / "adapter" / "notes.txt").write_text("mine")
    save_run(tmp_path, lambda folder: (folder / "model.safetensors").touch())
    assert (tmp_path / "adapter").exists() == notes
    assert [path.name for path in tmp_path.glob("adapter/*")] == (["notes.txt"] if notes else [])


@pytest.mark.parametrize(("umask", "mode"), [(0o002, 0o664), (0o027, 0o640)])
def test_every_file_follows_the_umask(tmp_path, umask, mode):
    before = os.umask(umask)
    try:
        save_run(tmp_path, export_with_adapter)
    finally:
        os.umask(before)
    files = [path for path in tmp_path.rglob("[!.]*") if path.is_file()]
    assert len(files) == 5
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {mode}
