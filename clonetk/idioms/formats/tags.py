"""Reading a sentence's tags as expressions: BIO, IOB1, IO, BIOES, BILOU, or numbers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from clonetk.core import DataError, UsageError, counted, excerpt, log
from clonetk.idioms.formats.tagged import Expression

TAG = re.compile(r"O|([BIESLU])(?:[-_](.+)|[_~])?", re.IGNORECASE)
NUMBER = re.compile(r"(-?[0-9]{1,9})(?:\.0+)?")

_POSITIONS = {"L": "E", "U": "S"}
_NAME_THEM = "Say what the numbers stand for, as in --tag-names O,B-IDIOM,I-IDIOM."


def checked_tag_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """The tags in a list, or in a text with commas between them."""
    tags = tuple(names.replace(",", " ").split() if isinstance(names, str) else names)
    if wrong := [tag for tag in tags if not TAG.fullmatch(tag)]:
        raise UsageError(f"{excerpt(wrong[0])} in --tag-names is not a BIO tag", _NAME_THEM)
    return tags


@dataclass
class _Chunk:
    words: list[int]
    category: str
    may_resume: bool
    """Whether it began with a B that IOB1 would not need, so that a later I may belong to it."""
    resumes: "_Chunk | None" = None
    """The chunk whose rest it would be, if the words between them were a gap."""


class TagReader:
    """Reads one file's tags.

    In `B I O I I`, the last words may be an expression that lacks its B, as conlleval reads them,
    or the rest of one with a gap. `gaps` says "split" or "join". Without it they are split, but a
    piece of one word is refused, since that is what the gaps of a file look like.
    """

    def __init__(self, tag_names: Sequence[str], gaps: str | None = None) -> None:
        self._names = tag_names
        self._gaps = gaps
        self._numbered = ""
        self._headless: list[str] = []
        self._begins_with_b = False

    def expressions(self, tags: Sequence[object], where: str) -> list[Expression]:
        written = [str(tag).strip() for tag in tags]
        if written and all(map(NUMBER.fullmatch, written)):
            written = self._named([int(float(tag)) for tag in written], where)
        if wrong := [tag for tag in written if not TAG.fullmatch(tag)]:
            fix = "Tags look like O, B-IDIOM and I-IDIOM. --tags-column names another column."
            raise DataError(f"{excerpt(wrong[0])} is not a BIO tag", fix)
        # Lower case marks what stands in the gap of another expression: B o b i I.
        outer = [place for place, tag in enumerate(written) if tag[0] in "BIEL"]
        in_gap = {
            place
            for before, after in pairwise(outer)
            if written[after][0] != "B"
            for place in range(before + 1, after)
            if written[place][0].islower()
        }
        outside = [(at, tag) for at, tag in enumerate(written) if at not in in_gap]
        chunks = _chunks(outside, self._gaps == "join")
        if self._gaps is None and any(map(_looks_like_a_gap, chunks)):
            cause = "an I tag is parted from its B, so it may end that expression or begin another"
            raise DataError(cause, "Give --tag-gaps join for the first, or --tag-gaps split.")
        for chunk in chunks:
            self._begins_with_b = self._begins_with_b or chunk.may_resume
            if written[chunk.words[0]][0] in "IEL":
                self._headless.append(where)
        if in_gap:
            inside = [(at, tag if at in in_gap else "O") for at, tag in enumerate(written)]
            chunks += _chunks(inside, self._gaps == "join")
        return sorted(Expression(chunk.words, chunk.category) for chunk in chunks)

    def report(self) -> None:
        if self._numbered:
            log.info(
                "%s: the tag 0 is read as outside an expression, and 1 and 2 as its words. "
                "--tag-names says what the numbers stand for.",
                self._numbered,
            )
        if self._headless and self._begins_with_b:
            log.info(
                "As in conlleval, an I tag with no B before it begins %s, first %s.",
                counted(len(self._headless), "expression"),
                self._headless[0],
            )

    def _named(self, numbers: list[int], where: str) -> list[str]:
        count = len(self._names) or 3
        if wrong := [number for number in numbers if not 0 <= number < count]:
            raise DataError(f"the tag {wrong[0]} has no name", _NAME_THEM)
        if self._names:
            return [self._names[number] for number in numbers]
        # Either 1 begins an expression and 2 goes on with it, or 1 marks all its words.
        tags = []
        for before, number, after in zip([0, *numbers], numbers, [*numbers[1:], 0], strict=False):
            if (before, number) == (0, 2):
                raise DataError("the tags 0, 1 and 2 cannot mean O, B and I here", _NAME_THEM)
            goes_on = number == 2 or (before == number == 1 and after != 2)
            tags.append("I" if goes_on else "B" if number else "O")
        self._numbered = self._numbered or where
        return tags


def _looks_like_a_gap(chunk: _Chunk) -> bool:
    return chunk.resumes is not None and 1 in (len(chunk.words), len(chunk.resumes.words))


def _chunks(tags: list[tuple[int, str]], join_gaps: bool) -> list[_Chunk]:
    chunks: list[_Chunk] = []
    unfinished: dict[str, _Chunk] = {}
    previous: _Chunk | None = None
    for place, tag in tags:
        if tag in ("O", "o"):
            previous = None
            continue
        position, category = _POSITIONS.get(tag[0].upper(), tag[0].upper()), tag[2:]
        # Some files give the category on the first word alone.
        key = category.casefold() if category or not chunks else chunks[-1].category.casefold()
        chunk = unfinished.get(key)
        resumed = chunk if position in "IE" and chunk and chunk.may_resume else None
        if position in "IE" and chunk and (chunk is previous or (resumed and join_gaps)):
            chunk.words.append(place)
        else:
            # In IOB1, a B only parts an expression from one that began with an I just before it.
            is_iob1 = chunk is not None and chunk is previous and not chunk.may_resume
            chunk = _Chunk([place], category, position == "B" and not is_iob1, resumed)
            chunks.append(chunk)
            key = category.casefold()
        if position in "BI":
            unfinished[key] = chunk
        elif position == "E":
            unfinished.pop(key, None)
        previous = chunk
    return chunks
