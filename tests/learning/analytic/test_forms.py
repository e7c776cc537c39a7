from collections import Counter

import pytest

from clonetk.learning.analytic.forms import Form, candidates, spelling, with_opening_capital
from clonetk.models.blanks import Blank, Example


def offered(task, *phrases):
    spellings = {}
    for phrase in phrases:
        spellings.setdefault(Form(task, phrase.lower()), Counter())[phrase] += 1
    return {candidate.phrase: candidate for candidate in candidates(spellings)}


def test_a_verb_reaches_inflections_that_were_never_seen():
    found = offered("take root", "took root", "took root", "take root", "taken deep root")
    assert {
        phrase: (c.count, c.shape, c.wording, c.inflections) for phrase, c in found.items()
    } == {
        "take root": (1, "VB VBP", 3, 5),
        "taken root": (0, "VBN", 3, 5),
        "takes root": (0, "VBZ", 3, 5),
        "taking root": (0, "VBG", 3, 5),
        "took root": (2, "VBD", 3, 5),
        "taken deep root": (1, "VBN", 1, 1),
    }


def test_one_example_is_enough_when_the_idiom_names_its_verb():
    assert set(offered("go Dutch", "went Dutch")) == {
        f"{verb} Dutch" for verb in ("go", "goes", "going", "gone", "went")
    }


@pytest.mark.parametrize(
    ("task", "phrases"),
    [
        ("rule of thumb", ("rule of thumb", "rules of thumb")),
        ("pissed off", ("pissed off", "pissed off")),
        ("poser un lapin", ("posé un lapin", "pose un lapin")),
        ("आँख का तारा", ("आँख का तारा", "आँखों के तारे")),
    ],
)
def test_nothing_is_inflected_without_signs_of_an_english_verb(task, phrases):
    assert set(offered(task, *phrases)) == set(phrases)


def test_hyphenated_forms_share_a_shape_and_are_not_inflected():
    found = offered("go it alone", "went it alone", "go-it-alone", "go - it - alone")
    assert [phrase for phrase, c in found.items() if "-" in phrase + c.shape] == [
        "go - it - alone",
        "go-it-alone",
    ]
    assert found["go-it-alone"].shape == found["go - it - alone"].shape == "-"


def test_the_commonest_spelling_is_written_and_lower_case_wins_a_tie():
    assert list(offered("x", "red tape", "Red Tape", "Red Tape")) == ["Red Tape"]
    assert list(offered("x", "RED TAPE", "red tape")) == ["red tape"]


@pytest.mark.parametrize(
    ("left", "phrase", "task", "stored"),
    [
        ("", "As a  rule", "as a rule", "as a rule"),
        ("He left. “", "As a rule", "as a rule", "as a rule"),
        ("", "Dutch courage", "Dutch courage", "Dutch courage"),
        ("It took ", "Dutch courage", "dutch courage", "Dutch courage"),
        ("", "RED TAPE", "red tape", "RED TAPE"),
    ],
)
def test_only_a_capital_owed_to_the_sentence_is_dropped(left, phrase, task, stored):
    assert spelling(Example(Blank(left, "."), phrase, task)) == stored


def test_a_phrase_that_opens_a_sentence_gets_a_capital():
    lefts = ("", "‘", "No. ", "Well, ", "It is ")
    assert [with_opening_capital("as a rule", Blank(left, ""))[0] for left in lefts] == list(
        "AAAaa"
    )
