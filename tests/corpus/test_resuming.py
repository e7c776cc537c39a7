"""An interrupted run keeps its finished shards."""

from contextlib import suppress

import pytest

from clonetk.core import DataError
from clonetk.corpus.building import pieces, writing
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.store import index_of
from clonetk.corpus.workers import Workers


@pytest.fixture
def build(tmp_path, shard_bytes):
    shard_bytes(300)
    (tmp_path / "texts").mkdir()
    for number in range(5):
        (tmp_path / "texts" / f"{number}.txt").write_text(f"At last {number} came home. " * 12)

    def run(name="index", threads=1, **flags):
        with open_corpus(tmp_path / "texts") as corpus:
            return index_of(corpus, folder=tmp_path / name, workers=Workers(threads), **flags)

    return run


@pytest.fixture
def watch(monkeypatch):
    """Count a function's calls, and press Ctrl-C at one of them."""

    def patch(module, name, interrupted=None):
        calls, function = [], getattr(module, name)

        def counted(*arguments):
            calls.append(arguments)
            if len(calls) == interrupted:
                raise KeyboardInterrupt
            return function(*arguments)

        monkeypatch.setattr(module, name, counted)
        return calls

    return patch


def test_only_unfinished_and_damaged_shards_are_made_again(build, watch, tmp_path):
    expected = build("whole").manifest
    finished, read = watch(writing, "_finished", 4), watch(pieces, "pieces_of")
    with pytest.raises(KeyboardInterrupt):
        build()
    assert not (tmp_path / "index").exists()
    kept = sorted(tmp_path.glob(".index.unfinished/*/index/shard-*"))
    assert (len(kept), len(read)) == (3, 5)
    kept[1].write_bytes(kept[1].read_bytes()[:-8])
    assert build(threads=3).manifest == expected
    assert (len(finished), len(read)) == (4 + 3, 5)
    assert not (tmp_path / ".index.unfinished").exists()


def test_mining_that_is_interrupted_keeps_all_shards(build, watch):
    def interrupted(index, workers):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build(settings={"a": 1}, mine=interrupted)
    read = watch(pieces, "pieces_of")
    index = build(settings={"a": 2}, mine=lambda index, workers: {"own": index.word_counts})
    assert (read, index.manifest["settings"], index["own"].sum()) == ([], {"a": 2}, 300)


def test_the_shards_of_another_corpus_are_not_taken_over(build, watch, tmp_path):
    watch(writing, "_finished", 4)
    with pytest.raises(KeyboardInterrupt):
        build()
    (tmp_path / "texts" / "0.txt").write_text("In vain.")
    assert build().sentence(0) == "In vain."


def test_a_task_that_outlives_its_run_gives_the_next_run_nothing(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"old": "In vain.", "new": "At last."}\n')
    running = []

    class Uncancellable(Workers):
        """As on a cluster, a task goes on after Ctrl-C, and ends during the next run."""

        def map(self, task, items, description, total=None):
            if not running:
                running.append((task, items[0]))
                raise KeyboardInterrupt
            if description == "reading":
                old_task, files = running[0]
                with suppress(FileNotFoundError):
                    old_task(files)
            return super().map(task, items, description, total)

    def run(column):
        with open_corpus(tmp_path / "rows.jsonl", CorpusOptions(text_column=column)) as corpus:
            return index_of(corpus, folder=tmp_path / "index", workers=Uncancellable(1))

    with pytest.raises(KeyboardInterrupt):
        run("old")
    assert run("new").sentence(0) == "At last."


def test_a_damaged_plan_is_not_followed(build, watch, tmp_path):
    watch(writing, "_finished", 2)
    with pytest.raises(KeyboardInterrupt):
        build()
    plan = tmp_path / ".index.unfinished" / "plan.json"
    plan.write_text(plan.read_text().replace("4, 5]", "4, 4]"))
    assert build().word_counts.sum() == 300


def test_a_refusal_leaves_nothing(build, tmp_path):
    (tmp_path / "texts" / "9.txt").write_bytes(b"%PDF-1.4")
    with pytest.raises(DataError, match=r"9\.txt: this is a PDF"):
        build()
    assert {path.name for path in tmp_path.iterdir()} <= {".index.lock", "texts"}
