"""What is mined, and what other commands read from it, never depends on the shards."""

import json
import random
import shutil

import pytest

from clonetk.corpus.index import Index

PASSAGE = "Go on. We took the old cart for granted. Ask us. It went from door to door. So be it. "


@pytest.fixture(scope="module")
def rows(story, tmp_path_factory):
    """A story in documents that have authors, a repeated passage, and frames."""
    lines, rng = story.read_text().splitlines()[:900], random.Random(0)
    for noun in ["box", "door", "cart", "boat"] * 8:
        extra = [f"He took the {noun} for granted.", f"She went from {noun} to {noun}."]
        lines.insert(rng.randrange(len(lines)), " ".join(extra))
    texts = [PASSAGE + " ".join(lines[part::9]) for part in range(9)]
    path = tmp_path_factory.mktemp("rows") / "rows.jsonl"
    documents = [{"text": text, "author": "ab"[n % 2]} for n, text in enumerate(texts)]
    path.write_text("".join(json.dumps(document) + "\n" for document in documents))
    return path


@pytest.mark.parametrize("vectors", [("--vectors", "counts"), ("--epochs", 1, "--workers", 1)])
def test_every_command_gives_the_same(cli, rows, tmp_path, monkeypatch, shard_bytes, vectors):
    folder = tmp_path / "index"

    def outputs():
        mine = ("mine-nice", rows, "--index", folder, "--top", 0, "--keep-all", *vectors)
        results = [cli(*mine), cli(*mine, "--lemmas")]
        assert "Set aside" in results[0].stderr
        pooled = results[1].records
        some = pooled[:15] + [record for record in pooled if "X" in record["expression"]]
        assert len(some) > 15
        if "counts" in vectors:
            results += [
                cli("find", "--loose", "--per-expression", 4, stdin=some),
                cli("measure", "--by", "author", stdin=some),
                cli("substitute", "--no-semantic", "--baselines", 3, "--same-kind", stdin=some),
                cli("sheet", stdin=some),
            ]
        assert [result.code for result in results] == [0] * len(results)
        return [result.stdout for result in results]

    whole = outputs()
    shutil.rmtree(folder)
    shard_bytes(3000)
    monkeypatch.setattr("clonetk.corpus.tallies.MOST_ROWS", 1000)
    monkeypatch.setattr("clonetk.nice.mining.neighbours.MOST_WORDS", 20_000)
    assert outputs() == whole
    assert len(Index(folder).shards) == 18
