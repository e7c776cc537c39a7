import openpyxl
import pytest

from clonetk import DataError
from clonetk.core.files import open_input
from clonetk.records.tables import has_header, read_sheets, read_table


def rows_of(path):
    with open_input(path) as source:
        return list(read_table(source, lambda cells: {"idiom", "sentence"} <= set(cells)))


@pytest.mark.parametrize(
    "content",
    [
        'idiom,sentence\nx,"a, ""b"""\n',
        'My list\n\nidiom;sentence\n;\nx;"a, ""b"""\nidiom;sentence\n',
        'sep=;\r\n idiom ;sentence;\r\nx;"a, ""b""";\r\n',
        'idiom\tsentence\nx\ta, "b"\n',
        'idiom, sentence\nx, "a, ""b"""\n',
    ],
)
def test_tables_read_alike_however_they_were_saved(saved, content):
    assert rows_of(saved(content)) == [{"idiom": "x", "sentence": 'a, "b"'}]


def test_a_tsvs_quotation_marks_may_be_plain_text(saved):
    rows = rows_of(saved('idiom\tsentence\nx\t"Go on\ny\tand stop"\n'))
    assert [row["sentence"] for row in rows] == ['"Go on', 'and stop"']


def test_a_row_knows_its_line_and_its_cell(saved):
    _, second = rows_of(saved('idiom,sentence\nx,"two\r\nlines"\ny,z\n'))
    assert (second.line, second.cell("sentence")) == (4, "B3")


def test_a_workbook_is_read_from_the_sheet_that_holds_the_table(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("data")
    for row in (["Title"], [], ["Idiom", "Sentence"], [1.0, "text"]):
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    (row,) = rows_of(tmp_path / "book.xlsx")
    assert (row, row.cell("Idiom")) == ({"Idiom": "1", "Sentence": "text"}, "A4")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("idiom,sentence\nx,a, b\n", "line 2: the row has 3 cells"),
        ('idiom,sentence\nx,y\nx,"never closed\nx,y\n', "line 3: a quotation mark"),
        ("idiom,sentence,Idiom\n", "two columns are named"),
        ("a,b\n", "no header"),
    ],
)
def test_an_ambiguous_table_is_refused(saved, content, message):
    with pytest.raises(DataError, match=message):
        rows_of(saved(content))


@pytest.mark.parametrize(
    ("text", "found", "warned"),
    [
        ("expression\nat last\n", True, False),
        ('\n\n"Expression" \nat last\n', True, False),
        ("My list\nexpression\nat last\n", True, True),
        ('"My list\nid; "expression"\n1; at last\n', True, False),
        ("id\texpression\n", True, False),
        ("id|expression\n", True, False),
        ("at last\n" * 9 + "expression,note\n", True, False),
        ("at last\n" * 10 + "expression\n", False, False),
        ("an expression of doubt\nat last\n", False, False),
    ],
)
def test_a_header_is_sought_in_the_first_ten_lines(tmp_path, caplog, text, found, warned):
    path = tmp_path / "list.txt"
    path.write_text(text)
    with open_input(path) as source:
        assert has_header(source, lambda cells: "expression" in cells) is found
    assert ("taken as a header" in caplog.text) is warned


def workbook(path, rows, cells=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for row, column, value in cells:
        book.active.cell(row, column, value).number_format = "0.00"
    book.save(path)
    return path


def test_fifty_rows_may_stand_above_the_header(saved, tmp_path):
    rows = [["A title, with a comma"]] * 50 + [["idiom", "sentence"], ["x", " y"]]
    text = "".join(",".join(row) + "\n" for row in rows)
    for path in (saved(text), workbook(tmp_path / "book.xlsx", rows)):
        assert rows_of(path) == [{"idiom": "x", "sentence": " y"}]
    with pytest.raises(DataError, match="no header"):
        rows_of(saved("one more\n" + text))


def test_cells_that_are_only_formatted_are_not_read(tmp_path):
    rows = [["idiom", "sentence"], ["x", "y", None, "a note"], ["z"]]
    path = workbook(tmp_path / "book.xlsx", rows, [(row, 16_384, None) for row in range(1, 2000)])
    with open_input(path) as source:
        assert max(map(len, read_sheets(source)["Sheet"])) == 4
    assert rows_of(path) == [
        {"idiom": "x", "sentence": "y", "column_4": "a note"},
        {"idiom": "z", "sentence": ""},
    ]


def test_a_workbook_of_mostly_empty_cells_is_refused(tmp_path):
    path = workbook(tmp_path / "book.xlsx", [], [(row, 16_384, "x") for row in range(1, 2000)])
    with pytest.raises(DataError, match=r"empty cells.*column 16,384"):
        rows_of(path)


def test_a_workbook_with_too_many_far_formatted_cells_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("clonetk.records.tables._MAX_PADDING", 2 * 16_384)
    path = workbook(tmp_path / "book.xlsx", [], [(row, 16_384, None) for row in range(1, 9)])
    with pytest.raises(DataError, match="only formatted; row 3 reaches column 16,384"):
        rows_of(path)


def test_a_workbooks_escaped_emoji(tmp_path, caplog):
    rows = [["idiom", "sentence"], ["_xD83D__xDE00_", "a _xD83D_"]]
    (row,) = rows_of(workbook(tmp_path / "book.xlsx", rows))
    assert row == {"idiom": "😀", "sentence": "a \ufffd"} and "row 2: half" in caplog.text
