import gzip

import pytest
from corpus_files import read

from clonetk import DataError
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import open_corpus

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
        '<p>Of course<gap unit="figure"><desc>a mill</desc></gap>he came.</p>',
        "<p>Of co<choice>\n <sic>ru</sic>\n <corr>ur</corr>\n</choice>se he came.</p>",
        "<p>Of <choice><orig>course</orig><sic>coarse</sic></choice> he came.</p>",
        "<p>Of course <choice><sic>he</sic><corr/></choice> he came.</p>",
        "<p>Of <choice><abbr>c</abbr><expan>c<am>.</am>ourse</expan></choice> he came.</p>",
        "<p>Of <app><note>So A.</note><rdg>old</rdg><lem>course</lem></app> he came.</p>",
        '<p>Of course<app from="#a"><rdg>old</rdg></app> he came.</p>',
        "<p>Of course he c<subst>\n <del>o</del>\n <add>a</add>\n</subst>me.</p>",
        "<p>Of <restore><del>course</del></restore> he <supplied>came</supplied>.</p>",
        '<p>Of<pb n="2"/>course<cb/>he<fw type="catch">came</fw>came.</p>',
        '<p>Of cour-<fw>se</fw>\n<pb break="no"/><fw>Mill</fw>\n<lb break="no"/>se he came.</p>',
        '<p>Of cour<pc force="weak">-</pc><lb break="no"/>se he came.</p>',
        "<p>Of <ruby><rb>course</rb><rt>kors</rt></ruby> he came.</p>",
        "<s><w><w>Of</w> <w>course</w></w> <w>he</w> <w>came</w><pc>.</pc></s>",
        '<p>Of cour-<lb/>\n<note><figure/><lb/></note><pb break="no"/>se he came.</p>',
        "<p><c>O</c>f course he came.</p>",
        "<u>Of<vocal><desc>coughs</desc></vocal>course<pause/>he came <kinesic/>.</u>",
        "<u>Of <seg>course</seg> <seg>he</seg> came.</u>",
        "<u><seg>Of</seg> course he came.</u>",
        '<u><seg part="I">Of</seg> <incident/> <seg part="F">course he came.</seg></u>',
        "<p><seg>Of</seg> <seg>course he came.</seg></p>",
        '<p part="I">Of</p><p part="M">course</p><pb/><p part="F">he came.</p>',
        '<p next="#b">Of</p><p xml:id="b" prev="#a">course he came.</p>',
        '<p next="#absent">Of course he came.</p>',
        '<lg><l><s part="I">Of</s></l><l><s part="F">course he came.</s></l></lg>',
        '<s><w>Of</w><w>course</w><w>he</w><w join="right">came</w><pc>.</pc></s>',
        '<s><w>Of</w><w>course</w> <w>he</w><w>came</w>\n<pc join="left">.</pc></s>',
        "<s> <w>Of</w><w>cour<lb/>se</w><w>he</w><w>came</w><pc>.</pc> </s>",
        "<s><w>Of</w><c> </c><w>course </w><w>he</w> <w><m>ca</m>\n<m>me</m></w><c>.</c></s>",
        '<s><w>Of</w> <w next="#b">cour-</w><lb/><w prev="#a">se</w> <w>he</w> came.</s>',
        '<s><w next="#b">Of</w> <w prev="#a">course</w> <w>he</w> came.</s>',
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


@pytest.mark.parametrize("line_end", ["<lb/>", "\n  <lb/>", "<lb/>\n", "\n", "<pb/>"])
def test_the_corpus_decides_whether_a_hyphen_at_a_tei_lines_end_stays(indexed, line_end):
    body = "<p>Of cour-|se it is well-|known.</p><p>A well-known course.</p>".replace("|", line_end)
    index = indexed(tei(body))
    phrases = [index.encode(index.forms(text)) for text in ("of course", "well-known")]
    assert index.counts(phrases).tolist() == [1, 2]


def passages(tmp_path, xml):
    (path := tmp_path / "a.xml").write_text(xml, encoding="utf-8")
    with open_corpus(path, CorpusOptions(), None) as corpus:
        return [passage for document in corpus.documents(None) for passage in document.passages]


def turns(tmp_path, body):
    return [(p.metadata.get("speaker"), p.text) for p in passages(tmp_path, tei(body))]


