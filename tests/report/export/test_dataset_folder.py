import pyarrow.parquet
import pytest
import yaml

from benchmarks.measure import ROOT
from clonetk import export, mask, read_dataset


@pytest.fixture
def private_cache():
    """These tests export to `tmp_path`, so the cache stays the session's."""


def examples(*changes):
    row = {"idiom": "on ice", "span": [0, 6], "split": "train"}
    return list(mask({**row, "sentence": f"On ice {n}"} | c for n, c in enumerate(changes)))


def tables(folder):
    """Each split's table, found as `datasets` finds it."""
    (config,) = yaml.safe_load((folder / "README.md").read_text().split("---\n")[1])["configs"]
    return {
        f["split"]: pyarrow.parquet.read_table(folder / f["path"]) for f in config["data_files"]
    }


def test_each_split_holds_its_examples_and_mask_reads_them(cli, tmp_path):
    given = cli("mask", ROOT / "samples" / "vnc.csv", "--keep-literal").records
    assert cli("export", "--to", "dataset", "--out", tmp_path, stdin=given).code == 0
    names = {"train": "train", "validation": "dev", "test": "test"}
    assert {names[name]: table.to_pylist() for name, table in tables(tmp_path).items()} == {
        split: [example for example in given if example["split"] == split]
        for split in names.values()
    }
    again = mask(read_dataset(sorted(tmp_path.glob("data/*"))), keep_literal=True)
    assert sorted(again, key=lambda example: int(example["id"])) == given
    assert sorted(path.name for path in tmp_path.iterdir()) == ["README.md", "data"]


def test_all_splits_have_the_same_types(tmp_path):
    first = {"year": 1, "note": {"a": 1}, "big": 2**70}
    export(examples(first, {"split": "test", "year": "n.d.", "n": 2}), to="dataset", out=tmp_path)
    train, test = tables(tmp_path).values()
    assert train.schema == test.schema
    assert [train[field][0].as_py() for field in (*first, "n")] == [
        "1",
        '{"a":1}',
        str(2**70),
        None,
    ]


def test_text_stays_text_in_the_card(tmp_path):
    text = "x\n---\nlicense: mit\r<script>```|\x1b"
    export(examples({"idiom": text, text: 1}), to="dataset", out=tmp_path)
    card = (tmp_path / "README.md").read_text()
    assert "| train | 1 | 0 | 1 |" in card and "\x1b" not in card
    assert [line[:4] for line in card.splitlines() if "license" in line or "<script" in line] == [
        "    ",
        "    ",
    ]


def test_nothing_is_overwritten_or_left_behind(cli, tmp_path, monkeypatch):
    (tmp_path / "README.md").write_text("mine")
    assert cli("export", "--to", "dataset", "--out", tmp_path, stdin=examples({})).code == 2
    assert cli("export", "--to", "dataset", stdin=examples({})).code == 2

    def fill_the_disk(table, file):
        file.write(b"PAR1")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pyarrow.parquet, "write_table", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        export(examples({}), to="dataset", out=tmp_path / "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_occurrences_are_sent_to_mask(cli, tmp_path):
    found = {"expression": "on ice", "sentence": "On ice", "span": [0, 6]}
    result = cli("export", "--to", "dataset", "--out", tmp_path / "d", stdin=[found])
    assert "Put `clonetk mask` before it" in result.stderr
