import pytest
from corpus_files import read

from clonetk import DataError, UsageError
from clonetk.corpus.formats.reading import Reading
from clonetk.corpus.formats.text import without_gutenberg


@pytest.mark.parametrize(
    "prose",
    [
        "Well, he came.\nYes, he did.\nNo, he left.\n",
        "“Go,” she said.\n“No,” he said.\n“Now,” she said.\n",
        "\tHe came.\n\tShe left.\n\tIt rained.\t\n",
        "We had 1,000 men.\nThey had 2,000 men.\nAll 3,000 left.\n",
        "<unk> rose by N\nthe <unk> fell\nx < y > z\n",
        "<Ann> hello\n<Bo> hi\n<Ann> bye\n",
        "<i>Of course</i> he came.\nHe <i>would</i>.\nShe <i>knew</i>.\n",
        "<unk>\nYes\n",
        "Yes\nNo\nPerhaps\n",
        "Johannes Gutenberg printed it.\n\nProject Gutenberg is named after him.\n",
    ],
)
def test_prose_is_read_as_it_is(tmp_path, prose):
    assert read(tmp_path / "a.txt", prose).texts == [prose]


@pytest.mark.parametrize(
    "content",
    [
        '<doc id="1" title="Tea">\nTea is a drink.\nIt is hot.\n</doc>\n',
        "<news><item>Rain fell.</item></news>",
        "{\\rtf1\\ansi Rain fell.}",
        "1\tRain fell all day.\n2\tIt was cold.\n3\tWe left.\n",
        '1,ann,"Rain fell, hard"\n2,bo,It was cold\n3,cy,We left\n',
        "Rain NN B-NP O\nfell VBD B-VP O\nhere RB B-ADVP B-LOC\n",
        "# text = It is.\n1 It it PRON _ _\n2 is be AUX _ _\n3 . . PUNCT _ _\n",
        "The/at rain/nn fell/vbd ./.\n",
    ],
)
def test_markup_and_columns_are_refused_unless_stated_to_be_text(tmp_path, content):
    with pytest.raises(DataError, match="--corpus-format text"):
        read(tmp_path / "a.txt", content)
    assert read(tmp_path / "a.txt", corpus_format="text").texts == [content]


def test_a_format_is_named_by_its_name_or_a_suffix(tmp_path):
    assert read(tmp_path / "a", "text\nYes.\n", corpus_format="CSV").texts == ["Yes."]
    with pytest.raises(UsageError, match="Give one of"):
        read(tmp_path / "a", corpus_format="pdf")


NEW = """The Project Gutenberg eBook of A Mill
Front words.

*** START OF THE PROJECT GUTENBERG EBOOK A MILL AND
ITS WHEEL ***

Produced by Some Volunteers
and others

{}

End of Project Gutenberg's A Mill

*** END OF THE PROJECT GUTENBERG EBOOK A MILL ***
Back words, and how to subscribe to our email newsletter to hear
about new eBooks.
"""
OLD = """Project Gutenberg Etext of A Mill
Front words.
*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*Ver.04.29.93*END*

{}

End of the Project Gutenberg Etext of A Mill
Back words.
"""


@pytest.mark.parametrize("book", [NEW, OLD])
def test_gutenberg_matter_goes_and_lines_keep_their_numbers(tmp_path, book):
    (text,) = read(tmp_path / "a.txt", book.format("It turned.")).texts
    assert text.strip() == "It turned."
    assert text.split("\n").index("It turned.") == book.split("\n").index("{}")


@pytest.mark.parametrize("size", [1000, 50_001, 2**20])
def test_several_books_in_one_stream(size):
    bodies = [f"Book {n} goes on.\n" * (n * 3001) for n in range(1, 7)]
    whole = "".join(
        [NEW.format(bodies[0]), bodies[1], OLD.format(bodies[2]), *map(NEW.format, bodies[3:])]
    )
    chunks = (whole[at : at + size] for at in range(0, len(whole), size))
    kept = "".join(without_gutenberg(chunks, Reading()))
    assert kept.split() == "".join(bodies).split()
    assert kept.count("\n") == whole.count("\n")


def test_a_transcript_with_a_tab_after_each_speaker_is_no_table(tmp_path):
    text = "ANN:\tWell, he came.\nDr. Bo:\tOf course.\nANN:\tYes.\n"
    assert read(tmp_path / "a.txt", text).texts == ["Well, he came.", "Of course.", "Yes."]
