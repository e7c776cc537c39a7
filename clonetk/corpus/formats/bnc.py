"""The sentences of a document of the British National Corpus, XML edition."""

from collections.abc import Iterator

from clonetk.core.files import Input, PathLike, open_input
from clonetk.corpus.formats.reading import Document, Metadata, Passage, Reading, in_documents
from clonetk.corpus.formats.tei import OMISSION, header_facts
from clonetk.corpus.formats.xml import LINE, OPEN, HeldBytes, root_name, text_of, xml_parts

_MODES = {"wtext": "written", "stext": "spoken"}


def recognises(source: Input, opening: str) -> bool:
    return bool(root_name(opening)) and "<bncDoc" in opening


def read(source: Input, reading: Reading) -> Iterator[Document]:
    return in_documents(item for _, item in _contents(source, f" {OMISSION} "))


def bnc_sentences(path: PathLike) -> Iterator[tuple[str, str]]:
    """Each sentence's number, such as "3383" or "1343_1", and its text."""
    with open_input(path) as source:
        for number, item in _contents(source, omission=""):
            if isinstance(item, Passage):
                yield number, str(item.text)


def _contents(source: Input, omission: str) -> Iterator[tuple[str, Metadata | Passage]]:
    """The metadata, and then each sentence with its number."""
    held = HeldBytes()
    metadata: Metadata = {}
    turn: Metadata = {}
    for kind, element in xml_parts(source, held, lambda e: e.tag in ("s", "teiHeader")):
        name, attributes = element.tag, element.attrib
        if name in ("u", "sp"):
            turn = {"speaker": attributes["who"]} if kind == OPEN and "who" in attributes else {}
        elif name == "s":
            line, held.size = int(attributes[LINE]), 0
            for gap in (*element.iter("gap"), *element.iter("unclear")):
                gap.text = gap.text or ("" if len(gap) else omission)
            tokens = [(t, f) for t in element.iter() if t.tag in ("w", "c") and (f := text_of(t))]
            words = [(form, token.get("hw", "")) for token, form in tokens]
            tags = [token.get("c5", "") for token, _ in tokens]
            if (text := text_of(element)).replace(OMISSION, "").strip():
                passage = Passage(text, line, True, words, tags=tags, metadata=turn)
                yield attributes.get("n", ""), passage
        elif name == "bncDoc":
            metadata = {"id": attributes["xml:id"]} if "xml:id" in attributes else {}
        elif name == "teiHeader":
            metadata |= header_facts(element)
        elif name in _MODES and kind == OPEN:
            genre = {"genre": attributes["type"]} if "type" in attributes else {}
            yield "", metadata | genre | {"mode": _MODES[name]}
