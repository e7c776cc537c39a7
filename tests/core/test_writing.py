import io
import os
import subprocess
import sys

import pytest

from clonetk import write_records


class Slow(io.RawIOBase):
    """Takes five bytes at a time, and none once it is full."""

    def __init__(self, room):
        self.taken, self.room = b"", room

    def write(self, data):
        part = data[: min(5, self.room - len(self.taken))]
        self.taken += part
        return len(part)


def test_a_raw_file_gets_every_byte_or_raises():
    write_records([{"text": "café au lait"}], file := Slow(100))
    assert file.taken.decode() == '{"text":"café au lait"}\n'
    with pytest.raises(OSError, match="incomplete"):
        write_records([{"text": "café au lait"}], Slow(12))


BAD_ROWS = "".join(f"go,No {n}.\n" for n in range(30))


@pytest.mark.parametrize(
    ("arguments", "text", "named"),
    [
        (["sheet"], "".join(f"phrase number {n}\n" for n in range(100)), ""),
        (["stream"], '{"task": "a", "split": "train", "x": "' + "x" * 3000 + '"}', ""),
        (["mask", "--rejects", "bad"], "idiom,sentence\ngo,We go.\n" + BAD_ROWS, "bad: "),
    ],
    ids=["sheet", "records", "rejects"],
)
def test_a_full_disk_is_an_error(tmp_path, arguments, text, named):
    resource = pytest.importorskip("resource")
    with open(tmp_path / "out", "wb") as out:
        done = subprocess.run(
            [sys.executable, "-B", "-m", "clonetk", *arguments],
            input=text.encode(),
            stdout=out,
            stderr=subprocess.PIPE,
            cwd=tmp_path,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        )
    assert done.returncode == 1 and f"error: {named}File too large" in done.stderr.decode()
