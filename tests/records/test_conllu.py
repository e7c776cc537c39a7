"""What corpora and data sets both get from the one reader of CoNLL-U."""

import pytest

from clonetk import DataError
from clonetk.core.files import open_input
from clonetk.records.conllu import read_conllu


def line(number, form, lemma="_", head="_"):
    return "\t".join([str(number), form, lemma, "_", "_", "_", head, "_", "_", "_"]) + "\n"


GO_ON = line(1, "Go", "go") + line(2, "on", "on")


def forms(path):
    with open_input(path) as source:
        return [[token.form for token in sentence.tokens()] for sentence in read_conllu(source)]


@pytest.mark.parametrize(
    "content",
    [
        GO_ON + "\n" + GO_ON,
        GO_ON + GO_ON,
        (GO_ON + "\n" + GO_ON).replace("\n", "\t\t\n"),
        (GO_ON + GO_ON).replace("\n", "\t*\n"),
        GO_ON + "\ufeff# text = Go on\n" + line("0.1", "you") + GO_ON,
        GO_ON + '"# text = Go, on"\n' + line(1, '"Go"') + line(2, "on", head="?"),
        "# global.columns = FORM\nGo\non\n\nGo\non\n",
    ],
)
def test_sentences_read_alike_however_they_were_joined_or_saved(saved, content):
    assert forms(saved(content)) == [["Go", "on"], ["Go", "on"]]


def test_a_hash_or_a_quotation_mark_may_be_a_word(saved):
    content = '# global.columns = FORM LEMMA\n#\t#\n#tag\ttag\n"\t"\n""""\t_\n'
    assert forms(saved(content)) == [["#", "#tag", '"', '"']]


def test_a_multiword_token_holds_its_words(saved):
    content = "# sent_id = a\n" + line("1-2", "Du") + line(1, "De", "de") + line(2, "le", "le")
    with open_input(saved(content + line(3, "pain"))) as source:
        (sentence,) = read_conllu(source)
    du, pain = sentence.tokens()
    assert [(part.line, part.lemma) for part in du.parts] == [(3, "de"), (4, "le")]
    assert (du.lemma, pain.parts, sentence.comments) == ("", (), [("sent_id", "a")])


@pytest.mark.parametrize(
    "bad",
    [
        "3\tnow\n",
        "prose\n",
        line(3, "a\tb"),
        *(line(n, "now") for n in ("x", "_", "4-3", "9" * 5000)),
    ],
    ids=range(7),
)
def test_a_bad_line_is_named(saved, bad):
    with pytest.raises(DataError, match="line 3: a CoNLL-U line has a number and 10 columns"):
        forms(saved(GO_ON + bad))
