"""Reading CoNLL-U and CoNLL-U Plus, such as PARSEME's .cupt, a sentence at a time.

The `conllu` library gives the columns and parses IDs. The lines are split here, since its reader is
slower, does not say where an error is, and accepts lines that lack columns.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter

from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELDS, parse_id_value

from clonetk.core import DataError
from clonetk.core.files import Input
from clonetk.records.tables import unquoted

MWE = "parseme:mwe"
CUPT_COLUMNS = (*DEFAULT_FIELDS, MWE)

_READ = ("id", "form", "lemma", "upos", "xpos", "head", "deprel", "misc", MWE)
_NO_LEMMA = frozenset({"_", "<unknown>", "__UNDEF__", "@card@", "@ord@", "[number]", "[url]"})
_OPENING_KEY = re.compile(r"text|(?:source_)?sent_id|global\.columns|(?:newdoc|meta::).*")
_HASH_AS_WORD = re.compile(r"#\S*\t")
_WORD_LINE = re.compile(r"^[0-9].*", re.MULTILINE)
_LINES_SAMPLED = 100


@dataclass(slots=True)
class ConlluToken:
    """A token of the text. A multiword token, such as French "du", has its words as `parts`."""

    line: int
    form: str
    lemma: str
    tag: str
    has_space: bool
    mwe: str
    head: str
    relation: str
    parts: tuple["ConlluToken", ...] = ()


@dataclass(slots=True)
class ConlluSentence:
    """`comments` are keys and values, in order. `lines` are the others, with their numbers."""

    source: Input
    columns: tuple[str, ...]
    comments: list[tuple[str, str]]
    lines: list[tuple[int, str]]

    @property
    def written(self) -> str:
        """The words' lines, as a file of rejects keeps them."""
        return "\n".join(line for _, line in self.lines)

    def tokens(self) -> list[ConlluToken]:
        """The tokens, without empty nodes. One bad line is an error for the whole sentence."""
        tokens: list[ConlluToken] = []
        multiword_end, width = 0, len(self.columns)
        pick, has_ids = _picker(self.columns), "id" in self.columns
        for number, line in self.lines:
            cells = line.split("\t")
            # A spreadsheet may add empty cells.
            if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                raise self._bad_line(number)
            cells.append("_")
            picked = pick(cells)
            if '"' in line or " " in line:
                picked = map(_cell, picked)
            word_id, form, lemma, upos, xpos, head, relation, misc, mwe = picked
            first, mark, last = _word_id(word_id) if has_ids else (0, "", 0)
            if mark == "?":
                raise self._bad_line(number)
            if mark == ".":
                continue
            tag = upos if upos != "_" else xpos if xpos != "_" else ""
            has_space = "SpaceAfter=No" not in misc.split("|")
            lemma = lemma_or_none(lemma)
            token = ConlluToken(number, form, lemma, tag, has_space, mwe, head, relation)
            if 1 <= first <= multiword_end:
                tokens[-1].parts += (token,)
            else:
                tokens.append(token)
                multiword_end = last
        return tokens

    def _bad_line(self, number: int) -> DataError:
        cause = f"a CoNLL-U line has a number and {len(self.columns)} columns separated by tabs"
        return DataError(cause, "Mend the line.", self.source.where(number))


def read_conllu(source: Input) -> Iterator[ConlluSentence]:
    """Each sentence with the comments before it. Columns are named in lower case."""
    columns = _usual_columns(source.preview())
    comments: list[tuple[str, str]] = []
    lines: list[tuple[int, str]] = []
    for number, line in enumerate(chain(source.lines(), [""]), 1):
        line = line.lstrip("\ufeff ")
        has_ids, is_blank = columns[0] == "id", not line.strip()
        is_comment = line.startswith(("#", '"#')) and (has_ids or not _HASH_AS_WORD.match(line))
        # Files that were joined with `cat` may lack the blank line between two sentences.
        if is_comment:
            key, _, value = map(str.strip, _cell(line)[1:].partition("="))
            ends = bool(_OPENING_KEY.fullmatch(key))
        else:
            ends = is_blank or (has_ids and _starts_again(line, lines))
        if lines and ends:
            yield ConlluSentence(source, columns, comments, lines)
            comments, lines = [], []
        if is_blank:
            comments = [comment for comment in comments if comment[0] != "text"]
        elif not is_comment:
            lines.append((number, line))
        elif key != "global.columns":
            comments.append((key, value))
        elif "form" not in (columns := tuple(value.lower().split())):
            raise DataError("no column is FORM", "Name the words' column.", source.where(number))


def text_by_space_after(tokens: list[ConlluToken]) -> str:
    """The forms, spaced as `SpaceAfter` says, or "" if no token has it."""
    if all(token.has_space for token in tokens):
        return ""
    return "".join(f"{t.form} " if t.has_space else t.form for t in tokens).strip()


def lemma_or_none(lemma: str) -> str:
    """A lemma, or "" where a tagger wrote that it has none."""
    return "" if lemma in _NO_LEMMA else lemma


def _usual_columns(opening: str) -> tuple[str, ...]:
    """The columns of a file that does not name them: a .cupt's if most lines have eleven."""
    lines = islice(_WORD_LINE.finditer(opening), _LINES_SAMPLED)
    widths = Counter(line[0].rstrip().count("\t") + 1 for line in lines)
    is_cupt = widths[len(CUPT_COLUMNS)] >= widths[len(DEFAULT_FIELDS)]
    return CUPT_COLUMNS if is_cupt else DEFAULT_FIELDS


def _starts_again(line: str, before: list[tuple[int, str]]) -> bool:
    """Whether this is word 1, after more than a multiword token or an empty node that opens."""
    if not before or not line.startswith(("1\t", "1-")):
        return False
    return not before[-1][1].startswith(("1-", "0.", "0\t"))


def _cell(cell: str) -> str:
    return unquoted(cell.strip())


@lru_cache(maxsize=16)
def _picker(columns: tuple[str, ...]) -> Callable[[list[str]], Iterable[str]]:
    """Takes the cells that are read from a line. The last cell stands for a missing column."""
    return itemgetter(*(columns.index(name) if name in columns else -1 for name in _READ))


@lru_cache(maxsize=1024)
def _word_id(cell: str) -> tuple[int, str, int]:
    """A word's number, a range such as 3-4, or an empty node's 3.1. The mark of a bad ID is "?"."""
    try:
        found = parse_id_value(cell)
    except (ParseException, ValueError):
        found = None
    return (found, "", 0) if isinstance(found, int) else found or (0, "?", 0)
