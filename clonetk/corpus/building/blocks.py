"""Documents as one stream of UTF-8 blocks, and what must be remembered about each passage."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import orjson

from clonetk.core import DataError
from clonetk.corpus.building.chunks.table import PASSAGE_END
from clonetk.corpus.document import Document, Passage
from clonetk.text.unspaced import NO_SPACE, has_unspaced, mark_words

LONGEST_CHUNK = 1 << 20
_BLOCK = 1 << 20
_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u200a\u200b\u202f\u3000\ufeff"
_PLAIN = dict.fromkeys(_SPACES, " ") | {"\x85": "\n", "\u2028": "\n", "\u2029": "\n\n"}
_ASCII = bytes(range(128))
_BOUNDARIES = " \n\t"
_UNSPACED_STOPS = ("。", "，")
_PASSAGE_END = PASSAGE_END.encode()


class Passages:
    """Reads documents. Its columns have an item for each passage, or for each document."""

    def __init__(self, file_names: Sequence[str]) -> None:
        self.file_names = file_names
        self.lines = array("q")
        self.spans_lines, self.is_sentence = bytearray(), bytearray()
        self.lemmas: Counter[tuple[str, str]] = Counter()
        """How often the corpus gives each form each lemma."""
        self.is_finished = False
        self.forget_finished()

    def forget_finished(self) -> None:
        """Between two blocks, drop all documents, and all passages but the one being read."""
        del self.lines[:-1], self.spans_lines[:-1], self.is_sentence[:-1]
        self.document_passages, self.document_files = array("q", [0]), array("i")
        self.metadata_text, self.metadata_edges = bytearray(), array("q", [0])

    def blocks(self, documents: Iterable[Document], most: int = _BLOCK) -> Iterator[bytes]:
        """The text in blocks that end where a chunk ends, with PASSAGE_END after each passage.

        A block has about a mebibyte, or `most` bytes if that is less.
        """
        pending, size = bytearray(), min(most, _BLOCK)
        for document in documents:
            for passage in document.passages:
                self._note(passage)
                for data in _split(_encoded(passage, self.file_names[document.file]), size):
                    if len(pending) >= size:
                        yield bytes(pending)
                        pending.clear()
                    pending += data
                pending += _PASSAGE_END
            self.document_passages.append(len(self.lines))
            self.document_files.append(document.file)
            if document.metadata:
                self.metadata_text += orjson.dumps(dict(document.metadata))
            self.metadata_edges.append(len(self.metadata_text))
        self.is_finished = True
        yield bytes(pending)

    def _note(self, passage: Passage) -> None:
        self.lines.append(passage.line)
        self.spans_lines.append(passage.spans_lines)
        self.is_sentence.append(passage.is_sentence)
        if passage.words:
            self.lemmas.update(passage.words)


def _split(texts: Iterable[bytes], size: int) -> Iterator[bytes]:
    for data in texts:
        start = 0
        while len(data) - start > 2 * size and (end := data.find(b" ", start + size) + 1):
            yield data[start:end]
            start = end
        yield data[start:]


def _encoded(passage: Passage, name: str) -> Iterable[bytes]:
    text = passage.text
    if isinstance(text, str) and (len(text) <= _BLOCK or passage.words):
        return [_prepared(text, (form for form, _ in passage.words))]
    return _whole_chunks([text] if isinstance(text, str) else text, name)


def _whole_chunks(texts: Iterable[str], name: str) -> Iterator[bytes]:
    """The prepared text in pieces of a mebibyte or two, cut only between words."""
    rest = ""
    for text in texts:
        for start in range(0, len(text), _BLOCK):
            block = rest + text[start : start + _BLOCK]
            cut = max(map(block.rfind, _BOUNDARIES)) + 1
            if len(block) - cut > LONGEST_CHUNK:
                cut = _cut_unspaced(block, name)
            is_unspaced = block[:cut].endswith(_UNSPACED_STOPS)
            yield _prepared(block[:cut]) + (f"{NO_SPACE} ".encode() if is_unspaced else b"")
            rest = block[cut:]
    yield _prepared(rest)


def _cut_unspaced(block: str, name: str) -> int:
    """Where to cut a long text that has no plain space: after another kind of space, or a stop."""
    cut = max(map(block.rfind, [*_PLAIN, *_UNSPACED_STOPS])) + 1
    if len(block) - cut > LONGEST_CHUNK:
        cause = f"more than the limit of {LONGEST_CHUNK:,} characters pass without a space"
        raise DataError(cause, "Give text with spaces between its words.", name)
    return cut


def _prepared(text: str, forms: Iterable[str] = ()) -> bytes:
    """UTF-8 with plain white space, in which the words of unspaced scripts stand apart too."""
    text = text.replace(PASSAGE_END, " ").replace(NO_SPACE, " ")
    data = text.encode(errors="replace")
    if text.isascii():
        return data
    # English has few characters outside ASCII, so looking at those alone is much quicker.
    others = data.translate(None, _ASCII).decode()
    if has_unspaced(others):
        data = mark_words(text, forms).encode(errors="replace")
    for odd, plain in _PLAIN.items():
        if odd in others:
            data = data.replace(odd.encode(), plain.encode())
    return data
