"""A corpus's whole text with occurrences put in their places, for `export --text`.

The sentences are those of the index, in which `find` and `tag` looked. The index keeps neither
paragraphs nor the corpus's own tokens, so the files are read again beside it. The two readings
differ only in white space, so a place in both is a count of visible characters.
"""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise, takewhile
from operator import eq
from pathlib import Path
from typing import Any

import numpy as np

from clonetk.core import DataError, excerpt
from clonetk.core.files import open_input
from clonetk.corpus.formats import format_named, format_of
from clonetk.corpus.formats.reading import Passage
from clonetk.corpus.index import Index
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import Corpus, CorpusReader, open_corpus
from clonetk.corpus.store import any_index_of
from clonetk.idioms.formats.cupt import placed_words
from clonetk.records import BadRows, where
from clonetk.records.conllu import ConlluSentence, read_conllu
from clonetk.report.export.marks import (
    MarkedSentence,
    PlacedWord,
    mark_of,
    place_of,
    without_repeated_marks,
)
from clonetk.report.export.page import check_page_size
from clonetk.report.settings import ExportArguments
from clonetk.text.sentences import PIECE
from clonetk.text.spacing import aligned

_VISIBLE = re.compile(r"[^\s\u200b\ufeff]")
_INVISIBLE = re.compile(r"[\s\u200b\ufeff]+")
_WRAPPED_SHARE = 0.2
"""A text is hard-wrapped if this share of its lines begin inside a sentence."""
_LONGEST_PARAGRAPH = 3000
"""Characters, after which a text that shows no paragraphs is given a new one."""
_FIX = "Give --text the corpus that was searched, unchanged, and the same flags for reading it."


def marked_corpus(
    records: Sequence[Mapping[str, Any]], asked: ExportArguments
) -> tuple[list[MarkedSentence], str | None]:
    """Every sentence of the corpus with its marks, and the corpus's language."""
    with open_corpus(asked.text, asked.only(CorpusOptions), asked.bad) as corpus:
        index = any_index_of(corpus, None, asked.bad)
        if asked.to == "html":
            check_page_size(int(index.document_words.sum()))
        sentences = list(_corpus_sentences(corpus, index, asked.bad))
        return _with_marks(sentences, records, index), index.language


def _corpus_sentences(
    corpus: Corpus, index: Index, bad: BadRows | None
) -> Iterator[MarkedSentence]:
    """Every sentence of the corpus, in order and unmarked."""
    stored = _stored_sentences(index)
    reader = CorpusReader(corpus, bad and BadRows(bad.skip))
    # A page is passed on to others, so it shows no more of a path than tells the files apart.
    folder = os.path.commonpath([os.path.dirname(os.path.abspath(name)) for name in corpus.names])
    for number, name in enumerate(corpus.names):
        short = os.path.relpath(name, folder)
        conllu = _conllu_sentences(corpus, number)
        for document in reader.documents([number]):
            for passage in document.passages:
                known = {**document.metadata, **passage.metadata}
                title = ", ".join(filter(None, map(known.get, ("title", "author")))) or short
                place = {"source": name}
                if sentence_id := known.get("sent_id") or known.get("source_sent_id"):
                    place["sentence_id"] = sentence_id
                for sentence in _sentences_of(passage, stored, conllu.get(passage.line)):
                    yield sentence._replace(
                        place=place | sentence.place, title=title, speaker=known.get("speaker", "")
                    )


def _stored_sentences(index: Index) -> Iterator[tuple[str, int]]:
    for shard in index.shards.in_turn():
        for number, line in enumerate(shard["sentence_lines"].tolist()):
            if _VISIBLE.search(text := shard.sentence(number)):
                yield text, line


def _conllu_sentences(corpus: Corpus, number: int) -> dict[int, ConlluSentence]:
    """The sentences of a CoNLL-U file, by each line at which their text may begin."""
    with open_input(corpus.paths[number]) as source:
        source.name, stated = corpus.names[number], corpus.options.corpus_format
        if (format_named(stated) if stated else format_of(source)) != "conllu":
            return {}
        return {line: each for each in read_conllu(source) for line, _ in each.lines}


def _sentences_of(
    passage: Passage, stored: Iterator[tuple[str, int]], conllu: ConlluSentence | None
) -> Iterator[MarkedSentence]:
    """Take a passage's sentences from `stored`, and give them its paragraphs and tokens."""
    breaks, size = _line_breaks("".join(passage.text))
    words = deque(_own_words(passage))
    starts: dict[int, tuple[str, int]] = {}
    end, opened = 0, 0
    while end < size:
        starts[end] = next(stored)
        end += len(_INVISIBLE.sub("", starts[end][0]))
    is_wrapped = len(breaks.keys() - {*starts, size}) >= _WRAPPED_SHARE * len(breaks)
    for start, (text, line) in starts.items():
        is_after_break = start in breaks and not (is_wrapped and breaks[start])
        if opens := is_after_break or start - opened > _LONGEST_PARAGRAPH:
            opened = start
        at = [found.start() for found in _VISIBLE.finditer(text)] if words else []
        end = start + len(at)
        own = []
        while words and words[0].span[0] < end:
            first, last = (word := words.popleft()).span
            own.append(word._replace(span=(at[first - start], at[min(last, end) - 1 - start] + 1)))
        yield MarkedSentence(text, {"line": str(line)}, [], own, conllu, opens_paragraph=opens)


