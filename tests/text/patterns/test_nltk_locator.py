import nltk
import pytest

from clonetk import DataError, UsageError
from clonetk.text.patterns import nltk_locator


class Tagger:
    def tag(self, words):
        return [(word, {"broke": "VBD", "ice": "NN"}.get(word, "JJ")) for word in words]


def test_a_tagged_pair_beats_a_nearer_one(monkeypatch):
    def lemmatise(word, part):
        return {"broke": "break"}.get(word, word)

    monkeypatch.setattr(nltk_locator, "_tools", lambda: (Tagger(), lemmatise))
    assert nltk_locator.locate("We broke the ice break", "break_ice") == (3, 16)
    assert nltk_locator.locate("We broke the cup", "break_ice") is None


def test_only_verb_noun_idioms():
    with pytest.raises(DataError, match="--locator rules"):
        nltk_locator.locate("At the end of the day", "at the end of the day")


def test_missing_data_names_the_download(monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [])
    nltk_locator._tools.cache_clear()
    with pytest.raises(UsageError, match=r"nltk\.downloader"):
        nltk_locator.locate("We broke the ice", "break_ice")
