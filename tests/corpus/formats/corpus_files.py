"""Reading a corpus file into plain values."""

from typing import NamedTuple

from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import open_corpus


class Read(NamedTuple):
    texts: list
    lines: list
    words: list
    metadata: list


def read(path, content=None, bad=None, **options):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    found = Read([], [], [], [])
    with open_corpus(path, CorpusOptions(**options), bad) as corpus:
        for document in corpus.documents(bad):
            found.metadata.append(dict(document.metadata))
            for passage in document.passages:
                found.texts.append("".join(passage.text))
                found.lines.append(passage.line)
                found.words.append(list(passage.words))
    return found
