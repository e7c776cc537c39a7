import gzip

import pytest
from corpus_files import read

from clonetk import DataError

HEADER = """<teiHeader><fileDesc><titleStmt><title>The {0}
  Mill</title><author><persName><forename>Ada</forename><surname>Lind</surname></persName></author>
</titleStmt><publicationStmt><date when="2020-01-02"/></publicationStmt><sourceDesc>
<bibl type="digitalSource"><date>2019</date></bibl><bibl type="firstEdition"><date>May 1851</date>
</bibl></sourceDesc></fileDesc><profileDesc><langUsage><language ident="en"/></langUsage>
<textDesc><e:size xmlns:e="urn:e" key="short"/></textDesc></profileDesc></teiHeader>"""


def tei(body, prologue=""):
    return f"{prologue}<TEI><teiHeader/><text><body>{body}</body></text></TEI>"


def test_a_tei_corpus_gives_a_document_for_each_text(tmp_path):
    texts = "".join(
        f'<TEI xml:id="{name}">{HEADER.format(name)}<text>\n<p>It is {name}.</p></text></TEI>'
        for name in ("Old", "New")
    )
    xml = f'<teiCorpus xmlns="http://www.tei-c.org/ns/1.0">{HEADER.format("Whole")}{texts}</teiCorpus>'
    found = read(tmp_path / "a.xml.gz", gzip.compress(xml.encode()))
    assert found.texts == ["It is Old.", "It is New."]
    assert found.lines == [12, 18]
    assert found.metadata[1] == {
        "id": "New",
        "title": "The New Mill",
        "author": "Lind, Ada",
        "date": "May 1851",
        "year": "1851",
        "language": "en",
        "size": "short",
    }


@pytest.mark.parametrize(
    "body",
    [
        "<p>Of course\n  he <hi>ca</hi>me.</p>",
        "<p>Of<note>Editor's <p>words</p></note> course he came.</p>",
        '<p>Of course he came<ref target="#n1">[1]</ref>.</p><div type="notes"><p>No.</p></div>',
        '<p>Of <ref target="#x">course</ref> he came.</p>',
        "<p>Of <choice><sic>cuorse</sic><corr>course</corr></choice> he came.</p>",
        "<p>Of <choice><reg>course</reg><reg>coarse</reg></choice> he <del>went</del>came.</p>",
        "<p>Of <app><lem>course</lem><rdg>old</rdg></app> he came.</p>",
        '<p>Of cour-\n  <lb break="no"/>se<lb/>he <fw>12</fw><pb/>came.</p>',
        '<p>Of<pb break="yes"/>course he ca¬<lb/>me.</p>',
        "<s><w>Of</w> <w>cour-<lb/>se</w> <w>he</w> <w>came</w><pc>.</pc></s>",
        "<p>Of <app><rdg>course</rdg><rdg>old</rdg></app> he came.</p>",
        "<p>Of <app><rdgGrp><lem>course</lem><rdg>a</rdg></rdgGrp><rdg>b</rdg></app> he came.</p>",
        "<p>Of course<gap><desc>a blot</desc></gap>he came.</p>",
        "<sp><speaker>Ann</speaker><l>Of course</l><l>he came.</l></sp>",
        "<s><w>Of</w><w>course</w><w>he</w><w>came</w><pc>.</pc></s>",
        "<s>\n <w>Of</w>\n <w>course</w>\n <w>he</w>\n <w>came</w>\n <pc>.</pc>\n</s>",
        '<s><w>Of</w> <w>course</w> <w>he</w> <w join="right">came</w>\n<pc>.</pc></s>',
    ],
)
def test_tei_gives_the_reading_text(tmp_path, body):
    assert read(tmp_path / "a.xml", tei(body)).texts == ["Of course he came."]


def test_tei_keeps_tokens_and_lemmas(tmp_path):
    body = '<s><w lemma="go">Went</w> <w>du<w lemma="de"/><w lemma="le"/></w><pc>!</pc></s>'
    assert read(tmp_path / "a", tei(body)).words == [[("Went", "go"), ("du", ""), ("!", "")]]


def test_old_tei_has_its_plain_entities_replaced(tmp_path):
    doctype = '<!DOCTYPE TEI.2 SYSTEM "absent.dtd" [<!ENTITY who "Zo&#233;">]>'
    xml = f"{doctype}<TEI.2><text><div1><p>&who;&mdash;at last</p></div1></text></TEI.2>"
    assert read(tmp_path / "a.xml", xml).texts == ["Zoé—at last"]


@pytest.mark.parametrize(
    "declared", ['<!ENTITY a "ha"><!ENTITY e "&a;&a;">', '<!ENTITY e SYSTEM "other.txt">', ""]
)
def test_other_entities_are_refused(tmp_path, declared):
    (tmp_path / "other.txt").write_text("other words")
    with pytest.raises(DataError, match='line 1: the entity "e" is not expanded'):
        read(tmp_path / "a.xml", tei("<p>&e;</p>", f"<!DOCTYPE TEI [{declared}]>"))


def test_tei_that_is_cut_short_is_refused(tmp_path):
    with pytest.raises(DataError, match="line 2: the XML is not well formed"):
        read(tmp_path / "a.xml", "<TEI>\n<text><p>Of cour")


def test_bnc_keeps_lemmas_and_genre(tmp_path):
    xml = (
        '<bncDoc xml:id="A00"><teiHeader/><stext type="CONVRSN">\n'
        '<s n="1"><w hw="he">He </w><w hw="go">went</w><c>.</c></s></stext></bncDoc>'
    )
    assert read(tmp_path / "A00.xml", xml) == (
        ["He went."],
        [2],
        [[("He", "he"), ("went", "go"), (".", "")]],
        [{"id": "A00", "genre": "CONVRSN", "mode": "spoken"}],
    )


@pytest.mark.parametrize("line_end", ["<lb/>", "\n  <lb/>", "<lb/>\n", "\n"])
def test_the_corpus_decides_whether_a_hyphen_at_a_tei_lines_end_stays(indexed, line_end):
    body = "<p>Of cour-|se it is well-|known.</p><p>A well-known course.</p>".replace("|", line_end)
    index = indexed(tei(body))
    phrases = [index.encode(index.forms(text)) for text in ("of course", "well-known")]
    assert index.counts(phrases).tolist() == [1, 2]


@pytest.mark.parametrize(
    "content",
    [
        tei("<p>Rain<note>A wet spring</note>.</p>"),
        "<html><script>a b</script><nav>Home <a>About us</a></nav><p>Rain.</p></html>",
    ],
)
def test_what_is_left_out_is_counted(tmp_path, caplog, content):
    caplog.set_level("INFO", "clonetk")
    assert read(tmp_path / "a", content).texts == ["Rain."]
    assert "Left out 3 words of notes" in caplog.text


@pytest.mark.parametrize("encoding", ["iso8859-2", "utf-8"])
def test_a_declared_encoding_counts_unless_the_file_is_utf8(tmp_path, encoding):
    body = f"<p>{'a ' * 900}</p><p>Ta zeď.</p>"
    xml = tei(body, '<?xml version="1.0" encoding="ISO-8859-2"?>')
    for content in (xml, f'<html><meta charset="iso-8859-2">{body}'):
        assert read(tmp_path / "a", content.encode(encoding)).texts[-1] == "Ta zeď."