def test_a_stage_direction_follows_the_speech_that_it_interrupts(tmp_path):
    body = """<stage>A yard.</stage><sp who="#ann #bo"><speaker>Both.</speaker>
    <l>We came by<stage>Aside.</stage>and</l><stage><p>They sit.</p></stage><l part="I">by.</l></sp>
    <sp><speaker><hi>Cook</hi>:</speaker><l part="F">Late <stage>sighs</stage>, too.</l></sp>
    <p>The end.</p>"""
    assert turns(tmp_path, body) == [
        (None, "A yard."),
        ("ann; bo", "We came by and by."),
        (None, "Aside."),
        (None, "They sit."),
        ("Cook", "Late, too."),
        (None, "sighs"),
        (None, "The end."),
    ]


def test_an_utterances_segments_are_paragraphs(tmp_path):
    body = """<note type="speaker">The Chair</note><u who="#chair"><seg>Item one</seg>
    <kinesic><desc>Applause</desc></kinesic><seg>Item two</seg></u><u><seg>Hear, hear</seg></u>"""
    expected = [("chair", "Item one"), ("chair", "Item two"), (None, "Hear, hear")]
    assert turns(tmp_path, body) == expected


def test_only_its_own_speaker_finishes_an_utterance(tmp_path):
    body = """<u who="#a" next="#u3">By and</u><u who="#b">Yes?</u>
    <u who="#a" xml:id="u3" next="#u4">large</u><u who="#b" xml:id="u4">fine</u>"""
    assert sorted(turns(tmp_path, body)) == [("a", "By and large"), ("b", "Yes?"), ("b", "fine")]


@pytest.mark.parametrize(
    ("body", "texts"),
    [
        ("<p>Out of<gap><desc>a blot</desc></gap>hand</p><gap/>", ["Out of […] hand"]),
        ("<p>Out of <formula>x</formula> hand</p>", ["Out of […] hand"]),
        ("<p><cit><quote>Out of</quote><bibl>Hand</bibl></cit></p>", ["Out of", "Hand"]),
        ('<p>In <ref target="#year">1851</ref></p>', ["In 1851"]),
        ("<l>By and by</l><l>...and then</l>", ["By and by ...and then"]),
        ("<s><w>Out</w><w>of</w><gap/><w>hand</w></s>", ["Out of […] hand"]),
        ("<p>Out of <figure><head>A mill</head></figure> hand</p>", ["Out of hand", "A mill"]),
        ('<p>Anglo-<lb break="no"/>Saxon TA-<lb break="no"/>LES</p>', ["Anglo-Saxon TALES"]),
        ('<s><w>Pre-</w>\n<w>and</w>\n<w join="right">post</w><pc>.</pc></s>', ["Pre- and post."]),
        (
            "<p>It ran<floatingText><body><p>Dear Bo</p></body></floatingText>She wept</p>",
            ["It ran", "Dear Bo", "She wept"],
        ),
    ],
)
def test_what_interrupts_a_text(tmp_path, body, texts):
    assert read(tmp_path / "a.xml", tei(body)).texts == texts


def test_tokens_keep_their_tags(tmp_path):
    body = """<u who="#a"><seg><s>
      <name><w lemma="eau" pos="NC" msd="UPosTag=NOUN|Number=Sing">Eau</w></name>
      <w join="right">du
        <w norm="de" lemma="de"/>
        <w norm="le" lemma="le"/>
      </w>
      <pc pos="PONCT">,</pc>
      <w><w lemma="parce">parce</w> <w lemma="que">que</w></w>
      <w lemma="venir" pos="V" part="I">ve-</w><lb/><w part="F">nu</w>
      <linkGrp><link target="#a #b"/></linkGrp>
    </s></seg></u>"""
    [found] = passages(tmp_path, tei(body))
    assert (found.text, found.is_sentence) == ("Eau du, parce que venu", True)
    assert [lemma for _, lemma in found.words] == ["eau", "", "", "parce", "que", "venir"]
    assert (found.tags, found.metadata) == (["NOUN", "", "PONCT", "", "", "V"], {"speaker": "a"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<text><p>Edited</p></text>", "Edited"),
        ("<text><p/></text>", "As written"),
        ("", "As written"),
    ],
)
def test_a_transcript_of_the_pages_is_read_only_if_it_is_alone(tmp_path, text, expected):
    pages = "<sourceDoc><surface><line>As</line><line>written</line></surface></sourceDoc>"
    found = read(tmp_path / "a.xml", f"<TEI>{HEADER.format('Old')}{pages}{text}</TEI>")
    assert (found.texts, [about["year"] for about in found.metadata]) == ([expected], ["1851"])


