import io
import os
import sys
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from clonetk import DataError
from clonetk.core.files import Input, open_input

TEXT = "Café – it’s “fine”\n" * 50


def text_of(path):
    with open_input(path) as source:
        return "".join(source.chunks())


@pytest.fixture(params=["gz", "bz2", "xz", "zst"])
def packed(request, tmp_path):
    path = tmp_path / f"packed.{request.param}"
    with xopen(path, "wb", threads=0) as file:
        file.write(TEXT.encode())
    return path.read_bytes()


class SlowPipe(io.RawIOBase):
    """Gives one byte at a time, and cannot seek."""

    def __init__(self, data):
        self.data = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.data.readinto(memoryview(buffer)[:1])


def test_compression_is_known_by_content_and_not_by_name(tmp_path, packed):
    path = tmp_path / "misnamed.gz"
    for content in (packed, TEXT.encode()):
        path.write_bytes(content)
        assert text_of(path) == TEXT


def test_compressed_stdin_may_come_a_byte_at_a_time(monkeypatch, packed):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(SlowPipe(packed))))
    assert text_of("-") == TEXT


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_process_substitution_may_be_compressed(packed):
    reader, writer = os.pipe()
    with open(writer, "wb") as pipe:
        pipe.write(packed)
    with open(reader, "rb"):
        assert text_of(f"/dev/fd/{reader}") == TEXT


def test_compressed_files_may_be_joined(saved, packed):
    assert text_of(saved(packed + packed)) == TEXT + TEXT


def test_a_damaged_file_is_refused(saved, packed):
    for damaged in (packed[:-9], packed[:12] + b"\xff" * 60):
        with pytest.raises(DataError, match="damaged or cut short"):
            text_of(saved(damaged))


@pytest.mark.parametrize("content", [bytes(range(256)), b"one\0two and three and four\n"])
def test_a_binary_file_is_refused(saved, content):
    with pytest.raises(DataError, match="a binary file, not text"):
        text_of(saved(content))


@given(st.text("aé€\r\n"), st.integers(2, 5), st.sampled_from(["utf-8", "utf-16"]))
def test_decoding_does_not_depend_on_where_blocks_end(text, size, encoding):
    with patch("clonetk.core.files.BLOCK_SIZE", size):
        source = Input("x", io.BytesIO(text.encode(encoding)), encoding)
        assert "".join(source.chunks()) == io.StringIO(text, newline=None).read()
