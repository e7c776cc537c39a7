"""What is mined, and what other commands read from it, never depends on the shards."""

import json
import random
import shutil

import pytest

from clonetk.corpus.index import Index
from clonetk.nice.mining.repeats import repeated_spans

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
    assert len(Index(folder).shards) == 9


@pytest.mark.parametrize("seed", range(6))
def test_repeated_passages_equal_a_plain_search(indexed, shard_bytes, workers, seed):
    rng = random.Random(seed)
    stock = [["w", *rng.choices("abc", k=size)] for size in (0, 2, 4, 5, 12)]
    documents = [rng.choices(stock, k=rng.randrange(1, 15)) for _ in range(8)]
    expected, earlier, position = set(), set(), 0
    for document in documents:
        own = set()
        for at in range(len(document)):
            onwards = [(at, end) for end in range(at + 1, len(document) + 1)]
            for spans in (onwards, [(start, at + 1) for start in range(at, -1, -1)]):
                long = [(a, b) for a, b in spans if sum(map(len, document[a:b])) >= 12]
                for low, high in long[:1]:
                    own.add(passage := (spans is onwards, repr(document[low:high])))
                    if passage in earlier:
                        edges = (sum(len(s) + 1 for s in document[:end]) for end in (low, high))
                        expected.update(range(*(position + edge for edge in edges)))
        earlier |= own
        position += sum(len(sentence) + 1 for sentence in document)
    shard_bytes(rng.randrange(10, 100))
    texts = ["".join(" ".join(words) + ".\n\n" for words in document) for document in documents]
    index = indexed("".join(json.dumps({"text": text}) + "\n" for text in texts))
    found = [at for span in repeated_spans(index, workers).tolist() for at in range(*span)]
    assert found == sorted(expected) != []
