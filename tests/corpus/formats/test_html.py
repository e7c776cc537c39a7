import pytest
from corpus_files import read

from clonetk import reading_as

SENTENCE = "The bus was of course late."
OTHER = "Thank you all for reading this rather long and winding page."


@pytest.fixture
def texts(tmp_path):
    return lambda page, name="a.html": read(tmp_path / name, page).texts


def test_text_lines_and_metadata(tmp_path):
    page = """<!doctype html><html lang=en><title>A page</title><meta name=author content=Ann>
    <script>let a = "<p>no</p>"</script><header>Site</header><nav><a>Home</a></nav>
    <p>Of <b>cour</b>se<!-- no --> he<br>
    came<sup class="reference">[1]</sup> &amp; went.
    <p>Café<span hidden>no</span> too<div class="wide footer">Rights</div>Last
    </body></html><p>After"""
    found = read(tmp_path / "page", page)
    assert found.texts == ["Of course he came & went.", "Café too", "Last", "After"]
    assert found.lines[:2] == [3, 5]
    assert found.metadata == [{"title": "A page", "language": "en", "author": "Ann"}]


@pytest.mark.parametrize(
    "words",
    [
        '<a class="reference external" href="b.html">of course</a>',
        '<span class="menu">of</span> <em id="header">course</em>',
        "of <button>course</button>",
        "of cou<wbr>rse",
        "of<img src=a.png>course",
        "of<svg><text>logo</text></svg>course",
        "of <del>coarse</del><ins>course</ins>",
        'of <span style="DISPLAY: None">no </span>course',
        'of <span hidden="until-found">course</span>',
        "of <ruby>cou<rt>a<rb>rse<rt>b</ruby>",
        'of<sup>12</sup> course<a href="#n">[3]</a>',
        'of <span class="pagenum">[Pg 4]</span>course<a role="doc-noteref">a</a>',
        "of</br>course",
        'of course<a href="#fn1">1</a>',
        'of course<a class="footnote-anchor" href="#n">1</a>',
        'of course<a class="sdendnoteanc" href="#sdendnote1sym"><sup>i</sup></a>',
        'of course<a href="#_edn1"><span class=MsoEndnoteReference>[i]</span></a>',
        'of <a href="#fn1">course</a><span class="screen-reader-text">opens a tab</span>',
        "of <math><mi>course</mi><annotation>tex</annotation></math>",
    ],
)
def test_inline_elements(texts, words):
    assert texts(f"<p>The bus was {words} late.</p>") == [SENTENCE]


@pytest.mark.parametrize(
    "frame",
    [
        "<header><article>{}</article></header>",
        '<div class="page sidebar"><article>{}</article></div>',
        '<div id="nav"><div role="main">{}</div></div>',
        '<div style="display: none"><main>{}</main></div>',
        "<article><header>{}</header></article>",
        '<main><div class="header">{}</div></main>',
        '<section id="navigation">{}</section>',
        '<table><tr class="header"><th>{}</table>',
        "<nav><div>Home</nav>{}",
        "<aside><article>Read this too</article></aside>{}",
        '<div class="sidebar"><article>More</article></div><article>{}</article>',
        "{}<footer>Rights</footer><noscript>Turn on scripts</noscript><video>No video</video>",
        '{}<ol class="references"><li>A book</ol><div class="footnotes">A note</div>',
        "{}<div class=footer>" + "All rights reserved. " * 9 + "</div>",
        "<p class=MsoToc1>Start</p>{}<div id=ftn1><p class=MsoFootnoteText>By Word</div>",
        '{}<div id="sdfootnote1"><p><a class="sdfootnotesym">1</a>By LibreOffice</div>',
        '<div>{}</div><div><p><a href="#ftnt_ref1">[1]</a> By Google<p>Docs</div>',
        '{}<div><p><a href="#cmnt_ref1">[a]</a>A comment</div>',
        "<title>A page</title><article>{}</article>",
        "<dialog open>{}</dialog><dialog>Closed</dialog>",
    ],
)
def test_the_text_is_told_from_what_surrounds_it(texts, frame):
    assert texts(frame.format(f"<p>{SENTENCE}</p>") + f"<p>{OTHER}") == [SENTENCE, OTHER]


@pytest.mark.parametrize(
    "opening", ['<div class="wide sidebar">', "<header>", "<body hidden>", "<div class=sidenotes>"]
)
def test_what_holds_the_whole_text_is_kept(texts, opening):
    assert texts(f"{opening}<nav><a href=a>Home</a></nav><p>{SENTENCE}") == [SENTENCE]


