import zipfile

import pytest
from corpus_files import read

from clonetk import DataError

TRANSITIONAL = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
STRICT = "http://purl.oclc.org/ooxml/wordprocessingml/main"
STYLES = """<w:style w:styleId="Aside"><w:rPr><w:vanish/></w:rPr></w:style>
<w:style w:styleId="Child"><w:basedOn w:val="Aside"/></w:style>
<w:style w:styleId="Loop"><w:basedOn w:val="Loop"/></w:style>
<w:style w:styleId="TM1"><w:name w:val="toc 1"/></w:style>
<w:style w:styleId="Mark"><w:rPr><w:vertAlign w:val="superscript"/></w:rPr></w:style>
<w:style w:styleId="Toccata"><w:name w:val="Toccata"/></w:style>"""
HIDDEN, RAISED = "<w:vanish/>", '<w:vertAlign w:val="superscript"/>'


def links(**targets):
    each = (f'<Relationship Type="urn:a/{k}" Target="{v}"/>' for k, v in targets.items())
    return f"<Relationships>{''.join(each)}</Relationships>".replace("core_", "core-")


def saved(path, body, namespace=TRANSITIONAL, prologue=""):
    names = f'xmlns:w="{namespace}" xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
    parts = {
        "_rels/.rels": links(officeDocument="/word/document2.xml", core_properties="core.xml"),
        "core.xml": "<properties><creator>Ann</creator><title/></properties>",
        "word/document2.xml": f"{prologue}<w:document {names}><w:body>{body}</w:body></w:document>",
        "word/_rels/document2.xml.rels": links(image="NULL", styles="styles.xml"),
        "word/styles.xml": f"<w:styles {names}>{STYLES}</w:styles>",
    }
    with zipfile.ZipFile(path, "w") as package:
        for name, xml in parts.items():
            package.writestr(name, xml)
    return path


def w(tag, *inner):
    return f"<w:{tag}>{''.join(inner)}</w:{tag}>"


def r(text, properties=""):
    return w("r", w("rPr", properties), w("t", text))


def p(*runs, style="Normal", mark="", more=""):
    return w("p", w("pPr", f'<w:pStyle w:val="{style}"/>', more, w("rPr", mark)), *runs)


def step(kind):
    return w("r", f'<w:fldChar w:fldCharType="{kind}"/>')


def field(code, *more):
    return step("begin") + w("r", w("instrText", code)) + "".join(more) + step("separate")


def table(*rows):
    return w("tbl", w("tblPr"), *(w("tr", row) for row in rows))