EDITION = '<bibl type="originalSource"><date when="1970"/></bibl>'


@pytest.mark.parametrize(
    ("source", "profile", "events", "year"),
    [
        (EDITION, "", "", "1970"),
        (
            EDITION,
            "",
            '<event type="print" when="1803"/><event type="premiere" when="1801"/>',
            "1801",
        ),
        (
            EDITION,
            "",
            '<event type="print" when="1803"/><event type="written" from="1790"/>',
            "1790",
        ),
        (EDITION, "", '<event type="premiere" when="-0405"/>', "-405"),
        (EDITION, "", '<event type="battle" when="1066"/>', "1970"),
        (EDITION, '<creation date="0000">Unknown</creation>', "", "1970"),
        (
            EDITION,
            '<settingDesc><setting><date when="1969-05-02"/></setting></settingDesc>',
            "",
            "1969",
        ),
        (
            EDITION,
            '<correspDesc><correspAction type="sent"><date>1820</date>'
            "</correspAction></correspDesc>",
            "",
            "1820",
        ),
        ('<bibl><date>1970</date><date type="premiere" when="1801"/></bibl>', "", "", "1801"),
        ('<bibl><date>1870</date><date type="firstPublication">1850</date></bibl>', "", "", "1850"),
        ("<bibl><author>Lind, <date>1799</date></author><date>1851</date></bibl>", "", "", "1851"),
        ('<bibl type="digitalSource"><date>2014</date></bibl>', "", "", None),
        ("<p>Typed from an old edition.</p>", "", "", None),
        (f'<bibl><author><date type="birth">1799</date></author></bibl>{EDITION}', "", "", "1970"),
        ("<bibl><editor><date>1799</date></editor><date>1851</date></bibl>", "", "", "1851"),
        ("<listPerson><person><date>1799</date></person></listPerson>", "", "", None),
        ("<msDesc><acquisition><date>1950</date></acquisition></msDesc>", "", "", None),
        ('<bibl type="digitalSource"><date type="accessed">2014</date></bibl>', "", "", None),
        (f'{EDITION}<listEvent><event type="print" when="1803"/></listEvent>', "", "", "1803"),
        (EDITION, "<creation>After a tale of 1720, in <date>1851</date></creation>", "", "1851"),
        ("<p>Born digital.</p>", "", "", "2020"),
    ],
)
def test_a_works_own_date_comes_before_its_editions(tmp_path, source, profile, events, year):
    xml = f"""<TEI><teiHeader><fileDesc><publicationStmt><date type="creation" when="2020"/>
    </publicationStmt>
    <sourceDesc>{source}</sourceDesc></fileDesc><profileDesc>{profile}</profileDesc></teiHeader>
    <standOff><listEvent>{events}</listEvent></standOff><text><p>Rain.</p></text></TEI>"""
    assert read(tmp_path / "a.xml", xml).metadata[0].get("year") == year


def test_a_corpus_in_several_files_is_read_once(tmp_path, caplog):
    namespace = 'xmlns="http://www.tei-c.org/ns/1.0"'
    files = {
        "all.xml": f'<teiCorpus {namespace}><teiHeader/><xi:include href="day.xml"/></teiCorpus>',
        "day.xml": tei("<p>Rain.</p>"),
        "part.xml": f"<div {namespace}><p>Snow.</p></div>",
        "people.xml": f"<listPerson {namespace}><person><name>Ann</name></person></listPerson>",
    }
    for name, xml in files.items():
        (tmp_path / name).write_text(xml)
    assert read(tmp_path).texts == ["Rain.", "Snow."]
    assert "all.xml includes other files" in caplog.text


def test_notes_are_counted(tmp_path, caplog):
    caplog.set_level("INFO", "clonetk")
    assert read(tmp_path / "a", tei("<p>Rain<note>A wet spring</note>.</p>")).texts == ["Rain."]
    assert "Left out 3 words of notes" in caplog.text


