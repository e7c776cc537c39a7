import pytest
from corpus_files import read

from clonetk import DataError
from clonetk.records import BadRows


def tabbed(text):
    return text.replace("|", "\t")


def test_vertical_without_glue_gets_the_usual_spaces(tmp_path):
    vertical = tabbed(
        '<text id="a" genre="R&amp;D">\n<s>\nWe|PP|we\ndid|VVD|do\nn\'t|RB|not\ngo|VV|go\n'
        ".|SENT|.\n</s>\n<note>\nno|DT|no\n</note>\n</text>\n"
        "<text id=b>\nZorp|NP|<unknown>\n<|SYM|<\n</text>"
    )
    found = read(tmp_path / "corpus", vertical)
    assert (found.texts, found.lines) == (["We didn't go.", "Zorp <"], [3, 14])
    assert [words[1] for words in found.words] == [("did", "do"), ("<", "<")]
    assert found.words[1][0] == ("Zorp", "")
    assert found.metadata == [{"id": "a", "genre": "R&D"}, {"id": "b"}]


def test_vertical_with_glue_and_lempos(tmp_path):
    vertical = tabbed("<doc>\n<s>\nGo|go-v|V\n<g/>\n-|--x|X\n<g/>\ncarts|cart-n|N\n!|!-x|X\n</s>\n")
    found = read(tmp_path / "a.vert", vertical)
    assert found.texts == ["Go-carts !"]
    assert found.words[0][2] == ("carts", "cart")


def test_a_line_of_prose_in_a_vertical_file_is_a_bad_row(tmp_path):
    with pytest.raises(DataError, match="line 2: a vertical file"):
        read(tmp_path / "a.vrt", "Yes\nand so on\n")
    bad = BadRows(skip=True)
    assert (read(tmp_path / "a.vrt", bad=bad).texts, bad.count) == (["Yes"], 1)


def test_conllu_plus_with_documents_and_multiword_tokens(tmp_path):
    plus = tabbed(
        "# global.columns = ID LEMMA FORM MWE\n# newdoc id = d1\n# meta::genre = talk\n"
        "# text = Du pain!\n1-2|_|Du|*\n1|de|De|*\n2|le|le|*\n3|pain|pain|*\n4|!|!|*\n\n"
        "# newdoc id = d2\n1|il|Il|*\n2|venir|vint|*\n3|.|.|*\n"
    )
    found = read(tmp_path / "corpus", plus)
    assert (found.texts, found.lines) == (["Du pain!", "Il vint."], [5, 12])
    assert found.words[0] == [("Du", ""), ("pain", "pain"), ("!", "!")]
    assert found.metadata == [{"id": "d1", "genre": "talk"}, {"id": "d2"}]


def test_a_bad_conllu_line_costs_its_sentence_and_joins_no_words(tmp_path):
    plus = tabbed("# global.columns = ID FORM\n# newdoc id = d\n1|at\n2 long\n3|last\n\n1|Yes\n")
    bad = BadRows(skip=True)
    found = read(tmp_path / "corpus", plus, bad)
    assert (found.texts, found.metadata, bad.count) == (["Yes"], [{"id": "d"}], 1)


SRT = """1
00:00:01,000 --> 00:00:02,000
{\\an8}<i>She said that of</i>

2
00:00:02,000 --> 00:00:03,000
course Mr.
Lind...

3
00:00:03,000 --> 00:00:04,000
...would pay. [door slams]

4
00:00:04,000 --> 00:00:05,000
- How much
- 42

5
00:01:00,000 --> 00:01:01,000
ANN: Later
"""
VTT = """WEBVTT
Language: en

NOTE not said
at all

intro
00:01.000 --> 00:02.000 align:start
<v Ann>Fish &amp; chips, of

STYLE
::cue { color: red }

second
00:02.000 --> 00:03.000
course.
"""
SCROLLING = (
    "WEBVTT\n\n00:01.000 --> 00:02.000\n \nof<00:01.500><c> course</c>\n\n"
    "00:02.000 --> 00:02.010\nof course\n \n\n"
    "00:02.010 --> 00:03.000\nof course\nhe<00:02.500><c> came</c>\n"
)


@pytest.mark.parametrize(
    ("content", "texts", "lines"),
    [
        (
            SRT,
            ["She said that of course Mr. Lind would pay.", "How much", "42", "Later"],
            [3, 16, 17, 21],
        ),
        (VTT, ["Fish & chips, of course."], [9]),
        (SCROLLING, ["of course he came"], [5]),
    ],
)
def test_subtitles(tmp_path, content, texts, lines):
    assert read(tmp_path / "film", content)[:2] == (texts, lines)


def test_a_broken_time_code_is_a_bad_row(tmp_path):
    with pytest.raises(DataError, match="line 6: the time code"):
        read(tmp_path / "a.srt", SRT.replace("02,000 --> 00:00:03", "02,000 -> 00:00:03"))


def test_escaped_breaks_in_subtitles_are_spaces(tmp_path):
    cue = "1\n00:00:01,000 --> 00:00:02,000\nOf\\Ncourse\\hit<br>is.\n"
    assert read(tmp_path / "a.srt", cue).texts == ["Of course it is."]
