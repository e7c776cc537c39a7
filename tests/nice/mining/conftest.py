import random

import pytest

from clonetk import mine_nice

SUBJECTS = ["he", "she", "they", "we", "the doctor", "the farmer", "a sailor", "the cook"]
VERBS = ["saw", "found", "opened", "painted", "sold", "wanted", "carried", "washed", "lost"]
NOUNS = ["box", "door", "cart", "boat", "coat", "lamp", "table", "chair", "basket", "bottle"]
MINDS = ["made up his mind", "made up her mind", "will make up my mind", "made up their minds"]
CRIES = ["Good night", "By Jove", "How do you do", "Hocus pocus"]


def invent_text(sentences):
    """English-like sentences with an expression of each type planted among them."""
    rng = random.Random(0)
    pick = rng.choice

    def thing():
        return f"{pick(['the', 'a', 'his', 'this'])} {pick(NOUNS)}"

    def clause():
        return f"{pick(SUBJECTS)} {pick(VERBS)} {thing()}"

    planted = [
        lambda: f"{pick(SUBJECTS)} {pick(MINDS)}{pick(['', ' there', ' again'])}",
        lambda: f"{pick(SUBJECTS)} {pick(['got', 'will get', 'gets'])} rid of {thing()}",
        lambda: f"{pick(SUBJECTS)} {pick(['took', 'will take'])} {thing()} for granted",
        lambda: f"{clause()}, in spite of {thing()}",
        lambda: f"{clause()} now and then",
        lambda: f"{clause()} at any rate",
        lambda: f"{clause()} from {(noun := pick(NOUNS))} to {noun}",
        lambda: f"{clause()} in Paris",
        lambda: pick(CRIES),
    ]
    lines = [pick(planted)() if rng.random() < 0.2 else clause() for _ in range(sentences)]
    return "".join(f"{line[0].upper()}{line[1:]}.\n" for line in lines)


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    path = tmp_path_factory.mktemp("planted") / "planted.txt"
    path.write_text(invent_text(3000))
    return path


@pytest.fixture(scope="session")
def mine_planted(planted):
    """Mines `planted` once, and gives the records by their expression."""

    def mine(**flags):
        index = planted.with_name("index")
        records = mine_nice(planted, index=index, epochs=2, workers=1, **{"top": 0, **flags})
        return {record["expression"]: record for record in records}

    return mine
