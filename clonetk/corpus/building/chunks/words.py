"""The tokens of each distinct chunk."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import compress, count

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, PAUSE, SENTENCE_END, Arrays, Ids, Longs
from clonetk.corpus.building.chunks.plain_words import plain_chunks
from clonetk.corpus.building.chunks.table import ChunkTable, packed
from clonetk.text.tokens import PUNCTUATION, Token, normalise, tokenise
from clonetk.text.unspaced import NO_SPACE

# No word takes these in at its edges, as it may an apostrophe.
_MARKS = '.,;:!?"“”()-—'


class ChunkWords:
    """Chunk c has the tokens from `edges[c]` up to `edges[c + 1]`."""

    def __init__(self, language: str | None) -> None:
        self.language = language
        self.ids = {"": SENTENCE_END, PUNCTUATION: PAUSE}
        self.written, self.written_edges = bytearray(), array("q", [0])
        """Each chunk in UTF-8 as it is shown, with the space after it if it has one."""
        self.edges = array("q", [0])
        self.codes = array("i")
        """Twice each token's id, plus one if it is written with a capital."""
        self.spans = array("i")
        """The start and end of each word in its chunk."""

    def __len__(self) -> int:
        return len(self.edges) - 1

    def add_many(self, chunks: Sequence[str]) -> Ids:
        """As `add_chunks` on an empty table, but quicker, and in another order. Gives their ids."""
        text = packed(chunks)
        plain = plain_chunks(text.tobytes(), self.language)
        forms = ChunkTable()
        numbers, _ = forms.add(plain.forms.tobytes())
        self.ids.update(zip(forms.distinct(), count(FIRST_WORD)))
        codes = np.full(len(plain.is_word), 2 * PAUSE, dtype=np.int32)
        codes[plain.is_word] = 2 * (numbers + FIRST_WORD) + plain.has_capital[plain.is_word]
        lengths = np.diff(np.flatnonzero(text == ord(" ")), prepend=-1)
        self.written += text[np.repeat(plain.is_plain, lengths)].tobytes()
        self.written_edges.frombytes(np.cumsum(lengths[plain.is_plain]).tobytes())
        self.edges.frombytes(plain.edges[1:].tobytes())
        self.codes.frombytes(codes.tobytes())
        self.spans.frombytes(plain.spans.tobytes())
        self.add_chunks(compress(chunks, (~plain.is_plain).tolist()))
        ids = np.empty(len(chunks), dtype=np.int32)
        ids[np.argsort(~plain.is_plain, kind="stable")] = np.arange(len(chunks))
        return ids

    def add_chunks(self, chunks: Iterable[str]) -> None:
        """Tokenise chunks. Most are one plain word, perhaps with punctuation around it."""
        ids, codes, spans = self.ids, self.codes, self.spans
        for chunk in chunks:
            opened = chunk.rstrip(_MARKS)
            word = opened.lstrip(_MARKS)
            if word.isalpha() and "ʼ" not in word:
                start, end = len(opened) - len(word), len(opened)
                if start:
                    codes.append(2 * PAUSE)
                word_id = ids.setdefault(normalise(word, self.language), len(ids))
                codes.append(2 * word_id + word[0].isupper())
                spans.append(start)
                spans.append(end)
                if end < len(chunk):
                    codes.append(2 * PAUSE)
                self.edges.append(len(codes))
                self.written += f"{chunk} ".encode()
                self.written_edges.append(len(self.written))
            elif chunk[-1] == NO_SPACE:
                self.add(chunk[:-1], tokenise(chunk[:-1], self.language))
            else:
                self.add(chunk + " ", tokenise(chunk, self.language))

    def add(self, written: str, tokens: Iterable[Token]) -> int:
        """Add a chunk with these tokens, and give its id."""
        for form, start, end in tokens:
            token_id = self.ids.setdefault(form, len(self.ids))
            if token_id == PAUSE:
                self.codes.append(2 * PAUSE)
            else:
                self.codes.append(2 * token_id + written[start].isupper())
                self.spans.extend((start, end))
        self.edges.append(len(self.codes))
        self.written += written.encode()
        self.written_edges.append(len(self.written))
        return len(self) - 1

    def token_counts(self, chunk_counts: Longs) -> Longs:
        """How often each token id occurs, given how often each chunk does."""
        weights = np.repeat(chunk_counts, np.diff(self.edges))
        return np.bincount(np.array(self.codes) >> 1, weights, len(self.ids)).astype(np.int64)

    def arrays(self) -> Arrays:
        return {
            "chunk_text": np.array(self.written, dtype=np.uint8),
            "chunk_edges": np.array(self.written_edges),
            "code_edges": np.array(self.edges),
            "codes": np.array(self.codes),
            "word_spans": np.array(self.spans).reshape(-1, 2),
        }
