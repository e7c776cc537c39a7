from itertools import pairwise

import pytest
from corpus_files import read

from clonetk import DataError
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import open_corpus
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
    assert found.words[0] == [("Du", "de+le"), ("pain", "pain"), ("!", "!")]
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


def passages(tmp_path, content, name="corpus", **options):
    (tmp_path / name).write_text(content)
    with open_corpus(tmp_path / name, CorpusOptions(**options)) as corpus:
        return [passage for document in corpus.documents() for passage in document.passages]


def turns(tmp_path, content):
    found = passages(tmp_path, content)
    return [(passage.metadata.get("speaker"), "".join(passage.text)) for passage in found]


def cues(*texts):
    times = (f"00:{n // 60:02}:{n % 60:02}.000" for n in range(len(texts) + 1))
    timed = zip(pairwise(times), texts, strict=True)
    return "".join(f"{start} --> {end}\n{text}\n\n" for (start, end), text in timed)


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("ZOË: ", "ZOË"),
        ("GUARD #2: ", "GUARD #2"),
        ("DR. O'DEA (on radio): ", "DR. O'DEA"),
        ("Ida van McKay: ", "Ida van McKay"),
        ("- IDA:\n", "IDA"),
        ("[Ida] ", "Ida"),
        ("[Ida]\n", "Ida"),
        ("[woman 2] ", "woman 2"),
        ("[SPEAKER_01]: ", "SPEAKER_01"),
        ("&gt;&gt; IDA: ", "IDA"),
        ("\u200f<i>IDA:</i> ", "IDA"),
        ("<v.loud Lund, Ida &amp; Bo>", "Lund, Ida & Bo"),
        ("- ", None),
        (">> [Laughs] ", None),
        ("- [PHONE RINGS] ", None),
    ],
)
def test_a_turn_ends_a_sentence_and_names_its_speaker(tmp_path, label, name):
    found = turns(tmp_path, cues("It went by and", f"{label}Large ones sank."))
    assert found == [(None, "It went by and"), (name, "Large ones sank.")]


@pytest.mark.parametrize(
    "said", ["Listen: It sank.", "She said: It sank.", "At 10:30 it sank.", "Boats: they sink."]
)
def test_words_before_a_colon_need_not_be_a_name(tmp_path, said):
    assert turns(tmp_path, cues(said)) == [(None, said)]


def test_a_name_holds_for_its_cue_and_sentence(tmp_path):
    content = cues("<v Bo>By and", "<v Bo>large</v> <v Ida>Yes.\nWe", "agree.", "Who knows?")
    assert turns(tmp_path, "WEBVTT\n\n" + content) == [
        ("Bo", "By and large"),
        ("Ida", "Yes."),
        ("Ida", "We agree."),
        (None, "Who knows?"),
    ]


@pytest.mark.parametrize(
    ("shown", "said"),
    [
        (["by", "by\nand", "by\nand\nlarge", "and\nlarge\nyes."], ["by and large yes."]),
        (["by", "by and", "by and large"], ["by and large"]),
        (["by and large", "by and large\nit held."], ["by and large it held."]),
        (["<u>by</u> and", "by <u>and</u>"], ["by and"]),
        (["Row!", "Row!", "Row!"], ["Row!"] * 3),
        (["No.", "No.\nNever."], ["No.", "No.", "Never."]),
        (["\u202bBy and la&rlm;rge.\u202c", "Yes."], ["By and large.", "Yes."]),
        (["[a door\nslams]", "(wind howls)", "Go (sighs) on."], ["Go on."]),
        (["It held by -", "- and large. - Good."], ["It held by and large.", "Good."]),
        (["Go. IDA: No. -[Bo] Yes."], ["Go.", "No.", "Yes."]),
        (["It [sank."], ["It [sank."]),
        (["<ruby>海<rt>うみ</ruby>だ。"], ["海だ。"]),
    ],
)
def test_what_is_said_counts_once(tmp_path, shown, said):
    assert [text for _, text in turns(tmp_path, cues(*shown))] == said


def test_a_meeting_names_each_cue_in_its_own_way(tmp_path):
    names = ["Lund, Ida", "bo li", "Lund, Ida", "bo li", "Al"]
    content = cues(*(f"{name}: by and large" for name in names))
    assert turns(tmp_path, content) == [(name, "by and large") for name in names]


