import pytest

import clonetk
from clonetk.corpus.arrays import Phrases
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.workers import Workers
from clonetk.nice.mining.pipeline import mined_index
from clonetk.nice.settings import MiningSettings
from clonetk.nice.substituting import substitutions
from clonetk.nice.word_kinds import WordKinds

ENGLISH = [
    f"{person} saw {thing} {place}."
    for person in ("She", "We", "Then Mary")
    for thing in ("a house", "a door", "an apple", "the door", "the houses", "his doors", "them")
    for place in ("near the church", "in the village", "in the guy's garden")
]
FRENCH = [
    f"{person} {verb} {thing} {place}."
    for person in ("Il", "Elle")
    for verb in ("voit", "cherche")
    for thing in ("le livre", "un livre", "le chien", "la porte", "une porte", "la table")
    for place in ("ici", "souvent")
]


def index_of(folder, sentences):
    (folder / "corpus.txt").write_text("\n".join(sentences * 30), "utf-8")
    # With no merging, every word has a vector.
    settings = MiningSettings(theta=1e9, triples=False)
    with open_corpus(folder / "corpus.txt") as corpus:
        return mined_index(corpus, settings, Workers(1), folder=folder / "index")


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    return index_of(tmp_path_factory.mktemp("english"), ENGLISH)


def changed(index, text, is_english=True):
    """Each substitution of the same kind, and whether it is plausible."""
    kinds, phrase = WordKinds(index, is_english), index.encode(index.forms(text))
    [found] = substitutions(index, [phrase], 10, kinds)
    return {
        index.spell(other.phrase): kinds.is_plausible(phrase, other.phrase, other.uses)
        for other in found
    }


def test_a_word_is_replaced_only_by_its_kind(english):
    assert set(changed(english, "the houses")) == {
        "a houses",
        "an houses",
        "his houses",
        "the doors",
    }
    assert {text.split()[0] for text in changed(english, "in the village")} == {"in", "near"}
    assert set(changed(english, "she saw")) == {"we saw"}


def test_a_substitution_must_fit_the_words_beside_it(english):
    found = changed(english, "a house")
    assert found["a door"] and not found["a apple"] and not found["an house"]
    assert not any("guy's" in text or "mary" in text for text in found)


def test_a_fragment_is_no_substitute_for_a_whole(english):
    kinds = WordKinds(english, True)
    whole, fragment = (
        english.encode(["in", "the", "village"]),
        english.encode(["in", "the", "guy's"]),
    )
    assert not kinds.is_plausible(whole, fragment, uses=630)


def test_without_a_tagger_the_contexts_that_a_word_keeps_decides(tmp_path):
    index = index_of(tmp_path, FRENCH)
    found = changed(index, "voit le livre", is_english=False)
    shown = {text for text, is_shown in found.items() if is_shown}
    assert shown == {"cherche le livre", "voit un livre", "voit le chien"}
    with_comma = Phrases.of([index.encode(index.forms("livre, il"))])
    assert WordKinds(index, False).nearest(with_comma, 3)[1].tolist() == [-1, -1, -1]


def test_substitute_keeps_the_papers_neighbours_unless_asked(cli, english):
    [plain] = clonetk.substitute(["the houses"], index=english.folder, semantic=False)
    assert len(plain["substitutions"]) == 20 and "same_kind" not in plain["signature"]
    flags = "--index", english.folder, "--no-semantic", "--same-kind"
    [alike] = cli("substitute", *flags, stdin=[{"expression": "the door"}]).records
    assert "|same_kind:yes|" in alike["signature"]
    counts = dict(zip(alike["substitutions"], alike["substitution_counts"], strict=True))
    assert (counts["the church"], counts["a door"], counts["the apple"]) == (630, 270, 0)
    assert set(alike["substitutions"]) == set(changed(english, "the door"))