def _line_breaks(text: str) -> tuple[dict[int, bool], int]:
    """Where each line starts, with whether the one before was full, and the text's size."""
    lines = re.split("[\n\x85\u2028\u2029]", text)
    margin = sorted(map(len, lines))[len(lines) * 9 // 10]
    breaks, size = {0: False}, 0
    for before, line in pairwise(["", *lines]):
        word = line.partition(" ")[0]  # Empty if the line is blank or indented.
        is_full = 0.9 * margin <= len(before) + len(word) and len(before) <= 1.2 * margin
        breaks.setdefault(size, is_full and bool(word.strip()))
        size += len(_INVISIBLE.sub("", line))
    return breaks, size


def _own_words(passage: Passage) -> list[PlacedWord]:
    """The corpus's tokens, with their spans counted in visible characters."""
    visible = _INVISIBLE.sub("", str(passage.text)) if passage.words else ""
    words, end = [], 0
    for number, (form, lemma) in enumerate(passage.words):
        if (form := _INVISIBLE.sub("", form)) and (start := visible.find(form, end)) >= 0:
            end = start + len(form)
            tag = passage.tags[number] if passage.tags else ""
            words.append(PlacedWord((start, end), lemma, tag))
    return words


def _conllu_words(sentence: ConlluSentence, text: str) -> list[PlacedWord]:
    tokens = sentence.tokens()
    forms = [token.form for token in tokens]
    spans = aligned(forms, text) or _approximate_spans(forms, text)
    return [PlacedWord(span, line=word.line) for _, word, span in placed_words(tokens, spans, text)]


def _approximate_spans(forms: Sequence[str], text: str) -> list[tuple[int, int]]:
    """The spans of tokens that do not quite spell their `# text`."""
    owners = [number for number, form in enumerate(forms) for _ in f"{form} "]
    blocks = SequenceMatcher(None, " ".join(forms), text, autojunk=False).get_matching_blocks()
    found: list[list[int]] = [[] for _ in forms]
    for own, other, length in blocks:
        for step in range(length):
            if not text[other + step].isspace():
                found[owners[own + step]].append(other + step)
    return [(places[0], places[-1] + 1) if places else (0, 0) for places in found]


def _with_marks(
    sentences: list[MarkedSentence], records: Sequence[Mapping[str, Any]], index: Index
) -> list[MarkedSentence]:
    """Mark each occurrence in the sentence that has its text, at its line if it gives one."""
    numbers = defaultdict(list)
    for number, sentence in enumerate(sentences):
        for line in (None, sentence.place["line"]):
            numbers[sentence.text[:PIECE], line].append(number)

    @cache
    def copies(text: str, source: str, line: str | None, name: str | None) -> list[int]:
        """The corpus may have moved, so of several files the one named most alike is taken."""
        by_likeness = defaultdict(list)
        for number in numbers[text[:PIECE], line]:
            place = sentences[number].place
            if name in (None, place.get("sentence_id", name)) and _is_at(text, sentences, number):
                likeness = _shared_ending(source, place["source"]) if source else 0
                by_likeness[likeness].append(number)
        return by_likeness[max(by_likeness, default=0)]

    # A sentence may be repeated on its line. If ids do not say which copy, they take each in turn.
    ids: dict[object, dict[str, int]] = defaultdict(dict)
    for record in records:
        mark, place, text = mark_of(record), place_of(record), record["sentence"]
        source, line = place.get("source", ""), place.get("line")
        if not (found := copies(text, source, line, place.get("sentence_id"))):
            cause = f"the text has no sentence {excerpt(text)}"
            cause += f" at line {line}" * bool(line) + f" of {source}" * bool(source)
            raise DataError(cause, _FIX, where(record))
        seen = ids[text, source, line, mark.span, mark.gaps, mark.expression]
        copy = seen.setdefault(str(record.get("id")), len(seen))
        if len(found) > 1 and (named := _sentence_named(record, index)) in found:
            copy = found.index(named)
        sentences[found[min(copy, len(found) - 1)]].marks.append(mark)
    return without_repeated_marks(list(_with_pieces_joined(sentences)))


def _sentence_named(record: Mapping[str, Any], index: Index) -> int:
    """The sentence at the position that ends an id of `find` or `tag`, or else -1."""
    own = re.fullmatch(r"[0-9a-f]{12}(?:\.[0-9]+)?-([0-9]{1,15})", str(record.get("id")))
    if not own or int(own[1]) >= index.shards.starts[-1]:
        return -1
    return int(index.sentence_numbers(np.array([int(own[1])]))[0])


def _is_at(text: str, sentences: Sequence[MarkedSentence], number: int) -> bool:
    """Whether `text` is this sentence, or in run-on text this piece and the next ones."""
    joined = sentences[number].text
    while text.startswith(f"{joined} ") and (number := number + 1) < len(sentences):
        joined += f" {sentences[number].text}"
    return joined == text


def _with_pieces_joined(sentences: list[MarkedSentence]) -> Iterator[MarkedSentence]:
    """The sentences, with pieces of run-on text joined where a mark or CoNLL-U has them as one."""
    pending = sentences[::-1]
    while pending:
        first = pending.pop()
        while pending and (
            any(mark.span[1] > len(first.text) for mark in first.marks)
            or (first.conllu and first.conllu is pending[-1].conllu)
        ):
            second, shift = pending.pop(), len(first.text) + 1
            first = first._replace(
                text=f"{first.text} {second.text}",
                marks=[*first.marks, *(mark.moved(shift) for mark in second.marks)],
                words=[*first.words, *(word.moved(shift) for word in second.words)],
            )
        if first.conllu:
            first = first._replace(words=_conllu_words(first.conllu, first.text))
        yield first


def _shared_ending(one: str, other: str) -> int:
    """How many of their last parts two paths share."""
    first, second = (Path(name).absolute().parts[::-1] for name in (one, other))
    return sum(takewhile(bool, map(eq, first, second)))