def test_captions_in_capitals_keep_the_words_before_a_colon(tmp_path):
    content = cues("HERE IS THE THING: IT SANK.", "IDA: NO.", "LOOK: A BOAT.")
    assert turns(tmp_path, content) == [
        (None, "HERE IS THE THING: IT SANK."),
        ("IDA", "NO."),
        (None, "LOOK: A BOAT."),
    ]


def test_a_long_sound_is_a_pause(tmp_path):
    content = cues("it went by", *["[Music]"] * 6, "and large ones sank")
    assert turns(tmp_path, content) == [(None, "it went by"), (None, "and large ones sank")]


def test_only_an_empty_line_ends_a_webvtt_cue(tmp_path):
    assert turns(tmp_path, "WEBVTT\n\n" + cues("By and\n \nlarge.")) == [(None, "By and large.")]


def test_a_transcript_loses_only_labels_and_sounds_and_counts_them(tmp_path, caplog):
    content = (
        "Title: Boats\n[00:01] Ida: Well, it went [by]\nand by\n[00:04] Bo: Large, yes.[laughs]\n\n"
        "[Aside] Very large.\nIda (00:09):\nNo, no.\nBo: Yes, at\n10:30 he said: go.\nIda: So.\n"
    )
    with caplog.at_level("INFO"):
        assert turns(tmp_path, content) == [
            (None, "Title: Boats"),
            ("Ida", "Well, it went [by]\nand by"),
            ("Bo", "Large, yes.\n\n[Aside] Very large."),
            ("Ida", "\nNo, no."),
            ("Bo", "Yes, at\n10:30 he said: go."),
            ("Ida", "So."),
        ]
    assert "Left out 8 words" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        "Title: Boats\nAuthor: Ida Lund\n\nIt sank.\n",
        "AFT: To the stern.\nBOW: The front.\nKEEL: The spine.\n",
        "Q: Does it float?\nA: It does.\n\n" * 3,
        "Question: Does it float?\nAnswer: It does.\n\n" * 3,
        "From: Ida\nTo: Bo\nSubject: Boats\n\nIt sank.\n\nFrom: Bo\nTo: Ida\n\nNo.\n",
        "Von: Ida\nAn: Bo\nBetreff: Boote\n\nEs sank.\n\n" * 3,
        "Ida said: Row on.\n\nBo said: I will not.\n\n" * 3,
        "他说：“走吧。”\n她说：“不走。”\n" * 3,
    ],
)
def test_other_texts_with_colons_are_no_transcripts(tmp_path, content):
    assert read(tmp_path / "a.txt", content).texts == [content]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("@UTF8\n@Begin\n@Languages:\teng\n*FAT:\tby and large .\n@End\n", "CHAT"),
        ("[Script Info]\n[Events]\n" + "Dialogue: 0,0:00:01.00,0:00:02.00,,Hi\n" * 9, "ASS"),
        ('<tt xmlns="http://www.w3.org/ns/ttml">\n<body>\n<p>\nHi\n</p>\n</body>\n</tt>', "TTML"),
        ('<?xml version="1.0"?>\n<ANNOTATION_DOCUMENT>\n</ANNOTATION_DOCUMENT>', "ELAN"),
        ('File type = "ooTextFile"\nObject class = "TextGrid"\n', "TextGrid"),
        ("0:00:01.000,0:00:02.000\nHi\n", "SBV"),
        ("{1}{25}Hi|there\n", "MicroDVD"),
    ],
)
def test_other_formats_of_speech_are_refused_by_name(tmp_path, content, name):
    with pytest.raises(DataError, match=name):
        read(tmp_path / "talk.txt", content)


