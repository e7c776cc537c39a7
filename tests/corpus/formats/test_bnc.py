import pytest

from clonetk import DataError
from clonetk.corpus.formats.bnc import bnc_sentences


def read(tmp_path, xml):
    (path := tmp_path / "A00.xml").write_text(xml, encoding="utf-8")
    return list(bnc_sentences(path))


def test_nested_words_are_text_and_the_header_is_not(tmp_path):
    xml = (
        '<bncDoc><teiHeader><s n="0"><w>Title</w></s></teiHeader><wtext><p>'
        '<s n="1"><mw><w>Of </w><w>course</w></mw><c>, </c><hi><w>Zoé </w></hi><w>&amp; I</w></s>\n'
        '<s n="1343_1"><w>Yes</w><c>.</c>\n</s></p></wtext></bncDoc>'
    )
    assert read(tmp_path, xml) == [("1", "Of course, Zoé & I"), ("1343_1", "Yes.")]


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        ('<!DOCTYPE d [<!ENTITY a "b"><!ENTITY c "&a;&a;">]><d/>', "is not expanded"),
        ("<a>" * 101 + "</a>" * 101, "nested deeper"),
        ('<d>\n<s n="1">cut sho', "line 2: the XML is not well formed"),
    ],
)
def test_refusals(tmp_path, xml, cause):
    with pytest.raises(DataError, match=cause):
        read(tmp_path, xml)