@pytest.mark.parametrize("name", ["p", "teiHeader", "choice", "stage", "sourceDoc"])
def test_what_must_be_held_whole_has_a_limit(tmp_path, monkeypatch, name):
    monkeypatch.setattr("clonetk.corpus.formats.xml._MOST_HELD", 2**17)
    assert len(read(tmp_path / "a.xml", tei(f"<p>{'Rain. ' * 200}</p>" * 200)).texts) == 200
    with pytest.raises(DataError, match="no paragraph ends within the limit"):
        read(tmp_path / "b.xml", f"<TEI><{name}>{'<hi>Rain.</hi>' * 9000}</{name}></TEI>")


def test_bnc_keeps_speakers_tags_and_omissions(tmp_path):
    xml = """<bncDoc><stext><u who="PS1"><s n="1"><w c5="VVB">Ask </w><gap desc="name"/>
    <w c5="AV0">now</w></s><s n="2"><unclear/></s></u><s n="3"><w>Yes</w></s></stext></bncDoc>"""
    found = [(p.text, p.tags, p.metadata) for p in passages(tmp_path, xml)]
    assert found == [("Ask […] now", ["VVB", "AV0"], {"speaker": "PS1"}), ("Yes", [""], {})]


def test_the_declared_encoding_is_used(tmp_path):
    xml = tei("<p>A cœur for 9 €.</p>", '<?xml version="1.0" encoding="ISO-8859-15"?>')
    assert read(tmp_path / "a.xml", xml.encode("iso8859-15")).texts == ["A cœur for 9 €."]


def test_parts_that_are_never_finished_are_all_read(tmp_path):
    body = "".join(f'<p next="#absent{n}">No. {n}</p>' for n in range(40))
    body += '<p part="I">By and</p><p part="F">by</p>'
    expected = [*(f"No. {n}" for n in range(40)), "By and by"]
    assert sorted(read(tmp_path / "a.xml", tei(body)).texts) == sorted(expected)


@pytest.mark.parametrize("encoding", ["iso8859-2", "utf-8"])
def test_a_declared_encoding_counts_unless_the_file_is_utf8(tmp_path, encoding):
    xml = tei(f"<p>{'a ' * 900}</p><p>Ta zeď.</p>", '<?xml version="1.0" encoding="ISO-8859-2"?>')
    assert read(tmp_path / "a", xml.encode(encoding)).texts[-1] == "Ta zeď."


def test_nobody_speaks_a_stage_direction(tmp_path):
    body = """<stage who="#ann">Enter Ann.</stage><sp who="#bo"><p>Hush.</p>
    <stage who="#bo"><p>He hides.</p></stage></sp>"""
    assert turns(tmp_path, body) == [(None, "Enter Ann."), ("bo", "Hush."), (None, "He hides.")]


def test_a_title_page_needs_no_element_around_it(tmp_path):
    xml = """<TEI><text><front><docTitle><titlePart>Rain</titlePart></docTitle>
    <docDate>1851</docDate><docAuthor>Ada Lind</docAuthor><performance><p>Staged.</p></performance>
    <div type="preface"><p>Dear reader</p></div></front></text></TEI>"""
    assert read(tmp_path / "a.xml", xml).texts == ["Dear reader"]


def test_each_scheme_of_classes_is_a_field(tmp_path):
    xml = """<TEI><teiHeader><profileDesc><textClass>
    <classCode scheme="urn:a#main">Prose</classCode>
    <classCode scheme="urn:a#sub">Travel</classCode><classCode scheme="DDC">910</classCode>
    </textClass></profileDesc></teiHeader><text><p>Rain.</p></text></TEI>"""
    expected = {"main": "Prose", "sub": "Travel", "class": "910"}
    assert read(tmp_path / "a.xml", xml).metadata == [expected]


def test_a_passage_starts_at_the_line_of_its_first_word(tmp_path):
    body = "<p>\n\nOne</p>\n<p><note>A\nB</note>\nTwo</p>\nThree<s>\n<w>Four</w></s>"
    assert read(tmp_path / "a.xml", tei(body)).lines == [3, 6, 7, 8]


def test_the_letters_of_old_german_print_match_todays(indexed):
    index = indexed(tei("<p>In die Ha\u0364n-<lb/>de de\ua75b Wei\u017fen, in die Hände.</p>"))
    phrases = [index.encode(index.forms(text)) for text in ("die Hände", "der Weisen")]
    assert index.counts(phrases).tolist() == [2, 1]
