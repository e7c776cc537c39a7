from clonetk.corpus.formats import FORMATS, CorpusFormat
from clonetk.corpus.formats.reading import Document, Passage

PLAY = "#play\nANNA> So here you are. At last\nBEN> And at last I may sit down\n"


def read_play(source, reading):
    """A toy format, whose lines are `SPEAKER> sentence`."""
    for number, line in enumerate(source.lines(), 1):
        speaker, _, text = line.partition("> ")
        if text:
            yield Document([Passage(text, number, is_sentence=True)], {"speaker": speaker})


def test_a_format_takes_one_function_and_one_line(cli, saved, monkeypatch):
    play = CorpusFormat("a play", read_play, lambda _, opening: opening.startswith("#play\n"))
    monkeypatch.setitem(FORMATS, "play", play)
    found = cli("find", saved(PLAY), "--min-words", 0, stdin="at last\n").records
    sentences = [record["sentence"] for record in found]
    assert sentences == ["So here you are. At last", "And at last I may sit down"]
