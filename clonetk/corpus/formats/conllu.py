"""A corpus in CoNLL-U or CoNLL-U Plus: sentences as written, with their lemmas and tags."""

import re
from collections.abc import Iterator

from clonetk.core import DataError
from clonetk.core.files import Input
from clonetk.corpus.formats.reading import Document, Metadata, Passage, Reading, in_documents
from clonetk.records import reject
from clonetk.records.conllu import ConlluToken, read_conllu, text_by_space_after
from clonetk.text.spacing import spaced
from clonetk.text.tags import joined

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
    paragraph: Metadata = {}
    for sentence in read_conllu(source):
        document: Metadata | None = None
        own: Metadata = {}
        for key, value in sentence.comments:
            if key == "newdoc":
                document, paragraph = {}, {}
            elif named := _DOCUMENT_KEY.fullmatch(key):
                document, paragraph = (document or {}) | {named[1]: value}, {}
            elif key.startswith("newpar"):
                paragraph = {f"par_{key[7:] or 'id'}": value} if value else {}
            elif value and " " not in key and not key.startswith("global."):
                own["sent_id" if key == "id" else key] = value
        if document is not None:
            yield document
        try:
            tokens = sentence.tokens()
        except DataError as error:
            reject(reading.bad, error, sentence.written)
            continue
        if "speaker_id" in own:
            own.setdefault("speaker", own["speaker_id"])
        if tokens:
            yield _passage(own.pop("text", ""), tokens, paragraph | own)


def _passage(text: str, tokens: list[ConlluToken], metadata: Metadata) -> Passage:
    """The sentence's `# text`, or else its forms, spaced as `SpaceAfter` says if it is used."""
    forms, line = [token.form for token in tokens], tokens[0].line
    if not text:
        text = text_by_space_after(tokens) or spaced(forms)
    elif "".join(text.split()) != "".join("".join(forms).split()):
        tokens = []
    words = [(t.form, joined([part.lemma for part in t.parts or [t]])) for t in tokens]
    tags = [joined([part.tag for part in t.parts or [t]]) for t in tokens]
    return Passage(text, line, is_sentence=True, words=words, tags=tags, metadata=metadata)
