import json
import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from clonetk import find, mine_nice, substitute
from clonetk.core.errors import UsageError
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.store import index_of
from clonetk.nice.mining.pipeline import segment
from clonetk.nice.mining.text import ShardedText
from clonetk.nice.settings import MiningSettings

QUICK = ("--epochs", 1, "--workers", 1)
FIXTURE = Path(__file__).parents[2] / "fixtures" / "index-1"


def test_planted_expressions_are_found_with_their_exact_counts(story, mined):
    text = story.read_text().lower()
    found = {record["expression"]: record for record in mined}
    assert {"by and large", "as it were", "in due course"} <= found.keys()
    assert [record["rank"] for record in mined] == list(range(1, len(mined) + 1))
    for expression, record in found.items():
        assert record["count"] == len(re.findall(rf"\b{expression}\b", text))
        assert record["segmented_count"] <= record["count"]
        assert expression in record["example"].lower()
        assert record["pmi"] > math.log2(10 if record["segmented_count"] else 1.5)


def test_an_index_is_reused_only_for_the_same_content_and_settings(cli, story, tmp_path):
    corpus = Path(shutil.copy(story, tmp_path / "my corpus.txt"))
    gold = tmp_path / "gold.txt"
    gold.write_text("as it were\n")
    first = cli("mine-nice", corpus, *QUICK)
    assert "too small" in first.stderr
    assert "idioms were not removed" in first.stderr
    second = cli("mine-nice", corpus, *QUICK, "--rank", "frequency", "--gold", gold)
    assert "Reusing" in second.stderr
    assert "average precision" in second.stderr
    assert "Reusing" in cli("mine-nice", *QUICK, stdin=corpus.read_bytes()).stderr
    assert "Reusing" not in cli("mine-nice", corpus, *QUICK, "--theta", 12).stderr
    corpus.write_text(corpus.read_text().replace("due", "dud"))
    changed = cli("mine-nice", corpus, *QUICK).records
    assert "in dud course" in [record["expression"] for record in changed]
    assert len(cli("mine-nice", "--list-cache").records) == 3
    assert cli("mine-nice", "--clear-cache").code == 0
    assert cli("mine-nice", "--list-cache").records == []
    assert cli("mine-nice", story, *QUICK).records == first.records
    (Path(first.records[0]["index"]) / "shard-00000.arrays").write_bytes(b"")
    assert cli("mine-nice", story, *QUICK).records == first.records


def test_a_named_index_is_remade_when_stale_and_never_replaces_other_files(story, tmp_path):
    folder = tmp_path / "index"
    before = mine_nice(story, index=folder, epochs=1, top=0)
    after = mine_nice(story, index=folder, epochs=1, top=0, max_words=2)
    assert max(r["expression"].count(" ") for r in before) > 1
    assert max(r["expression"].count(" ") for r in after) == 1
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match=r"notes\.txt"):
        mine_nice(story, index=folder, epochs=1)
    assert (folder / "notes.txt").read_text() == "mine"


def test_underscores_are_letters_and_other_languages_turn_the_english_steps_off(cli, story):
    text = re.sub(r"\w+", lambda word: f"{word[0]}é", story.read_text())
    result = cli("mine-nice", *QUICK, "--top", 0, stdin=text.replace("asé ité", "asé_ité"))
    assert "English-only steps are off" in result.stderr
    found = {record["expression"]: record["count"] for record in result.records}
    assert found["asé_ité wereé"] == text.count("asé ité")
    assert "diningé roomé" in " ".join(found)
    assert "--lemmas cannot pool" in cli("mine-nice", *QUICK, "--lemmas", stdin=text).stderr


def test_a_corpus_with_nothing_to_find_is_an_error(cli):
    assert "too small" in cli("mine-nice", stdin="One line.").stderr
    result = cli("mine-nice", *QUICK, stdin="So. " * 9)
    assert (result.code, "no candidate" in result.stderr) == (1, True)


def test_an_index_named_as_the_corpus_gets_advice(cli):
    message = " ".join(cli("mine-nice", FIXTURE).stderr.split())
    assert "such as an index, and not a corpus. Name the texts, and give --index" in message


def test_the_first_index_format_still_opens():
    stored = [json.loads(line) for line in FIXTURE.with_suffix(".jsonl").read_text().splitlines()]
    records = [record | {"index": str(FIXTURE)} for record in stored]
    measured = substitute(records, semantic=False)
    assert [r["count"] for r in measured] == [r["count"] for r in stored]
    assert [r["substitution_counts"] for r in measured] == [
        r["substitution_counts"] for r in stored
    ]
    occurrences = list(find(records[:1], min_words=0))
    assert len(occurrences) == stored[0]["count"]
    assert stored[0]["example"] in [occurrence["sentence"] for occurrence in occurrences]


def test_the_papers_examples_form_in_the_novels(shared, workers):
    with open_corpus(shared / "novels") as corpus:
        index = index_of(corpus)
    merged, pruned = segment(ShardedText(index, workers), MiningSettings())
    found = {index.spell(merged.lexicon.spelling(unit)) for unit in np.flatnonzero(pruned.gains)}
    assert {"as a matter of course", "a moment or two", "as far as i know"} <= found
    assert {"a second glance", "now and then"} <= found
