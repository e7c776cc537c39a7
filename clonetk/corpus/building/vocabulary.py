"""The corpus's one vocabulary, from the sum of its shards' counts of words.

Each shard is first tokenised into a draft, with word ids of its own. Two chunks may belong
together, as a word broken at a line's end or a split contraction. Whether they do depends on the
whole corpus's counts, so a draft only lists such *pairs*, and the vocabulary decides them.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import repeat
from pathlib import Path

import numpy as np
import regex

from clonetk.corpus.arrays import (
    FIRST_WORD,
    PAUSE,
    SENTENCE_END,
    Arrays,
    Ids,
    Longs,
    count_ids,
    is_whole,
    open_bundle,
    save_bundle,
)
from clonetk.corpus.building.chunks import ChunkWords, packed, unpacked
from clonetk.corpus.building.pieces import CutText, Pieces
from clonetk.corpus.tallies import pair_keys
from clonetk.text.folding import usual_spellings
from clonetk.text.sentences import HYPHEN, HYPHENS
from clonetk.text.tokens import (
    APOSTROPHES,
    NO_SPACE,
    PUNCTUATION,
    SECOND_PART,
    Token,
    close_contractions,
    normalise,
    phrase_forms,
    segment,
    tokenise,
)

# A hyphen before one of these stands for a word's second half: "pre- and post-war".
_CONJUNCTIONS = {"and", "or", "nor", "und", "oder", "et", "ou", "en", "och", "og", "eller"}
_NEVER_SPELLED = "\u00ad¬"
# Chinese and Japanese wrap a line after any character, with no hyphen.
_IDEOGRAPHIC = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー]")
_CONTRACTION_STARTS = f"nN{APOSTROPHES}"


def write_draft(pieces: Pieces, language: str | None, folder: Path, number: int) -> Path:
    """Store a shard's draft: all but what depends on the whole corpus's counts."""
    path = folder / f"draft-{number}"
    if is_whole(path):
        return path
    text = pieces.shard(number)
    words = ChunkWords(language)
    new_ids = words.add_many(text.distinct)
    places = _joinable_places(text, language)
    keys = pair_keys(text.chunks[places], text.chunks[places + 1])
    distinct, pair_numbers = np.unique(keys, return_inverse=True)
    pairs = np.stack(np.divmod(distinct, 1 << 32), axis=1)
    pair_counts = np.bincount(pair_numbers, minlength=len(pairs))
    counts = count_ids(text.chunks, len(text.distinct))
    np.subtract.at(counts, pairs, pair_counts[:, None])
    in_capitals = counts * np.fromiter(map(str.isupper, text.distinct), dtype=np.bool_)
    counts[new_ids], in_capitals[new_ids] = counts.copy(), in_capitals.copy()
    arrays = {
        **text.arrays,
        **words.arrays(),
        "chunks": new_ids[text.chunks],
        "begins": text.begins,
        "forms": packed(list(words.ids)),
        "form_counts": words.token_counts(counts),
        "in_capitals": words.token_counts(in_capitals),
        "pair_places": places,
        "pair_numbers": pair_numbers,
        "pair_chunks": packed([text.distinct[chunk] for chunk in pairs.ravel().tolist()]),
        "pair_counts": pair_counts,
    }
    save_bundle(path, arrays)
    return path


class Vocabulary:
    """`words` are those that occur, by falling count and then by spelling.

    Ids thus depend neither on the order in which the corpus was read, nor on how it was cut.
    All spellings of a word share the id of the usual one.
    """

    def __init__(self, drafts: Sequence[Path], language: str | None) -> None:
        self._language = language
        self._numbers = {"": SENTENCE_END, PUNCTUATION: PAUSE}
        self._counts = np.zeros(FIRST_WORD, dtype=np.int64)
        pairs: Counter[tuple[str, str]] = Counter()
        in_capitals: Counter[str] = Counter()
        for path in drafts:
            draft = open_bundle(path).arrays
            forms, capitals = unpacked(draft["forms"]), draft["in_capitals"]
            self._add(forms, draft["form_counts"])
            in_capitals.update({forms[at]: int(capitals[at]) for at in np.flatnonzero(capitals)})
            for pair, uses in zip(_pairs(draft), draft["pair_counts"].tolist(), strict=True):
                pairs[pair] += uses
        self._joined = {pair: _joined_chunk(*pair, language, self._count) for pair in pairs}
        self._add_pairs(pairs)
        forms = list(self._numbers)
        self._usual = usual_spellings(forms, self._count, in_capitals.__getitem__)
        others = [self._numbers[form] for form in self._usual]
        usual = [self._numbers[form] for form in self._usual.values()]
        np.add.at(self._counts, usual, self._counts[others])
        self._counts[others] = 0
        order = np.array(sorted(range(FIRST_WORD, len(forms)), key=forms.__getitem__), dtype=int)
        order = order[np.argsort(-self._counts[order], kind="stable")]
        order = np.concatenate([np.arange(FIRST_WORD), order[self._counts[order] > 0]])
        self._ids = np.full(len(forms), PAUSE, dtype=np.int32)
        self._ids[order] = np.arange(len(order))
        self._ids[others] = self._ids[usual]
        self.words = [forms[number] for number in order.tolist()]

    def _add(self, forms: list[str], counts: Longs) -> None:
        known = self._numbers
        numbers = [known.setdefault(form, len(known)) for form in forms]
        if len(known) > len(self._counts):
            self._counts = np.pad(self._counts, (0, len(known)))
        self._counts[numbers] += counts

    def _count(self, form: str) -> int:
        return int(self._counts[self._numbers[form]]) if form in self._numbers else 0

    def _add_pairs(self, pairs: Mapping[tuple[str, str], int]) -> None:
        """Count the words of the pairs, which the drafts leave out."""
        words = ChunkWords(self._language)
        counts: list[int] = []
        for pair, uses in pairs.items():
            if joined := self._joined[pair]:
                words.add(*joined)
            else:
                words.add_chunks(pair)
            counts += repeat(uses, len(words) - len(counts))
        self._add(list(words.ids), words.token_counts(np.array(counts, dtype=np.int64)))

    def additions(self, path: Path) -> Arrays:
        """What a draft lacks: its words' ids, and its joined chunks, with an empty one after them.

        `joined` has the place of each of its pairs among those chunks, or -1.
        """
        draft = open_bundle(path).arrays
        words = ChunkWords(self._language)
        decided = map(self._joined.__getitem__, _pairs(draft))
        joined = [words.add(*chunk) if chunk else -1 for chunk in decided]
        words.add("", [])
        return words.arrays() | {
            "joined": np.array(joined, dtype=np.int64),
            "ids": self._ids_of(list(words.ids)),
            "draft_ids": self._ids_of(unpacked(draft["forms"])),
        }

    def _ids_of(self, forms: list[str]) -> Ids:
        return self._ids[[self._numbers[form] for form in forms]]

    def lemma_arrays(self, given: Mapping[tuple[str, str], int]) -> Arrays:
        """For each token id, the lemmas that the corpus gives it: a line each, commonest first."""
        counts: dict[str, Counter[str]] = {}
        for (written, lemma), count in given.items():
            if lemma.strip() and len(forms := phrase_forms(written, self._language)) == 1:
                plain = normalise(" ".join(lemma.split()), self._language)
                counts.setdefault(self._usual.get(forms[0], forms[0]), Counter())[plain] += count
        if not counts:
            return {}
        ranked = (
            sorted((-n, lemma) for lemma, n in counts.get(form, {}).items()) for form in self.words
        )
        lines = ["\n".join(lemma for _, lemma in row).encode(errors="replace") for row in ranked]
        return {
            "lemma_text": np.frombuffer(b"".join(lines), dtype=np.uint8),
            "lemma_edges": np.cumsum([0, *map(len, lines)]),
        }


def _pairs(draft: Arrays) -> list[tuple[str, str]]:
    chunks = unpacked(draft["pair_chunks"])
    return list(zip(chunks[::2], chunks[1::2], strict=True))


def _joined_chunk(
    first: str, second: str, language: str | None, count: Callable[[str], int]
) -> tuple[str, list[Token]] | None:
    """Two chunks as they are shown and their tokens as one, or None if they stay apart.

    `count` tells how often the corpus has a word outside all such pairs.
    """
    second, space = (second[:-1], "") if second[-1] == NO_SPACE else (second, " ")
    if _IDEOGRAPHIC.match(first[-1]) and _IDEOGRAPHIC.match(second):
        return first + second + space, _recut(first + second)
    if (kept := _first_part(first, second, language, count)) is None:
        return None
    tokens = tokenise(kept + second, language)
    shifted = [_shifted(token, len(kept), len(first) + 1) for token in tokens]
    return f"{first} {second}{space}", shifted


def _joinable_places(text: CutText, language: str | None) -> Longs:
    """The chunks that may belong with the next one. No two of them are neighbours."""
    wrapped = np.flatnonzero(text.breaks == 1)
    is_second = np.zeros(len(text.chunks), dtype=np.bool_)
    is_second[wrapped] = text.traits[text.chunks[wrapped - 1]] & HYPHEN > 0
    if language in ("zh", "ja"):
        ends = np.array([bool(_IDEOGRAPHIC.match(chunk[-1])) for chunk in text.distinct], bool)
        starts = np.array([bool(_IDEOGRAPHIC.match(chunk)) for chunk in text.distinct], bool)
        is_second[wrapped] |= ends[text.chunks[wrapped - 1]] & starts[text.chunks[wrapped]]
    if language in ("en", None):
        is_second_part = np.array(
            [
                chunk[0] in _CONTRACTION_STARTS and SECOND_PART.match(chunk) is not None
                for chunk in text.distinct
            ],
            dtype=np.bool_,
        )
        is_second |= is_second_part[text.chunks]
    is_second[text.starts] = False
    seconds = np.flatnonzero(is_second)
    return seconds[np.diff(seconds, prepend=-2) > 1] - 1


def _first_part(
    first: str, second: str, language: str | None, count: Callable[[str], int]
) -> str | None:
    """What is kept of `first` in front of `second`, or None if the two are not one word.

    A hyphen is kept if the rest of the corpus has the word more often with it. For a word that it
    lacks, the hyphen is kept before a capital, and between two halves that are words themselves.
    """
    if first[-1] not in HYPHENS:
        return first if " " not in close_contractions(f"{first} {second}") else None
    before, after = tokenise(first[:-1], language), tokenise(second, language)
    if not (before and after and second[0].isalpha()):
        return None
    if first[-1] in _NEVER_SPELLED:
        return first[:-1]
    left, right = before[-1].form, after[0].form
    solid, hyphenated = count(left + right), count(f"{left}-{right}")
    if solid or hyphenated:
        return first if hyphenated > solid else first[:-1]
    if right in _CONJUNCTIONS:
        return None
    is_compound = (count(left) and count(right)) or (second[0].isupper() and not first.isupper())
    return first if is_compound else first[:-1]


def _recut(text: str) -> list[Token]:
    """The tokens of unspaced text, with their places in it."""
    tokens: list[Token] = []
    offset = 0
    for word in segment(text).split():
        tokens += [Token(form, offset + start, offset + end) for form, start, end in tokenise(word)]
        offset += len(word)
    return tokens


def _shifted(token: Token, kept: int, second_start: int) -> Token:
    """A token of the joined word, with its place in the two chunks as they are written."""
    gap = second_start - kept
    start = token.start + gap if token.start >= kept else token.start
    return Token(token.form, start, token.end + gap if token.end > kept else token.end)
