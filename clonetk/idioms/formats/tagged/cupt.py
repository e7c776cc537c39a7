"""PARSEME's .cupt: CoNLL-U with a column that numbers each sentence's multiword expressions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from clonetk.core import DataError, excerpt
from clonetk.core.files import Input
from clonetk.idioms.formats.reading import Reading, has_own_header
from clonetk.idioms.formats.tagged.sentences import (
    Expression,
    Sentence,
    Word,
    aligned,
    expression_rows,
    running_text,
    unquoted,
)
from clonetk.records import Row, reject

MWE = "PARSEME:MWE"
COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC", MWE)
NAME_KEY = "expression_{}"
"""The comment in which `export` names a sentence's expression of that number."""
PREDICTED_KEY = "label_predicted_{}"
"""The comment in which it says that only a detector called that one literal or figurative."""

_OPENING = re.compile(
    r'^"?#\s*global\.columns\s*=|^1(?:-\d+)?(?:\t[^\t\n]+){5}\t(?:\d+|_)(?:\t[^\t\n]+){3,4}\s*$',
    re.MULTILINE,
)
_ID = re.compile(r"(?P<first>[0-9]{1,9})(?:-(?P<last>[0-9]{1,9})|(?P<empty>\.[0-9]+))?")
_CODE = re.compile(r"\s*([0-9]{1,9})(?::(.+?))?\s*")
_OPENING_KEYS = ("text", "sent_id", "source_sent_id", "global.columns")

_Token = dict[str, str]


def recognises(source: Input, reading: Reading) -> bool:
    """Plain CoNLL-U is recognised too, so that the error can say what it lacks."""
    if source.is_json or not _OPENING.search(source.preview()[: 2**14]):
        return False
    return not has_own_header(source, reading)


def read(source: Input, reading: Reading) -> Iterator[Row]:
    return expression_rows(_sentences(source, reading), reading)


def _sentences(source: Input, reading: Reading) -> Iterator[Sentence]:
    columns: tuple[str, ...] = COLUMNS
    for comments, lines in _blocks(source):
        if "global.columns" in comments:
            columns = tuple(comments["global.columns"].upper().split())
        if not lines:
            continue
        first = lines[0][0]
        is_conllu = columns is COLUMNS and all(line.count("\t") == 9 for _, line in lines)
        if is_conllu or not {"FORM", MWE} <= set(columns):
            cause = f"this is CoNLL-U without the columns FORM and {MWE}, so it marks no expression"
            fix = "To search it as a corpus, use `clonetk find`."
            raise DataError(cause, fix, source.where(first))
        try:
            tokens = [_token(line, columns, source.where(number)) for number, line in lines]
            yield _sentence(tokens, comments, Row({}, source.name, first))
        except DataError as error:
            reject(reading.bad, error, "\n".join(line for _, line in lines))


def _blocks(source: Input) -> Iterator[tuple[dict[str, str], list[tuple[int, str]]]]:
    """Each sentence's comments, and its numbered lines of words."""
    comments: dict[str, str] = {}
    lines: list[tuple[int, str]] = []
    for number, line in enumerate(chain(source.lines(), [""]), 1):
        line = line.lstrip("\ufeff").strip()
        is_comment = line.startswith(("#", '"#')) and not re.match(r"#\S*\t", line)
        key, _, value = unquoted(line)[1:].partition("=") if is_comment else ("", "", "")
        # Files that were joined with `cat` may lack the blank line between two sentences.
        begins = key.strip() in _OPENING_KEYS or line.startswith(("1\t", "1-"))
        has_words = bool(lines) and not (len(lines) == 1 and lines[0][1].startswith("1-"))
        if (lines and not line) or (has_words and begins):
            yield comments, lines
            comments, lines = {}, []
        if is_comment:
            comments[key.strip()] = value.strip()
        elif line:
            lines.append((number, line))


def _token(line: str, columns: tuple[str, ...], where: str) -> _Token:
    cells = [unquoted(cell.strip()) for cell in line.split("\t")]
    token = dict(zip(columns, cells, strict=False))
    if len(cells) != len(columns) or not _ID.fullmatch(token.get("ID", "0")):
        cause = f"a word's line has a number and {len(columns)} columns separated by tabs"
        raise DataError(cause, "Mend the line.", where)
    if token[MWE] not in ("*", "_") and not all(map(_CODE.fullmatch, token[MWE].split(";"))):
        fix = "It is * for none, or looks like 1:VID, 1 or 1;2:LVC.full."
        raise DataError(f"{excerpt(token[MWE])} is not a value of {MWE}", fix, where)
    return token


def _sentence(tokens: list[_Token], comments: dict[str, str], fields: Row) -> Sentence:
    from clonetk.corpus.formats.reading import lemma_or_none

    written = _written_tokens(tokens)
    forms = [token["FORM"] for token, _ in written]
    text = comments.get("text", "")
    spaces = ["" if "SpaceAfter=No" in token.get("MISC", "") else " " for token, _ in written]
    if "" in spaces and aligned(forms, text) is None:
        text = "".join(chain.from_iterable(zip(forms, spaces, strict=True))).strip()
    text, spans = running_text(forms, text)
    words: list[Word] = []
    places: dict[int, list[int]] = defaultdict(list)
    categories: dict[int, str] = {}
    for (token, parts), (start, end) in zip(written, spans, strict=True):
        # "don't" is spelled by its parts, so each has a place. French "du" is not.
        within = aligned([part["FORM"] for part in parts], text[start:end])
        for part, (first, last) in zip(
            parts, within or [(0, end - start)] * len(parts), strict=True
        ):
            for code in filter(None, map(_CODE.fullmatch, f"{part[MWE]};{token[MWE]}".split(";"))):
                number = int(code[1])
                if len(words) not in places[number]:
                    places[number].append(len(words))
                if code[2]:
                    categories[number] = code[2]
            lemma = lemma_or_none(part.get("LEMMA", ""))
            words.append(Word(part["FORM"], lemma, (start + first, start + last)))
    expressions = [
        Expression(
            found,
            categories.get(number, ""),
            comments.get(NAME_KEY.format(number), ""),
            is_predicted=comments.get(PREDICTED_KEY.format(number)) == "true",
        )
        for number, found in sorted(places.items())
    ]
    if name := comments.get("sent_id") or comments.get("source_sent_id"):
        fields["sentence_id"] = name
    return Sentence(text, words, expressions, fields)


def _written_tokens(tokens: list[_Token]) -> list[tuple[_Token, list[_Token]]]:
    """Each token of the text, with the words that it stands for. Empty nodes are not text."""
    written: list[tuple[_Token, list[_Token]]] = []
    multiword_end = 0
    for token in tokens:
        ids = _ID.fullmatch(token.get("ID", "0"))
        if not ids or ids["empty"]:
            continue
        if 1 <= int(ids["first"]) <= multiword_end:
            written[-1][1].append(token)
        else:
            written.append((token, []))
            multiword_end = int(ids["last"] or 0)
    return [(token, parts or [token]) for token, parts in written]
