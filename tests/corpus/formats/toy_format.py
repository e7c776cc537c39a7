"""A toy corpus format: a play, whose lines are `SPEAKER> sentence`."""

from clonetk.corpus.formats.reading import Document, Passage

TITLE = "a play"
SUFFIXES = (".play",)


def recognises(source, opening):
    return opening.startswith("#play\n")


def read(source, reading):
    for number, line in enumerate(source.lines(), 1):
        speaker, _, text = line.partition("> ")
        if text:
            yield Document([Passage(text, number, is_sentence=True)], {"speaker": speaker})
