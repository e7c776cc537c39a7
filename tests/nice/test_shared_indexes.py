"""An index that commands share, replace, damage, or leave when they are killed."""

import json
import os
import random
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from clonetk import find, mine_nice
from clonetk.core import ClonetkError, DataError
from clonetk.corpus import layout
from clonetk.corpus.index import Index

CLONETK = [sys.executable, "-m", "clonetk"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def corpora(story, tmp_path, monkeypatch):
    """`a.txt` and `b.txt` in the working folder, which hold the same sentences in two orders."""
    monkeypatch.chdir(tmp_path)
    lines = story.read_text().splitlines(keepends=True)[:300]
    Path("a.txt").write_text("".join(lines))
    Path("b.txt").write_text("".join(reversed(lines)))


def test_writers_wait_their_turn_and_each_gives_what_it_gives_alone(cli, corpora, tmp_path):
    alone = [cli("mine-nice", name, "--index", "i").stdout for name in ("a.txt", "b.txt")]
    shutil.rmtree("i")
    with layout.write_lock(tmp_path / "i"):
        jobs = [
            subprocess.Popen([*CLONETK, "mine-nice", name, "--index", "i"], **PIPES)
            for name in ("a.txt", "b.txt")
        ]
        assert all(b"Waiting for another job" in job.stderr.readline() for job in jobs)
    assert [job.communicate()[0] for job in jobs] == alone


def test_a_pipe_may_name_one_index_throughout(corpora):
    pipe = "{0} mine-nice a.txt --index i | {0} find a.txt --index i | {0} sheet"
    command = ["bash", "-o", "pipefail", "-c", pipe.format(shlex.join(CLONETK))]
    assert b"[[by and large]]" in subprocess.run(command, check=True, timeout=300, **PIPES).stdout


@pytest.mark.parametrize("fixture", ["index-1", "index-2", "index-3"])
def test_a_reader_keeps_the_index_that_it_opened(corpora, fixture):
    expected = Index(FIXTURES / fixture)
    opened = Index(shutil.copytree(FIXTURES / fixture, "i"))
    mine_nice("a.txt", index="i")
    opened.shards.release()
    numbers = range(expected.sentence_count)
    assert list(map(opened.sentence, numbers)) == list(map(expected.sentence, numbers))


def test_a_shard_that_could_not_be_held_is_refused_once_replaced(corpora, monkeypatch):
    monkeypatch.setattr(layout, "open_shard_limit", lambda: 0)
    opened = Index(shutil.copytree(FIXTURES / "index-3", "i"))
    mine_nice("a.txt", index="i")
    with pytest.raises(DataError, match="replaced or deleted while it was being read"):
        opened.sentence(0)


def test_an_index_that_is_replaced_while_it_opens_is_opened_again(corpora, monkeypatch):
    shutil.copytree(FIXTURES / "index-2", "i")
    load = layout.load

    def replaced_first(*arguments):
        monkeypatch.setattr(layout, "load", load)
        shutil.rmtree("i")
        shutil.copytree(FIXTURES / "index-3", "i")
        return load(*arguments)

    monkeypatch.setattr(layout, "load", replaced_first)
    assert Index("i").sentence(0) == "By and by the rain stopped."


def test_a_layer_is_not_added_to_another_corpus_index(corpora):
    mine_nice("a.txt", index="i")
    opened = Index("i")
    mine_nice("b.txt", index="i")
    assert opened.layer("own", lambda folder: {"counts": opened.word_counts})["counts"].any()
    assert "own" not in Index("i").manifest["layers"]


def test_a_read_only_index_is_used(corpora, tmp_path, monkeypatch):
    pooled = mine_nice("a.txt", index="elsewhere", lemmas=True)
    mine_nice("a.txt", index="i")
    before = {path: path.read_bytes() for path in Path("i").iterdir()}

    def read_only(folder, lock):  # Permissions would not hold back root.
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr(layout, "locked", read_only)
    records = mine_nice(Path("a.txt").rename("c.txt"), index="i", lemmas=True)
    assert records == [record | {"index": str(tmp_path / "i")} for record in pooled]
    assert next(find(records))["source"] == "a.txt"
    assert {path: path.read_bytes() for path in Path("i").iterdir()} == before


def test_records_refuse_an_index_that_holds_another_corpus(cli, corpora):
    mined = cli("mine-nice", "a.txt", "--index", "i", "--top", 3).records
    measured = cli("measure", "--where", "file=a.txt", stdin=mined).records
    substituted = cli("substitute", "--no-semantic", stdin=mined).records
    readers = [["sheet"], ["find"], ["measure"], ["substitute", "--no-semantic"]]
    readers += [["sheet", "--index", "i"], ["find", "--index", "i"]]
    steps = [(reader, given) for reader in readers for given in (mined, measured, substituted)]
    cli("mine-nice", "a.txt", "--index", "i", "--theta", 5)
    assert {cli(*reader, stdin=given).code for reader, given in steps} == {0}
    cli("mine-nice", "b.txt", "--index", "i")
    for reader, given in steps:
        assert "of another corpus" in " ".join(cli(*reader, stdin=given).stderr.split())
    assert cli("find", "a.txt", stdin=mined).records[0]["source"] == "a.txt"
    shutil.copytree("i", "other")
    assert cli("find", "--index", "other", stdin=mined).records[0]["source"] == "b.txt"


def test_records_refuse_an_index_of_another_part_of_their_corpus(cli, corpora):
    flags = ("a.txt", "b.txt", "--index", "i", "--top", 3, "--where")
    mined = cli("mine-nice", *flags, "file=a.txt").records
    measured = cli("measure", stdin=mined).records
    assert cli("sheet", stdin=mined).code == cli("sheet", stdin=measured).code == 0
    cli("mine-nice", *flags, "file=b.txt")
    assert cli("sheet", stdin=mined).code == cli("sheet", stdin=measured).code == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux opens a file that has no name")
def test_a_kill_leaves_no_text_behind_and_does_not_block_the_next_run(cli, corpora, tmp_path):
    program = """if True:
        import os, signal, clonetk
        from clonetk.nice.mining import vectors
        write = vectors.write_segmented
        vectors.write_segmented = lambda *given: (write(*given), os.kill(os.getpid(), 9))
        clonetk.mine_nice(index="i", epochs=1)
    """
    (tmp_path / "tmp").mkdir()
    env, text = os.environ | {"TMPDIR": str(tmp_path / "tmp")}, Path("a.txt").read_bytes()
    killed = subprocess.run([sys.executable, "-c", program], input=text, env=env, check=False)
    assert (killed.returncode, os.listdir("tmp")) == (-9, [])
    assert "Going on from" in cli("mine-nice", "--index", "i", stdin=text).stderr
    # As a kill while a layer is added leaves it.
    for name in (".pooled_en_count.npy.77.partial", "pooled_en_words.npy"):
        Path("i", name).write_bytes(b"half")
    assert cli("mine-nice", "b.txt", "--index", "i").code == 0
    assert not [*Path().glob(".*.unfinished"), *Path("i").glob(".*"), *Path("i").glob("pooled*")]


def damaged(data, rng):
    """A file cut, removed, and with a bit flipped near its start and anywhere."""
    yield from (data[: rng.randrange(len(data) - 1)], b"", None)
    for place in (rng.randrange(min(len(data), 128)), rng.randrange(len(data))):
        yield data[:place] + bytes([data[place] ^ 1 << rng.randrange(8)]) + data[place + 1 :]


def contents(folder):
    """All that a command can read from an index."""
    index = Index(folder)
    layers = [name for layer in index.manifest["layers"].values() for name in layer]
    arrays = [*map(index.__getitem__, layers)]
    arrays += [values for shard in index.shards for values in shard.arrays.values()]
    return index.manifest, index.vocabulary, [(a.dtype, a.shape, a.tobytes()) for a in arrays]


@pytest.mark.parametrize("fixture", [None, "index-2", "index-3"])
def test_damage_to_any_file_is_refused_or_harmless(corpora, shard_bytes, fixture):
    shard_bytes(8000)
    shutil.copytree(FIXTURES / fixture, "i") if fixture else mine_nice("a.txt", index="i")
    expected, rng, refusals, trials = contents("i"), random.Random(0), 0, 0
    for path in sorted(Path("i").iterdir()):
        whole = path.read_bytes()
        is_manifest = path.suffix == ".json"
        if is_manifest and fixture:
            continue  # Those have no checksum of their own.
        for data in (d for _ in range(40 if is_manifest else 1) for d in damaged(whole, rng)):
            path.unlink(missing_ok=True)
            if data is not None:
                path.write_bytes(data)
            trials += 1
            try:
                manifest, *rest = contents("i")
            except DataError:
                refusals += 1
            else:
                assert expected[0].items() <= manifest.items() and rest == list(expected[1:])
        path.write_bytes(whole)
    assert refusals > 0.9 * trials > 100


def test_a_damaged_index_is_made_again_from_its_corpus_or_refused(corpora):
    expected, rng = mine_nice("a.txt", index="i"), random.Random(0)
    for name in ("shard-00000.arrays", "vocabulary.txt", "vectors.npy", "plain_en_count.npy"):
        Path("i", name).write_bytes(next(damaged(Path("i", name).read_bytes(), rng)))
        assert mine_nice("a.txt", index="i") == expected
    manifest = json.loads(Path("i/clonetk.json").read_text())
    Path("i/clonetk.json").write_text(json.dumps(manifest | {"language": "fr"}))
    with pytest.raises(ClonetkError, match=r"damaged.*Delete the folder"):
        mine_nice("a.txt", index="i")
