"""Which spellings count as one word, in a corpus and out of it."""

import pytest

from clonetk import find, measure
from clonetk.scoring.accuracy import is_correct
from clonetk.text.folding import same_word
from clonetk.text.tokens import phrase_forms

SAME = [
    ("Fuß", "FUSS"),
    ("Fuß", "FUẞ"),
    ("Straße", "Strasse"),
    ("Maßen", "MASSEN"),
    ("Waſſer", "Wasser"),
    ("τέλος", "ΤΕΛΟΣ"),
    ("Μάιος", "ΜΑΪΟΣ"),
    ("ἀρχὴ", "ΑΡΧΗ"),
    ("الصَّبَاحِ", "الصباح"),
    ("الصبـــاح", "الصباح"),
    ("שָׁלוֹם", "שלום"),
    ("می\u200cروم", "میروم"),
    ("روز\u200cها", "روزها"),
    ("क्\u200dषमा", "क्षमा"),
    ("അവന്\u200d", "അവൻ"),
    ("well\u2060-\u2060known", "well-known"),
    *((f"cou{sign}rse", "course") for sign in "\u00ad\u2060\u200b\u200c\u200d\u200e\ufeff\u034f"),
]
DIFFERENT = [
    ("ή", "η"),
    ("πώς", "πως"),
    ("ποτέ", "πότε"),
    ("παϊδάκια", "ΠΑΙΔΑΚΙΑ"),
    ("نامه\u200cای", "نام\u200cهای"),
    ("سأل", "سال"),
    ("അവന്\u200d", "അവന്"),
    ("schön", "schon"),
    ("कल", "काल"),
]


@pytest.mark.parametrize(("one", "other"), SAME + DIFFERENT)
def test_spellings_are_one_word_or_two(indexed, one, other):
    is_same = (one, other) in SAME
    assert same_word(*phrase_forms(one), *phrase_forms(other)) == is_same
    index = indexed(f"x {one} y. x {other} y.", language="de")
    phrases = [index.encode(index.forms(f"x {word} y")) for word in (one, other)]
    assert index.counts(phrases).tolist() == [1 + is_same] * 2
    for written, asked in ((one, other), (other, one)):
        alone = indexed(written, language="de")
        assert alone.counts([alone.encode(alone.forms(asked))])[0] == is_same


def test_a_corpus_that_writes_both_keeps_massen_apart(indexed):
    index = indexed("Wein in Maßen, Leute in Massen, Bier in Maßen.", language="de")
    phrases = [index.encode(index.forms(text)) for text in ("in Maßen", "in Massen")]
    assert index.counts(phrases).tolist() == [2, 1]


@pytest.mark.parametrize(
    ("text", "spelled"),
    [
        ("zu Fuß. ZU FUSS. ZU FUSS.", "zu fuß"),
        ("so daß. so dass. so dass.", "so dass"),
        ("ΣΤΟ ΤΕΛΟΣ. ΣΤΟ ΤΕΛΟΣ. στο τέλος.", "στο τέλος"),
        ("من می\u200cروم. من میروم. من می\u200cروم.", "من می\u200cروم"),
    ],
)
def test_a_phrase_is_spelled_as_its_corpus_spells_it_outside_capitals(indexed, text, spelled):
    index = indexed(text, language="de")
    assert index.spell(index.tokens[:2].tolist()) == spelled
    assert index.counts([index.tokens[:2].tolist()])[0] == 3


def test_commands_count_every_spelling_and_show_it_as_written(tmp_path):
    (path := tmp_path / "a.txt").write_text("Sie kam zu Fu\u2060ß.\n\nER GING ZU FUSS HEIM.")
    found = [use["sentence"][slice(*use["span"])] for use in find(["zu Fuss"], path)]
    assert found == ["zu Fu\u2060ß", "ZU FUSS"]
    [record] = measure(["zu Fuß"], path)
    assert (record["count"], record["log_dice"]) == (2, 14)


@pytest.mark.parametrize(("one", "other"), SAME + DIFFERENT)
def test_an_answer_may_have_another_spelling(one, other):
    assert is_correct(one, other) == is_correct(other, one) == ((one, other) in SAME)


def test_an_answer_in_lower_case_needs_what_only_capitals_drop():
    assert not is_correct("in Maßen", "in Massen")
    assert not is_correct("zu Fuß", "ZU FUSS", case_sensitive=True)
    assert is_correct("\u2060في الصَّبَاحِ", "في الصباح", case_sensitive=True)


def test_a_sentence_that_is_only_the_expression_is_found_and_counted(tmp_path):
    (path := tmp_path / "a.txt").write_text("Is it over? AT LAST. We are home at last.")
    assert len(list(find(["at last"], path))) == next(measure(["at last"], path))["count"] == 2
