import json
import random

import pytest

from clonetk import find
from clonetk.nice.mining.text import repeated_spans

NOTICE = (
    "Notice. This text may be copied free of charge by anyone who keeps this notice with it. "
    "Ask us first. Thank you."
)


@pytest.fixture
def corpus(story, tmp_path):
    """Six parts of a story, each with the same notice and the same short sentence."""
    lines = story.read_text().split(". ")
    (tmp_path / "parts").mkdir()
    for part in range(6):
        text = ". ".join(lines[part::6])
        own = f"Part {part} is free of charge. He said nothing. Part {part} ends."
        (tmp_path / "parts" / f"{part}.txt").write_text(f"{NOTICE}\n\n{own}\n\n{text}")
    return tmp_path / "parts"


def test_a_repeated_passage_counts_once_in_mining_and_is_still_found(cli, corpus):
    result = cli("mine-nice", corpus, "--epochs", 1, "--top", 0, "--keep-all")
    assert "Set aside 110 words" in result.stderr
    assert "in 5 passages" in result.stderr
    mined = {record["expression"]: record for record in result.records}
    assert not [expression for expression in mined if "anyone" in expression]
    (charge,) = (record for text, record in mined.items() if text.endswith("free of charge"))
    assert (charge["expression"], charge["count"]) == ("is free of charge", 6)
    assert all(text in record["example"].lower() for text, record in mined.items())
    assert next(r["count"] for text, r in mined.items() if text.endswith("said nothing")) == 6
    assert len(list(find(result.records, min_words=0))) >= sum(r["count"] for r in result.records)
    assert len(list(find(["free of charge"], index=charge["index"]))) == 12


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