def test_every_vertical_structure_gives_metadata(tmp_path):
    vertical = (
        '<corpus name="c">\n<doc id="d" type="debate">\n<text id="t">\n'
        '<talk who="#Ida" type="reply">\n<s id="1">\n<ne kind="PER">\nBo\n</ne>\nsaw\n'
        '<ne kind="LOC">\nOslo\n</ne>\n</s>\n</talk>\n'
        '<talk who="Bo" party="Red">\nby\n<hi>\nand\n</hi>\n</talk>\n'
        '<talk who="Al">\nlarge\n</talk>\n</text>\n</doc>\n</corpus>\n'
    )
    first = {"who": "#Ida", "speaker": "Ida", "talk_type": "reply", "s_id": "1"}
    assert [(passage.text, passage.metadata) for passage in passages(tmp_path, vertical)] == [
        ("Bo saw Oslo", first | {"ne_kind": "PER; LOC"}),
        ("by and", {"who": "Bo", "speaker": "Bo", "party": "Red"}),
        ("large", {"who": "Al", "speaker": "Al"}),
    ]
    document = {"id": "t", "doc_id": "d", "type": "debate", "name": "c"}
    assert read(tmp_path / "corpus").metadata == [document]


@pytest.mark.parametrize(
    ("tokens", "lemmas", "tags"),
    [
        ("It|it|PP|it\nis|is|VBZ|be\nok|okay|JJ|ok", "it be ok", "PP VBZ JJ"),
        ("It|it|PP\nis|is|VBZ", " ", "PP VBZ"),
        ("We|PP|PRON|we\nrow|VVP|VERB|row\nboats|NNS|NOUN|boat", "we row boat", "PRON VERB NOUN"),
        ("<!-- #vrt positional-attributes: pos word lemma/ -->\nV|rows|row", "row", "V"),
    ],
)
def test_the_lemma_and_tag_columns(tmp_path, tokens, lemmas, tags):
    [found] = passages(tmp_path, tabbed(f"<s>\n{tokens}\n</s>\n"), "a.vrt")
    assert " ".join(lemma for _, lemma in found.words) == lemmas
    assert " ".join(found.tags) == tags


@pytest.mark.parametrize(
    "tokens",
    [
        "It|PP|it\nis|VBZ|is\nok|JJ|okay",
        "The|DT|the\nboats|NNS|boat\nwas|VBD|wa",
        "Ben|PRON|ben\ngeliyom|VERB|geliyorum\neve|NOUN|eve",
    ],
)
def test_stems_and_usual_spellings_are_not_taken_for_lemmas(tmp_path, tokens):
    with pytest.raises(DataError, match="may be in column 3"):
        passages(tmp_path, tabbed(f"<s>\n{tokens}\n</s>\n"))


def test_an_empty_set_is_no_lemma(tmp_path):
    vertical = "<!-- #vrt positional-attributes: word lemma/ -->\n<s>\nror\t|ro|\n|\t|\n</s>\n"
    assert passages(tmp_path, vertical)[0].words == [("ror", "ro"), ("|", "")]


def test_an_uncertain_lemma_column_is_asked_for(tmp_path):
    vertical = tabbed("<s>\nwe|we|we\nsung|sung|sing\nluv|love|luv\n</s>\n")
    with pytest.raises(DataError, match="column 2 or 3"):
        passages(tmp_path, vertical)
    assert passages(tmp_path, vertical, lemma_column=3)[0].words[1] == ("sung", "sing")
    assert passages(tmp_path, vertical, lemma_column=0)[0].words[1] == ("sung", "")
    with pytest.raises(DataError, match="have 3 columns"):
        passages(tmp_path, vertical, lemma_column=4)


def test_only_space_after_itself_joins_conllu_forms(tmp_path):
    plus = tabbed("# global.columns = FORM MISC\nrow|CorrectSpaceAfter=No\nboat|_\n")
    assert read(tmp_path / "corpus", plus).texts == ["row boat"]


def test_conllu_gives_tags_and_each_sentence_its_comments(tmp_path):
    plus = tabbed(
        "# global.columns = ID FORM UPOS XPOS\n# newpar id = p1\n# sent_id = a\n# speaker = Ida\n"
        "# text = Row  on\n0.1|you|PRON|_\n1|Row|VERB|VB\n2|on|_|RP\n1|Yes|_|_\n"
    )
    assert [(each.text, each.tags, each.metadata) for each in passages(tmp_path, plus)] == [
        ("Row  on", ["VERB", "RP"], {"par_id": "p1", "sent_id": "a", "speaker": "Ida"}),
        ("Yes", [""], {"par_id": "p1"}),
    ]
