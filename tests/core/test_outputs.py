"""The one rule for outputs, through each command that names one."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import matplotlib.image
import pytest
from matplotlib.figure import Figure

import clonetk

FIGURES = Path(__file__).parents[1] / "fixtures" / "figures-0.4.0"
ROWS = "idiom,sentence\ngo,We go.\ngo,No.\n"
USE = {"expression": "let go", "sentence": "They let go of it.", "span": [5, 11]}
OTHER_USE = USE | {"sentence": "Then let go again."}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    Path("rows.csv").write_text(ROWS)


def stream(*tasks):
    return [
        {"id": str(n), "task": task, "split": "train", "span": [0, 1], "stream": "boundary"}
        for n, task in enumerate(tasks)
    ]


def rejected(path="bad"):
    return [json.loads(line)["row"] for line in Path(path).read_text().splitlines()]


def shell(command):
    command = command.replace("clonetk", f"'{sys.executable}' -m clonetk")
    return subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True)


def test_a_command_replaces_its_own_rejects_and_keeps_those_of_others(cli):
    Path("more.csv").write_text(ROWS.replace("No.", "Never."))
    for name in ("rows.csv", "more.csv", "rows.csv"):
        assert cli("mask", name, "--rejects", "bad").code == 0
    assert [row["sentence"] for row in rejected()] == ["Never.", "No."]
    Path("rows.csv").write_text(ROWS.replace("No.", "Now go."))
    assert cli("mask", "rows.csv", "--rejects", "bad").code == 0
    assert [row["sentence"] for row in rejected()] == ["Never."]
    assert sorted(os.listdir()) == ["bad", "more.csv", "rows.csv"]


def test_rejects_without_a_checksum_are_kept_but_not_doubled(cli):
    cli("mask", "rows.csv", "--rejects", "bad")
    same = Path("bad").read_text().partition(',"command"')[0] + "}\n"
    Path("bad").write_text(same + same.replace("No.", "Mended, go."))
    assert cli("mask", "rows.csv", "--rejects", "bad").code == 0
    assert [row["sentence"] for row in rejected()] == ["Mended, go.", "No."]


def test_mended_rejects_are_not_replaced(cli):
    cli("mask", "rows.csv", "--rejects", "bad")
    Path("bad").write_text(mended := Path("bad").read_text().replace("No.", "Now go."))
    result = cli("mask", "rows.csv", "--rejects", "bad")
    assert (result.code, result.stdout, Path("bad").read_text()) == (2, b"", mended)


def test_a_failed_command_leaves_the_earlier_rejects(cli):
    cli("mask", "--rejects", "bad", stdin=ROWS)
    assert cli("mask", "--rejects", "bad", stdin="").code == 1
    assert len(rejected()) == 1


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_an_input_is_never_replaced(cli, link):
    cli("mask", "rows.csv", "--rejects", "bad")
    Path("uses.svg").write_text(json.dumps(USE))
    commands = {
        "bad": ["mask", "rows.csv", "bad", "--rejects"],
        "uses.svg": ["export", "uses.svg", "--to", "bio", "--force", "--out"],
    }
    for name, command in commands.items():
        before, out = Path(name).read_bytes(), f"link-{name}" if link else name
        if link:
            link(name, out)
        result = cli(*command, out)
        assert result.code == 2 and "names one of the inputs" in result.stderr
        assert Path(name).read_bytes() == before
    with pytest.raises(clonetk.UsageError, match="one of the inputs"):
        clonetk.plot(clonetk.read_records("uses.svg"), out, force=True)


def test_redirected_streams_count_as_files():
    result = shell(
        "clonetk mask rows.csv --rejects bad; clonetk mask --rejects bad < bad; "
        "clonetk mask rows.csv --rejects out > out; clonetk mask rows.csv --rejects >(cat > piped)"
    )
    assert "names one of the inputs" in result.stderr and "that stdout goes to" in result.stderr
    assert len(rejected()) == 1 and rejected("piped") == rejected()


def test_two_commands_of_a_pipe_share_a_file_of_rejects():
    pipe = "(clonetk mask rows.csv --rejects bad; echo second) | clonetk mask --rejects bad"
    assert shell(pipe).returncode == 0
    assert sorted(map(str, rejected())) == ["second", "{'idiom': 'go', 'sentence': 'No.'}"]


def test_commands_that_could_not_tell_their_rejects_apart_are_refused():
    with clonetk.BadRows(rejects="bad"), pytest.raises(clonetk.DataError, match="another job"):
        clonetk.BadRows(rejects="bad").__enter__()


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_a_figure_replaces_only_an_unedited_figure(cli, kind):
    def draw(*flags, tasks="ab"):
        return cli("plot", "--out", out, *flags, stdin=stream(*tasks)).code

    out = Path(f"stream.{kind}")
    leftover = Path(f".{out.name}.77.partial")
    leftover.write_text("of a kill")
    assert draw(tasks="abc") == 0 and not leftover.exists()
    first = out.read_bytes()
    assert draw() == 0 and out.read_bytes() != first
    own = io.BytesIO()
    # As alike as a user's own can be: our width, resolution and colour, and no date.
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    Figure((7.5, 2), facecolor="#0072b2").savefig(own, format=kind, dpi=150, metadata=undated)
    edited = [first + b"\n", first.replace(b"0", b"1", 1)]
    for content in (b"mine\n", own.getvalue(), (FIGURES / out).read_bytes(), *edited):
        out.write_bytes(content)
        assert draw() == 2 and out.read_bytes() == content
    assert draw("--force", tasks="abc") == 0 and out.read_bytes() == first
    if kind == "png":
        assert matplotlib.image.imread(out).shape[1] == 7.5 * 150


def test_an_export_replaces_only_an_unedited_export(cli, monkeypatch, tmp_path):
    def export(use, *flags):
        return cli("export", "--to", "bio", "--out", "link", *flags, stdin=[use]).code

    os.symlink("uses.bio", "link")
    assert export(USE) == export(OTHER_USE) == 0
    assert Path("link").is_symlink() and Path("uses.bio").read_text().startswith("Then\tO")
    monkeypatch.setenv("CLONETK_CACHE", str(tmp_path / "another machine's"))
    assert export(OTHER_USE) == 0
    Path("uses.bio").write_text("Then\tB-IDIOM\n")
    assert export(USE) == 2 and Path("uses.bio").read_text() == "Then\tB-IDIOM\n"
    assert export(USE, "--force") == 0 and Path("uses.bio").read_text().startswith("They\tO")


def test_a_data_set_is_exported_again_and_its_edited_card_survives(cli):
    def export(splits, *flags):
        rows = [{"idiom": "go", "sentence": f"We go to {s}.", "split": s} for s in splits]
        examples = list(clonetk.mask(rows))
        return cli("export", "--to", "dataset", "--out", "set", *flags, stdin=examples).code

    assert export(["train", "dev"]) == export(["train", "test"]) == 0
    assert sorted(os.listdir("set/data")) == ["test.parquet", "train.parquet"]
    Path("set/README.md").write_text("Licence: mine")
    assert export(["train"]) == 2 and len(os.listdir("set/data")) == 2
    assert export(["train"], "--force") == 0 and os.listdir("set/data") == ["train.parquet"]
    assert Path("set/README.md").read_text() == "Licence: mine"
    assert "| train | 1 |" in Path("set/clonetk-README.md").read_text()


def test_a_file_that_is_named_twice_is_read_once(cli):
    os.symlink("rows.csv", "link.csv")
    once = cli("mask", "rows.csv", "--skip-bad").records
    assert cli("mask", "rows.csv", "./rows.csv", "link.csv", "--skip-bad").records == once


class Slow(io.RawIOBase):
    """Takes five bytes at a time, and none once it is full."""

    def __init__(self, room):
        self.taken, self.room = b"", room

    def write(self, data):
        part = data[: min(5, self.room - len(self.taken))]
        self.taken += part
        return len(part)


def test_a_raw_file_gets_every_byte_or_raises():
    clonetk.write_records([{"text": "café au lait"}], file := Slow(100))
    assert file.taken.decode() == '{"text":"café au lait"}\n'
    with pytest.raises(OSError, match="incomplete"):
        clonetk.write_records([{"text": "café au lait"}], Slow(12))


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
