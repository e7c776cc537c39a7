import numpy as np
import pytest

from clonetk import mine_nice
from clonetk.corpus.arrays import Phrases
from clonetk.corpus.index import Index
from clonetk.nice.mining.contexts import context_signals
from clonetk.nice.mining.filters import Filters
from clonetk.nice.mining.text import ShardedText
from clonetk.text.tokens import phrase_forms


def again(story, **options):
    return mine_nice(story, index=story.with_name("index"), epochs=5, workers=1, **options)


def contexts_of(index, words, workers):
    no_marks = np.zeros(len(index.vocabulary), dtype=bool)
    return context_signals(ShardedText(index, workers), Phrases.of([words]), no_marks)


@pytest.mark.parametrize(
    ("phrase", "category"),
    [
        ("mary barton", "named_entity"),
        ("dining room", "nominal_compound"),
        ("gave up", "compound_verb"),
        ("took a bath", "compound_verb"),
        ("kicked the bucket", "idiom"),
        ("made up his mind", "idiom"),
        ("in due course", None),
        ("the doctor", None),
    ],
)
def test_categories(mined, workers, phrase, category):
    index = Index(mined[0]["index"])
    words = index.encode(phrase.split())
    capitals = contexts_of(index, words, workers).capitals
    idioms = map(phrase_forms, ["to kick the bucket", "Make up one’s mind"])
    assert Filters(index, idioms, english=True).category(words, capitals) == category


def test_filtered_candidates_are_left_out_unless_kept(story, mined):
    kept = [r["expression"] for r in mined if not r["category"] and r["expression"] != "as it were"]
    assert len(kept) < len(mined) - 1
    assert [r["expression"] for r in again(story, top=0, idioms=["as it were"])] == kept


@pytest.mark.parametrize(
    ("language", "phrase", "category"),
    [
        ("fr", "en France", "named_entity"),
        ("fr", "en effet", None),
        ("de", "in Berlin", "named_entity"),
        ("de", "in Ordnung", None),
    ],
)
def test_one_name_is_enough_outside_english(tmp_path, language, phrase, category):
    (tmp_path / "corpus.txt").write_text(f"Da da {phrase} da.\n" * 20)
    [record, *_] = mine_nice(tmp_path / "corpus.txt", language=language, epochs=1, keep_all=True)
    index = Index(record["index"])
    words, capitals = index.encode(phrase.lower().split()), [w.istitle() for w in phrase.split()]
    filters = Filters(index, (), english=False)
    assert filters.category(words, capitals) == category
