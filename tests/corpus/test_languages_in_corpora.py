"""Words and sentences as they are written in other languages, and in untidy English."""

import pytest

from clonetk.corpus.building.chunks import LONGEST_CHUNK

FRENCH = "Je crois qu’il y a un chat. Elle rit parce qu'il dort, et parce que c'est l'été."


def sentences(index):
    return [index.sentence(n) for n in range(index.sentence_count)]


def marked(index, expression):
    """Each occurrence, as it is written."""
    phrase = index.encode(index.forms(expression))
    found = [index.occurrence(at, len(phrase)) for at in index.ngrams.positions(phrase).tolist()]
    return [use.sentence[slice(*use.span)] for use in found]


@pytest.mark.parametrize(
    ("text", "expression", "written"),
    [
        (FRENCH, "il y a", ["il y a"]),
        (FRENCH, "parce que", ["parce qu'", "parce que"]),
        (FRENCH, "parce qu'", ["parce qu'", "parce que"]),
        (FRENCH, "c'est l'été", ["c'est l'été"]),
        ("Elle jette un coup d’Œil dans la rue.", "coup d'oeil", ["coup d’Œil"]),
        ("Elle viendra même s'il pleut, et même si tu dors.", "même si", ["même s'", "même si"]),
        ("Il reste avec nous jusqu'à aujourd'hui.", "aujourd'hui", ["aujourd'hui"]),
        ("Il reste avec nous jusqu'à aujourd'hui.", "hui", []),
        ("Elle chante parce qu' il fait beau .", "parce qu'il", ["parce qu' il"]),
        ("Siamo arrivati alla fine dell'anno scorso.", "anno scorso", ["anno scorso"]),
        ("It was the ﬁnal oﬀer. The final offer!", "final offer", ["ﬁnal oﬀer", "final offer"]),
        ("İyi günler dedi. Sana iyi günler.", "iyi günler", ["İyi günler", "iyi günler"]),
        ("Işık tuttu. Bize ışık tuttu.", "IŞIK tuttu", ["Işık tuttu", "ışık tuttu"]),
        ("It was _by_ _far_ the best, by __far__.", "by far", ["by_ _far", "by __far"]),
        ("It was by ____ far the best.", "by far", []),
        ("We ca n't go . We can 't go . We can’t go .", "can't", ["ca n't", "can 't", "can’t"]),
        ("And it 's true that it's late .", "it 's", ["it 's", "it's"]),
        ("She asked if 't was the letter 's' that he wrote.", "if", ["if"]),
        ("She asked if 't was the letter 's' that he wrote.", "letter", ["letter"]),
        ("天气很好，但是他不想出门。但是我想。", "但是", ["但是", "但是"]),
        ("天气很好，但是他不想出门。", "不想出门", ["不想出门"]),
        ("私は2020年に東京へ行きました。", "2020年に", ["2020年に"]),
        ("วันนี้อากาศดีมากแต่เขาไม่อยากออกไป", "อากาศดี", ["อากาศดี"]),
    ],
)
def test_an_expression_is_found_however_it_is_written(indexed, text, expression, written):
    assert marked(indexed(text), expression) == written


def test_the_language_is_named_and_may_be_overruled(indexed, caplog):
    caplog.set_level("INFO", "clonetk")
    assert indexed(FRENCH).language == "fr"
    assert "taken to be fr" in caplog.text
    english = indexed(FRENCH, language="English")
    assert (english.language, english.forms("qu'il")) == ("en", ("qu'il",))


@pytest.mark.parametrize(
    ("text", "expression"),
    [
        ("D'un coup d'œil, il voit ce à quoi elle pense.", "d'un coup d'oeil"),
        ("D'un coup d'œil, il voit ce à quoi elle pense.", "ce à quoi"),
        ("Elle demande s'il s'agit de l'homme de Paris.", "s'il s'agit de l'homme"),
        (FRENCH, "parce que"),
        ("天气很好，但是他不想出门。", "他不想出门"),
    ],
)
def test_tokens_are_spelled_as_they_are_written(indexed, text, expression):
    index = indexed(text)
    assert len(index.forms(expression)) > 1
    assert index.spell(index.encode(index.forms(expression))) == expression


@pytest.mark.parametrize(
    ("broken", "elsewhere", "word"),
    [
        ("win-\ndow", "", "window"),
        ("win\u00ad\ndow", "", "window"),
        ("well-\nknown", "A well-known fact.", "well-known"),
        ("some-\nthing", "Some odd thing, or something.", "something"),
        ("sea-\nwall", "A wall by the sea.", "sea-wall"),
        ("comm-\nand", "A command.", "command"),
        ("pre-\nand post-war", "", "pre"),
    ],
)
def test_a_word_broken_at_a_lines_end_is_joined_as_the_corpus_spells_it(
    indexed, broken, elsewhere, word
):
    index = indexed(f"They saw the {broken} at last. {elsewhere}")
    shown = broken.replace("\n", " ")
    assert marked(index, f"the {word}") == ["the pre" if word == "pre" else f"the {shown}"]
    assert marked(index, "at last") == ["at last"]
    assert index.sentence(0) == f"They saw the {shown} at last."
    assert index.word_counts[2:].min() > 0


def test_a_hyphen_joins_nothing_across_a_sentences_end(indexed):
    assert "window" not in indexed("The win-\ndow", "sentences").ids
    assert "window" not in indexed("The win-\n\ndow").ids


@pytest.mark.parametrize(
    "expected",
    [
        ["She lives at No. 4 in the square.", "He said no.", "Then he left."],
        ["As Oke et al. (2009) show, it works.", "We agree."],
        ["He waited . . . and waited . . . in vain.", "It grew dark."],
        ["It opened in May.[2][3]", "It shut in June. [4]", "It burned.¹²", "Nothing is left."],
    ],
)
def test_sentences(indexed, expected):
    assert sentences(indexed(" ".join(expected))) == expected


@pytest.mark.parametrize(
    ("expected", "between"),
    [
        (["他问：“你去吗？”", "我用 Python 写了3.5个小时。", "好！"], ""),
        (["「行くよ。」と彼は言った。", "雨が降っていた。"], ""),
        (["วันนี้อากาศดีมากจริง ๆ นะครับทุกคนที่มา", "เขาไม่อยากออกไปข้างนอก"], " "),
    ],
)
def test_unspaced_sentences_are_shown_as_written(indexed, expected, between):
    assert sentences(indexed(between.join(expected))) == expected


def test_unspaced_text_may_be_one_endless_line(indexed):
    sentence = f"{'x' * 5000}但是他不想出门。"
    times = 3 * LONGEST_CHUNK // len(sentence)
    assert sentences(indexed(sentence * times)) == [sentence] * times


def test_a_chinese_word_is_whole_across_a_wrapped_line(indexed):
    index = indexed("我们都很高兴，然\n而天气不好。", lines="wrapped")
    assert sentences(index) == ["我们都很高兴，然而天气不好。"]
    assert index.forms("然而") == ("然而",)
    assert marked(index, "然而天气") == ["然而天气"]
    assert len(sentences(indexed("我们都很高兴\n天气不好", lines="sentences"))) == 2


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Son chat est vieux. Il dort parce qu'il a froid.", "fr"),
        ("Hoy comemos en la terraza con mi hermana.", "es"),
        ("På söndag går vi till skogen med farfar och plockar svamp.", "sv"),
    ],
)
def test_a_line_of_text_is_not_taken_for_english(indexed, text, language):
    assert indexed(text).language == language
