"""A corpus in CoNLL-U or CoNLL-U Plus: sentences as written, with their lemmas."""

import re
from collections.abc import Iterator

from clonetk.core import DataError
from clonetk.core.files import Input
from clonetk.corpus.formats.reading import Document, Metadata, Passage, Reading, in_documents
from clonetk.records import reject
from clonetk.records.conllu import ConlluToken, read_conllu, text_by_space_after
from clonetk.text.spacing import spaced

_WORD_LINE = re.compile(r"[0-9]+(?:[-.][0-9]+)?(?:\t[^\t]*){9}")
_DOCUMENT_KEY = re.compile(r"(?:newdoc[ _]|meta::)(.+)")


def recognises(source: Input, opening: str) -> bool:
    """Whether it names its columns, or begins with a sentence's first word in ten columns."""
    if re.match(r"\s*#\s*global\.columns\s*=", opening):
        return True
    first = re.search(r"^(?!#).*\S.*", opening, re.MULTILINE)
    return bool(first and _WORD_LINE.fullmatch(first[0]))


def read(source: Input, reading: Reading) -> Iterator[Document]:
    """A multiword token (French "du") stands for its parts, and empty nodes are not text."""
    return in_documents(_contents(source, reading))


def _contents(source: Input, reading: Reading) -> Iterator[Metadata | Passage]:
    for sentence in read_conllu(source):
        metadata: Metadata | None = None
        for key, value in sentence.comments:
            if key == "newdoc":
                metadata = {}
            elif named := _DOCUMENT_KEY.fullmatch(key):
                metadata = (metadata or {}) | {named[1]: value}
        if metadata is not None:
            yield metadata
        try:
            tokens = sentence.tokens()
        except DataError as error:
            reject(reading.bad, error, sentence.written)
            continue
        if tokens:
            yield _passage(dict(sentence.comments).get("text", ""), tokens)


def _passage(text: str, tokens: list[ConlluToken]) -> Passage:
    """The sentence's `# text`, or else its forms, spaced as `SpaceAfter` says if it is used."""
    forms = [token.form for token in tokens]
    words = [(token.form, token.lemma) for token in tokens]
    if not text:
        text = text_by_space_after(tokens) or spaced(forms)
    elif "".join(text.split()) != "".join("".join(forms).split()):
        words = []
    return Passage(text, tokens[0].line, is_sentence=True, words=words)
