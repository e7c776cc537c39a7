import pytest
from hypothesis import given
from hypothesis import strategies as st

from clonetk.models.recover import recover_phrase

LEFT, RIGHT = "After dinner my uncle did n't mean to ", " , but he was tired ."


@pytest.mark.parametrize(
    "reply",
    [
        "After dinner my uncle did n't mean to spill the beans , but he was tired .",
        "After dinner, my uncle didn’t mean to spill the beans, but he was tired.",
        "AFTER DINNER MY UNCLE DID NOT MEAN TO spill the beans, BUT HE WAS TIRED!",
        "My aunt didn't mean to spill the beans, but she was exhausted.",
        "After dinner my uncle didn't mean to **spill the beans**, but he was tired.",
        'After dinner my uncle didn\'t mean to "spill the beans," but he was tired.',
        "Sure! Here it is: \"After dinner my uncle didn't mean to spill the beans, but he was "
        'tired." The idiom means to tell a secret.',
        "Sentence: After dinner my uncle did n't mean to <mask> , but he was tired .\n\n"
        "Answer: After dinner my uncle didn't mean to spill the beans, but he was tired.",
        "Here you are:\n\nAfter dinner my uncle didn't mean to spill the beans.\n\nEnjoy!",
        "spill the beans",
        "The idiom is:\n'spill the beans'",
        "Answer: spill the beans.",
    ],
)
def test_the_context_may_be_touched(reply):
    assert recover_phrase(LEFT, RIGHT, reply) == "spill the beans"


@pytest.mark.parametrize(
    ("left", "right", "reply", "phrase"),
    [
        ("", " , she said .", "Sure: Break a leg, she said.", "Break a leg"),
        ("We will ", ".", "We will call it a day. It means to stop.", "call it a day"),
        ("We will ", "", "We will call it a day.", "call it a day"),
        ("We will ", " .", "We will call it a day!", "call it a day"),
        ("He has a ", " with us.", "He has an axe to grind with us.", "axe to grind"),
        ("It went on ", " on Monday", "It went on on and on on Monday", "on and on"),
        ("He ", ".", "hit the roof", "hit the roof"),
        ("They ", ".", "missed the boat", "missed the boat"),
        ("He saw the ", " the next day.", "kick the bucket", "kick the bucket"),
        (
            "On that dark day he really ",
            ".",
            "On that dark day he spilled the beans.",
            "spilled the beans",
        ),
        ("A {naïve} señor ", " ~ 😀 twice", "A nave seor lost face twice", "lost face"),
        ("वह परीक्षा में ", " गया।", "वह परीक्षा में नौ दो ग्यारह हो गया।", "नौ दो ग्यारह हो"),
        ("他总是", "，真麻烦。", "他总是画蛇添足，真麻烦。", "画蛇添足"),
        ("One\nline to ", " now.", "One\nline to hold water now.", "hold water"),
        ("Type <mask> to ", ".", "Type <mask> to save face.", "save face"),
        ("They chose to ", " at last.", "They chose to <mask> at last.", ""),
        ("They chose to ", " at last.", "They chose to at last.", ""),
        ("They chose to ", " at last.", "", ""),
    ],
)
def test_hard_places(left, right, reply, phrase):
    assert recover_phrase(left, right, reply) == phrase


WORDS = st.sampled_from(["a", "the", "on", "cat", "boat", "rocked", "under", "Ünal", "it"])


@given(st.lists(WORDS, max_size=9), st.lists(WORDS, min_size=1, max_size=5), st.lists(WORDS))
def test_an_untouched_context_gives_the_phrase_exactly(before, phrase, after):
    left = "".join(f"{word} " for word in before)
    right = "".join(f" {word}" for word in after[:9]) + " ."
    assert recover_phrase(left, right, left + " ".join(phrase) + right) == " ".join(phrase)
