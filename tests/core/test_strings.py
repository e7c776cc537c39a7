import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from clonetk import mask
from clonetk.core.strings import normalize

MARKS = "\u0301\u0323\u0344\u034f\u0f73\u093e\u0345\u0bc6\u0bbe\uff9e"


@given(st.text(MARKS, min_size=40), st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_the_result_is_unicodes(marks, form):
    text = f"{'x' * 500}ậ{marks}か{marks[::-1]}"
    assert normalize(form, text) == unicodedata.normalize(form, text)


def test_mask_leaves_no_long_run_of_accents_to_be_sorted_by_insertion(monkeypatch):
    original = unicodedata.normalize

    def checked(form, text):
        assert "\u0301\u0323" * 20 not in text
        return original(form, text)

    monkeypatch.setattr(unicodedata, "normalize", checked)
    word = "a" + "\u0301\u0323" * 500
    (example,) = mask([{"idiom": word, "sentence": f"We go {word}", "span": [3, 5]}])
    assert example["target"] == "go"
