import random

import pytest

from clonetk import find
from clonetk.core.errors import UsageError

GOOD = "The old farmer had the rope in his hand all the day."
WORSE = {
    "short": "A hand.",
    "long": f"The old farmer had the rope in his hand{' and the old rope all the day' * 5}.",
    "unfinished": "The old farmer had the rope in his hand all the",
    "lower case": "the old farmer had the rope in his hand all the day.",
    "anaphor": "They had the old rope in the hand all the day.",
    "link": "But the farmer had the rope in his hand all day.",
    "rare": "The wizened ostler had the lariat in his hand all the day.",
    "name": "The old Farmer had the rope in his hand all the day.",
    "quotation": 'The old farmer had the "rope in his hand all the day.',
    "digits": "The old farmer had 12 rope in his hand all the day.",
}
PADDING = "But they had a rope and the old farmer was in his house all day, 12 of them.\n" * 6


def write(folder, *texts):
    for number, text in enumerate(texts):
        (folder / f"{number}.txt").write_text(text)
    return folder


@pytest.mark.parametrize("fault", WORSE)
def test_a_sentence_with_one_fault_loses(tmp_path, fault):
    corpus = write(tmp_path, f"{WORSE[fault]}\n{GOOD}\n{PADDING}")
    [best] = find(["hand"], corpus, best=1, lines="sentences", language="en")
    # Twelve common words, and one anaphor that does not open the sentence.
    assert (best["sentence"], best["example_score"]) == (GOOD, pytest.approx(0.99 * 0.9))


@pytest.mark.parametrize(
    ("language", "word", "worse", "good"),
    [
        ("de", "Hand", "Er gab dem alten Mann die Hand.", "Der Bauer gab dem Mann die Hand."),
        ("fr", "main", "Mais le roi prit la main du fils.", "Le vieux roi prit la main du fils."),
        ("fi", "käsi", "ja käsi oli hyvin kylmä", "Pojan käsi oli hyvin kylmä."),
        ("zh", "学校", "但是他们的学校很大。", "我们的学校在北京的东边。"),
    ],
)
def test_other_languages(tmp_path, language, word, worse, good):
    corpus = write(tmp_path, f"{worse}\n{good}\n" * 5)
    [best] = find([word], corpus, best=1, lines="sentences", language=language)
    assert best["sentence"] == good


def test_examples_differ_and_come_from_several_documents(tmp_path):
    second = "A rope was in the house and a hand was in it."
    third = "They had a hand of them, 12."
    near = GOOD.replace("all the day", "all day")
    texts = (
        f"{GOOD}\n{near}\n{second}\n{PADDING}",
        f"{GOOD}\nA hand was his all day, and a house.\n",
    )
    corpus = write(tmp_path, *texts, third)
    two = list(find(["hand"], corpus, best=2))
    assert len({record["source"] for record in two}) == 2
    every = list(find(["hand"], corpus, best=10))
    assert len(every) == 4
    assert sum(record["sentence"] in (GOOD, near) for record in every) == 1
    scores = [record["example_score"] for record in every]
    assert scores == sorted(scores, reverse=True)
    with pytest.raises(UsageError, match="both choose"):
        list(find(["hand"], corpus, best=2, per_expression=2))


@pytest.mark.parametrize("seed", range(3))
def test_context_is_the_neighbours_within_the_document(tmp_path, seed):
    rng = random.Random(seed)
    texts = [
        [f"Line {d} {n} has a {rng.choice(['hand', 'foot'])}." for n in range(rng.randint(0, 7))]
        for d in range(6)
    ]
    most = seed + 1
    expected = [
        (text[max(at - most, 0) : at], sentence, text[at + 1 : at + 1 + most])
        for text in texts
        for at, sentence in enumerate(text)
        if "hand" in sentence
    ]
    records = find(["hand"], write(tmp_path, *map(" ".join, texts)), context=most)
    assert [(r["before"], r["sentence"], r["after"]) for r in records] == expected


def test_context_is_refused_if_turns_were_left_out(tmp_path):
    turns = "".join(f'<u who="{who}">Give me a hand.</u>' for who in "aba")
    path = tmp_path / "talk.xml"
    path.write_text(f"<TEI><teiHeader/><text><body>{turns}</body></text></TEI>")
    assert len(list(find(["hand"], path, context=1))) == 3
    with pytest.raises(UsageError, match="left out parts"):
        list(find(["hand"], path, context=1, where="speaker=a"))