END, WHOLE = step("end"), p(r("Of course."))
SAME = {
    "changes": p(r("Of "), w("del", r("a")), w("ins", r("cou")), w("moveFrom", r("b")), r("rse.")),
    "deleted mark": p(r("Of cou"), mark="<w:del/>") + p(r("rse.")),
    "moved mark": p(r("Of "), mark="<w:moveFrom/>") + p(r("course.")),
    "hidden mark": p(r("Of "), mark=HIDDEN) + p(r("course.")),
    "deleted last mark": p(r("Of course."), mark="<w:del/>"),
    "deleted row": table(w("trPr", "<w:del/>") + w("tc", p(r("No"))), w("tc", WHOLE)),
    "drop cap": p(r("O"), more='<w:framePr w:dropCap="drop"/>') + p(r("f course.")),
    "hidden": p(r("Of "), r("no ", HIDDEN), r("course.", '<w:vanish w:val="0"/>')),
    "once hidden": p(r("Of course.", w("rPrChange", w("rPr", HIDDEN)))),
    "character style": p(r("Of course."), r("No", '<w:rStyle w:val="Child"/>')),
    "paragraph style": p(r("No"), style="Child") + WHOLE,
    "table style": w("tbl", w("tblPr", '<w:tblStyle w:val="Aside"/>'), w("tr", w("tc", WHOLE)))
    + WHOLE,
    "two styles toggle": p(r("Of course.", '<w:rStyle w:val="Aside"/>'), style="Aside"),
    "circle of styles": p(r("Of course."), style="Loop"),
    "contents style": p(r("Start 3"), style="TM1") + p(r("Of course."), style="Toccata"),
    "contents field": p(field("TOC"), field("PAGEREF"), r("3"), END) + p(r("B"), END) + WHOLE,
    "simple field": p('<w:fldSimple w:instr=" TOC ">', r("A"), "</w:fldSimple>") + WHOLE,
    "simple reference": p('<w:fldSimple w:instr="REF toc">', r("Of course."), "</w:fldSimple>"),
    "contents control": w(
        "sdt",
        w("sdtPr", w("docPartObj", '<w:docPartGallery w:val="Table of Contents"/>')),
        w("sdtContent", p(r("Contents"))),
    )
    + w("sdt", w("sdtContent", WHOLE)),
    "nested field": p(r("Of "), field("IF", field("REF a"), r("1"), END), r("course."), END),
    "link": p(r("Of "), w("hyperlink", w("smartTag", r("course.")))),
    "page break": p(r("Of"), w("r", '<w:br w:type="page"/>'), r("course.")),
    "tab": p(r("Of"), w("r", "<w:ptab/>"), r("cou"), w("r", "<w:softHyphen/>"), r("rse.")),
    "ruby": p(r("Of "), w("r", w("ruby", w("rt", r("no")), w("rubyBase", r("course."))))),
    "citation": p(r("Of"), r("3,4 ", RAISED), r("course"), r("5–7", RAISED), r(".")),
    "raised by style": p(r("Of course"), r("*", '<w:rStyle w:val="Mark"/>'), r(".")),
    "raised letters": p(r("Of cour"), r("se.", RAISED)),
    "merged cell": table(
        w("tc", w("tcPr", '<w:vMerge w:val="restart"/>'), WHOLE),
        w("tc", w("tcPr", "<w:vMerge/>"), WHOLE),
    ),
    "placeholder": w("sdt", w("sdtPr", "<w:showingPlcHdr/>"), w("sdtContent", p(r("Type here"))))
    + w("sdt", w("sdtPr", '<w:showingPlcHdr w:val="0"/>'), w("sdtContent", WHOLE)),
    "numbered note": p(
        w("r", w("t", "Of course."), '<w:footnoteReference w:customMarkFollows="0"/>')
    ),
    "note mark": p(
        r("Of course."), w("r", '<w:footnoteReference w:customMarkFollows="1"/>', w("t", "a"))
    ),
}


@pytest.mark.parametrize("case", SAME)
def test_the_text_is_what_a_reader_sees(tmp_path, case):
    assert read(saved(tmp_path / "a.docx", SAME[case])).texts == ["Of course."]


@pytest.mark.parametrize("namespace", [TRANSITIONAL, STRICT])
def test_paragraphs_cells_and_properties(tmp_path, namespace):
    cells = w("tc", p(r("A"), mark="<w:del/>")) + w("tc", p(r("B")))
    found = read(saved(tmp_path / "no suffix", WHOLE + p() + table(cells), namespace))
    assert (found.texts, found.lines) == (["Of course.", "A", "B"], [1, 3, 4])
    assert found.metadata == [{"author": "Ann"}]


def test_two_line_breaks_end_a_paragraph(tmp_path):
    body = p(r("a"), w("r", "<w:br/>"), r("b\n\nc"), w("r", "<w:br/><w:cr/>"), r("d"))
    assert read(saved(tmp_path / "a.docx", body)).texts == ["a b c", "d"]


def test_a_paragraph_that_is_left_out_keeps_its_number(tmp_path):
    assert read(saved(tmp_path / "a.docx", SAME["contents control"])).lines == [2]


def test_a_text_box_is_read_once_and_apart_from_its_paragraph(tmp_path):
    box = w("txbxContent", p(r("Boxed."), r("No", HIDDEN)))
    forms = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    body = p(r("Of "), w("r", f"<mc:AlternateContent>{forms}</mc:AlternateContent>"), r("course."))
    assert read(saved(tmp_path / "a.docx", body)).texts == ["Of course.", "Boxed."]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"body": "<w:p>"}, "not a Word document"),
        ({"body": WHOLE, "namespace": "urn:other"}, "no body"),
        ({"body": p(r("&a;")), "prologue": '<!DOCTYPE d [<!ENTITY a "b">]>'}, "DTD"),
        ({"body": "<w:altChunk/>"}, "another format"),
        ({"body": p(field("TOC")) + WHOLE}, "a field has no end"),
        ({"body": WHOLE * 100}, "larger than the limit"),
    ],
)
def test_what_cannot_be_read_whole_is_refused(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.setattr("clonetk.corpus.formats.docx.MAX_DOCUMENT", 5000)
    with pytest.raises(DataError, match=cause):
        read(saved(tmp_path / "a.docx", **arguments))