def test_paragraphs_end_where_a_browser_ends_them(texts):
    page = "<font><p>of </font>course</p>1<sup>st</sup><br> <br>b<nav>x</nav>c<pre>d\ne\n\nf</pre>"
    assert texts(page) == ["of course", "1st", "b", "c", "d e", "f"]
    assert texts('a<span style="display: block">b</span>c') == ["a", "b", "c"]
    assert texts('<html style="display:inline">a <div style="display: inline;">b</div>') == ["a b"]
    assert texts('a<div style="display: inline-block">b</div>') == ["a", "b"]
    assert texts('<div style="white-space: pre-wrap">a\nb\n\nc</div>') == ["a b", "c"]


def test_deep_nesting_loses_nothing(texts):
    assert texts("<font>" * 400 + "<p>One<p>Two") == ["One", "Two"]
    assert texts("<div>" * 5000 + "One") == ["One"]


def test_xhtml_has_empty_elements_and_cdata(tmp_path):
    page = """<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml" xml:lang="en"><head>
    <title/><script src="a.js"/></head><body><p>One<span class="pagenum"/><br/><![CDATA[<two>]]>"""
    found = read(tmp_path / "a", page + "</p></body></html>")
    assert (found.texts, found.metadata) == (["One <two>"], [{"language": "en"}])


def test_what_is_left_out_is_counted_once(texts, caplog):
    caplog.set_level("INFO", "clonetk")
    assert texts("<script>a b</script><nav>Home <nav>About us</nav></nav><p>Rain.") == ["Rain."]
    assert "Left out 3 words of notes" in caplog.text


@pytest.mark.parametrize(
    ("opening", "text", "encoding"),
    [
        ('<meta charset="iso-8859-15">', "2 € an œuf", "iso8859-15"),
        ("<META HTTP-EQUIV=content-type CONTENT='text/html; charset=latin2'>", "zeď", "iso8859-2"),
        ("<meta charset=iso-8859-1>", "“Œuf”", "cp1252"),
        ("<meta charset=us-ascii>", "café", "cp1252"),
        ("<meta charset=gb2312>", "朱镕基", "gbk"),
        ("<meta charset=x-sjis>", "①の話", "cp932"),
        ("<meta charset=tis-620>", "ไทย…", "cp874"),
        ("<meta charset=iso-2022-jp>", "日本語", "iso2022-jp"),
        ("<!-- <meta charset=koi8-r> --><meta charset=cp1251>", "да", "cp1251"),
        (f"<style>{' ' * 3000}</style><meta charset=iso-8859-15>", "2 €", "iso8859-15"),
        ('<?xml version="1.0" encoding="ISO-8859-15"?><html>', "2 €", "iso8859-15"),
        ("<meta charset=utf-16>", "café", "utf-8"),
        ("<meta charset=iso-8859-2>", "zeď", "utf-8"),
        ("<meta charset=iso-8859-2>", "zeď", "utf-8-sig"),
        ("<meta charset=iso-8859-2>", "zeď", "utf-16"),
    ],
    ids=lambda value: value[-30:],
)
def test_the_encoding_is_the_declared_one(texts, caplog, opening, text, encoding):
    assert texts(f"{opening}<p>{text}".encode(encoding)) == [text]
    assert "is read as" not in caplog.text


def test_the_xml_declaration_comes_first_only_in_xhtml(texts):
    page = b'<?xml version="1.0" encoding="ISO-8859-15"?><html><meta charset="latin1"/>2 \xa4'
    assert (texts(page, "a.xhtml"), texts(page, "a.html")) == (["2 €"], ["2 ¤"])


def test_a_declared_encoding_holds_for_an_accent_after_the_first_block(texts):
    assert texts(b"<meta charset=iso-8859-15>" + b" " * 2**20 + b"2 \xa4") == ["2 €"]


@pytest.mark.parametrize("opening", ["<meta charset=utf-8>", "<p>"])
def test_a_stray_byte_does_not_change_the_encoding(texts, opening):
    assert texts(f"{opening}Déjà vu ".encode() + b"\xc3") == ["Déjà vu \ufffd"]


def test_a_false_declaration_gives_way(texts):
    text = "He broke the ice at the café."
    assert texts(f"<meta charset=utf-8><p>{text}".encode("cp1252")) == [text]
    with reading_as("cp852"):
        assert texts("<meta charset=latin1>zeď".encode("cp852")) == ["zeď"]
