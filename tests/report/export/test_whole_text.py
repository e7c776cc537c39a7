import random
import re
from xml.etree import ElementTree

import pytest

from clonetk import export, find
from clonetk.core import DataError, UsageError

STORY = "It rained. At long last, she let go.\n\nNothing else happened.\nHe let it go.\n"
CONLLU = """\
# sent_id = s1
# text = Il parle du nez.
1\tIl\til\tPRON\t_\t_\t2\tnsubj\t_\t_
2\tparle\tparler\tVERB\t_\tTense=Pres\t0\troot\t_\t_
3-4\tdu\t_\t_\t_\t_\t_\t_\t_\t_
3\tde\tde\tADP\t_\t_\t5\tcase\t_\t_
4\tle\tle\tDET\t_\t_\t5\tdet\t_\t_
5\tnez\tnez\tNOUN\t_\t_\t2\tobl\t_\tSpaceAfter=No
6\t.\t.\tPUNCT\t_\t_\t2\tpunct\t_\t_

# sent_id = s2
# text = "Au revoir"
1\t«\t«\tPUNCT\t_\t_\t3\tpunct\t_\t_
2\tAu\tau\tADP\t_\t_\t3\tcase\t_\t_
3\trevoir\trevoir\tNOUN\t_\t_\t0\troot\t_\t_
4\t»\t»\tPUNCT\t_\t_\t3\tpunct\t_\t_

"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
        return name

    return save


def sentences(records, text, **options):
    """Each sentence of the XML, with the text of its marks."""
    root = ElementTree.fromstring(export(records, to="xml", text=text, **options))
    return [("".join(s.itertext()), ["".join(m.itertext()) for m in s.iter("mwe")]) for s in root]


def paragraphs(text, **options):
    page = export([], to="html", text=text, **options)
    return re.findall(r'<p dir="auto">(.*?)</p>', page, re.S)


def test_every_sentence_is_kept_in_order(write, cli):
    story = write("story.txt", STORY)
    found = list(find(["let go", "at long last"], story))
    assert sentences(found, story) == [
        ("It rained.", []),
        ("At long last, she let go.", ["At long last", "let go"]),
        ("Nothing else happened.", []),
        ("He let it go.", []),
    ]
    cupt = cli("export", "--to", "cupt", "--text", story, stdin=found).stdout.decode()
    assert re.findall("# text = (.*)", cupt) == [text for text, _ in sentences([], story)]
    assert export(found, to="bio", text=story).count("\n\n") == 4


@pytest.mark.parametrize("to", ["html", "xml"])
def test_a_failure_upstream_does_not_pass_for_a_text_with_no_hits(write, cli, tmp_path, to):
    story = write("story.txt", STORY)
    arguments = ["export", "--to", to, "--text", story]
    refused = cli(*arguments, "--out", "page", stdin="\n")
    assert refused.code == 1 and "--allow-empty" in refused.stderr
    assert not (tmp_path / "page").exists()
    allowed = cli(*arguments, "--allow-empty", stdin="\n")
    assert allowed.stdout.decode() == export([], to=to, text=story)


def test_conllu_keeps_its_lines(write):
    corpus = write("a.conllu", CONLLU)
    written = export(find(["parle du nez", "au revoir"], corpus), to="cupt", text=corpus)
    rows = [line.rpartition("\t") for line in written.splitlines() if "\t" in line]
    assert [row[0] for row in rows] == [line for line in CONLLU.splitlines() if "\t" in line]
    assert " ".join(row[2] for row in rows) == "* 1:IDIOM * 1 1 1 * * 1:IDIOM 1 *"
    assert "# sent_id = s2\n" in written
    # Its own marks and their names give way to the new ones.
    again = write("a.cupt", written)
    assert not re.search("IDIOM|expression_", export([], to="cupt", text=again))
    assert export([], to="bio", text=again).split()[:10:2] == ["Il", "parle", "du", "nez", "."]


def test_a_long_conllu_sentence_stays_one(write):
    forms = ["let", "go", "now"] * 400
    rows = [f"{number}\t{form}" + "\t_" * 8 for number, form in enumerate(forms, 1)]
    corpus = write("a.conllu", "\n".join(rows))
    cupt = export(find(["let go"], corpus), to="cupt", text=corpus)
    assert cupt.count("# text") == 1 and len(re.findall(r"\tlet\t.*:IDIOM", cupt)) == 400


def test_a_corpus_own_tokens_stay_whole(write):
    words = [("New York", "NP"), ("does", "VVZ"), ("n't", "RB"), ("give", "VERB"), ("up", "RP")]
    rows = "".join(f"{form}\t{tag}\t{form.lower()}\n" for form, tag in words)
    corpus = write("a.vert", f"<s>\n{rows}</s>\n")
    found = list(find(["give up", "new", "york"], corpus))
    cupt = export(found, to="cupt", text=corpus, lemma_column=3)
    lines = [line.split("\t") for line in cupt.splitlines()]
    assert [(*cells[1:5], cells[10]) for cells in lines if cells[1:]] == [
        ("New York", "new york", "_", "NP", "1:IDIOM;2:IDIOM"),
        ("does", "does", "_", "VVZ", "*"),
        ("n't", "n't", "_", "RB", "*"),
        ("give", "give", "VERB", "_", "3:IDIOM"),
        ("up", "up", "_", "RP", "3"),
    ]
    assert export(found, to="bio", text=corpus).count("New York\tB-IDIOM") == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (STORY.replace("she", "we"), 'no sentence "At long last, she let go." at line 1'),
        ("\n" + STORY, "at line 1 of story.txt"),
    ],
)
@pytest.mark.parametrize("to", ["html", "cupt"])
def test_occurrences_of_another_text_are_refused(write, text, cause, to):
    found = list(find(["let go"], write("story.txt", STORY)))
    with pytest.raises(DataError, match=cause):
        export(found, to=to, text=write("story.txt", text))


def test_files_are_told_apart_by_their_paths(write, tmp_path):
    for name, more in (("a/1.txt", "One."), ("b/1.txt", "Two."), ("b/2.txt", "Three.")):
        write(name, f"Let go. {more}")
    found = list(find(["let go"], ["a", "b"]))
    marked = sentences(found[1:2], [tmp_path / "a", tmp_path / "b"])
    assert [bool(marks) for _, marks in marked] == [False, False, True, False, False, False]
    with pytest.raises(DataError, match=r'no sentence "Two\." at line 1 of b/1\.txt'):
        sentences(find(["two"], "b"), "a")
    assert sentences(found[:1], write("renamed.txt", "Let go. One."))[0][1] == ["Let go"]


def test_copies_of_a_sentence_on_one_line_keep_their_own_marks(write):
    story = write("story.txt", "Let go. No. Let go. No. Let go.")
    found = list(find(["let go"], story))
    assert [len(marks) for _, marks in sentences(found * 2, story)] == [1, 0, 1, 0, 1]
    assert [len(marks) for _, marks in sentences(found[2:], story)] == [0, 0, 0, 0, 1]
    # An id of `tag` also has the word's place in its sentence.
    tagged = found[1] | {"id": found[1]["id"].replace("-", ".0-")}
    assert [len(marks) for _, marks in sentences([tagged], story)] == [0, 0, 1, 0, 0]


def test_run_on_text_loses_no_word_and_no_use(write):
    rng = random.Random(0)
    text = " ".join(rng.choices(["up", "and", "down"], k=1500))
    story = write("story.txt", text)
    found = list(find(["up and"], story))
    assert any(len(record["sentence"].split()) > 40 for record in found)
    marked = sentences(found, story)
    assert " ".join(sentence for sentence, _ in marked) == text
    assert [mark for _, marks in marked for mark in marks] == ["up and"] * text.count("up and")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("One. Two.\nThree.\n\nFour.", ["One. Two.", "Three.", "Four."]),
        ("It was not\nso at all.\nNo.\nIt is.", ["It was not so at all. No.", "It is."]),
        ("It was not\nso at all.\n\nNo.", ["It was not so at all.", "No."]),
        ("It was so.\nIt was not\nso at all.", ["It was so. It was not so at all."]),
        ("A wa-\nter.\n" + "It is so.\n" * 6, ["A wa- ter.", *["It is so."] * 6]),
        ("  It was\nso.\n  It is\nnot.", ["It was so.", "It is not."]),
        (
            "\u200bOne\xa0two.\u2029Th\u200bree.\n\u2004\nFour.",
            ["One two.", "Th\u200bree.", "Four."],
        ),
        ("你好。我很好。\n再见。", ["你好。我很好。", "再见。"]),
    ],
)
def test_paragraphs_are_the_texts_own(write, text, expected):
    assert paragraphs(write("story.txt", text)) == expected


def test_a_column_of_the_corpus_is_no_probability(write):
    corpus = write("a.csv", "text,probability\nLet go now.,high\n")
    assert "probability" not in export(find(["let go"], corpus), to="xml")


def test_too_long_a_text_is_refused(write, monkeypatch):
    monkeypatch.setattr("clonetk.report.export.page.MOST_WORDS", 13)
    with pytest.raises(DataError, match="15 words, and a page holds at most 13"):
        paragraphs(write("story.txt", STORY))
    assert len(sentences([], "story.txt")) == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"to": "dataset", "text": "story.txt"}, "only its examples"),
        ({"to": "cupt", "title": "A"}, "has a title"),
        ({"to": "html", "lines": "sentences"}, "but no corpus"),
        ({"to": "html", "text": "story.txt", "inflect": True}, "for a glossary"),
        ({"to": "html", "text": "story.txt", "out": "story.txt", "force": True}, "the inputs"),
    ],
)
def test_flags_that_cannot_be_obeyed_are_refused(write, options, cause):
    write("story.txt", STORY)
    with pytest.raises(UsageError, match=cause):
        export([], **options)
