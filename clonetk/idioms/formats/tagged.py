"""What the tagged formats share: sentences with their expressions marked word by word.

Each expression becomes a row. Where the file does not name it, its name is its lemmas.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from clonetk.core import DataError, UsageError, counted, excerpt, fold, log
from clonetk.idioms.labels import LITERAL_WORDS, FormatLabel
from clonetk.idioms.settings import DatasetOptions
from clonetk.records import Row, Span, reject
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL
from clonetk.text.spacing import spaced

# Any other category marks an idiomatic use. PARSEME gives NotMWE to a candidate that is none.
_LABELS = dict.fromkeys(LITERAL_WORDS, LITERAL) | {"notmwe": "other"}
_CATEGORIES_SHOWN = 8
_SENTENCES_SAMPLED = 200
TAG = re.compile(r"O|([BIESLU])(?:[-_](.+)|[_~])?", re.IGNORECASE)
NUMBER = re.compile(r"(-?[0-9]{1,9})(?:\.0+)?")

_POSITIONS = {"L": "E", "U": "S"}
_NAME_THEM = "Say what the numbers stand for, as in --tag-names O,B-IDIOM,I-IDIOM."

Marked = Sequence[tuple[Sequence[int], str]]
"""A sentence's expressions in the order of their first words, each with its category."""


class TaggedWord(NamedTuple):
    """`lemma` is empty where the file gives none. The parts of French "du" share one `span`."""

    form: str
    lemma: str
    span: Span
    line: int = 0
    tag: str = ""
    """Its part of speech, if the file gives one."""
    head: int | None = None
    """The place of the word that it depends on, by `relation`, if the file has syntax."""
    relation: str = ""


class Expression(NamedTuple):
    """`words` are places in the sentence's words, in order. `name` is empty if none is given."""

    words: list[int]
    category: str
    name: str = ""
    is_predicted: bool = False


class Sentence(NamedTuple):
    """`fields` pass through to each of its rows, and say where it was read."""

    text: str
    words: list[TaggedWord]
    expressions: list[Expression]
    fields: Row
    is_blank: bool = False
    """Whether each word has PARSEME's `_`, which says that nobody has annotated it."""
    has_star: bool = False
    """Whether a word has PARSEME's `*`, which says that it is in no expression."""

    def idiomatic(self) -> "Sentence":
        """Without what is marked as a literal use, or as no expression."""
        kept = [each for each in self.expressions if fold(each.category) not in _LABELS]
        return self._replace(expressions=kept)


def are_annotated(sentences: Sequence[Sentence]) -> list[bool]:
    """In a file where `*` says that a word is in no expression, `_` says that nobody looked."""
    has_stars = any(each.has_star for each in sentences)
    annotated = [not (has_stars and each.is_blank) for each in sentences]
    if blank := annotated.count(False):
        log.info("Passed over %s not annotated (_).", counted(blank, "sentence"))
    return annotated


def expression_rows(sentences: Iterable[Sentence], options: DatasetOptions) -> Iterator[Row]:
    """The rows wait until the file is read, since a task's name depends on all its uses."""
    rows: list[Row] = []
    unnamed: list[tuple[Row, list[TaggedWord], str]] = []
    categories: Counter[str] = Counter()
    count = unmarked = 0
    idiom = options.columns.idiom or "idiom"
    for sentence in sentences:
        count, source = count + 1, sentence.fields.source
        marked = [(each, _words_of(each, sentence)) for each in sentence.expressions]
        if not all(words for _, words in marked):
            error = DataError("an expression has no words", "Mend it.", sentence.fields.where)
            reject(options.bad, error, sentence.text)
            continue
        if not marked and not options.columns.lacking(sentence.fields):
            rows.append(sentence.fields)
        elif not marked:
            unmarked += 1
        for number, (expression, words) in enumerate(marked, 1):
            row = _row(sentence, expression, words, options)
            row.setdefault("sentence_id", str(count))
            name = options.columns.among(row).get("id")
            if name and len(marked) > 1 and row[name] is not None:
                row[name] = f"{row[name]}.{number}"
            row[idiom] = expression.name
            if not expression.name:
                unnamed.append((row, words, sentence.text))
            categories[expression.category] += 1
            rows.append(row)
    if unnamed:
        names = _task_names([each[1] for each in unnamed], [each[2] for each in unnamed], options)
        for (row, _, _), name in zip(unnamed, names, strict=True):
            row[idiom] = name
    yield from rows
    if count:
        _report(source, categories, count, unmarked)


def _words_of(expression: Expression, sentence: Sentence) -> list[TaggedWord]:
    words = (sentence.words[place] for place in expression.words)
    return [word for word in words if word.form]


def _row(
    sentence: Sentence, expression: Expression, words: list[TaggedWord], options: DatasetOptions
) -> Row:
    text, fields, columns = sentence.text, sentence.fields, options.columns
    row = type(fields)(fields, fields.source, fields.line)
    if columns.label is None and "label" not in columns.among(fields):
        usage = _LABELS.get(fold(expression.category), FIGURATIVE)
        # `label_predicted` speaks of `usage`. A `label` is always a person's.
        column = "usage" if expression.is_predicted else "label"
        row[column] = FormatLabel(usage, expression.category or usage)
    row[columns.sentence or "sentence"] = text
    row["span"] = [words[0].span[0], words[-1].span[1]]
    row["mwe_category"] = expression.category or None
    if expression.is_predicted:
        row["label_predicted"] = True
    row["gaps"] = []
    for before, after in pairwise(words):
        start, end = before.span[1], after.span[0]
        if gap := text[start:end].strip():
            start = text.index(gap, start)
            row["gaps"].append([start, start + len(gap)])
    return row


def _report(source: str, categories: Counter[str], sentences: int, unmarked: int) -> None:
    if not categories:
        log.warning("%s marks no expression in its %s.", source, counted(sentences, "sentence"))
        return
    commonest = categories.most_common(_CATEGORIES_SHOWN)
    kinds = ", ".join(f"{count:,} {name[:30]}" for name, count in commonest if name)
    summary = f"{source} marks {counted(categories.total(), 'expression')}"
    if kinds:
        summary += f" ({kinds}{', ...' if len(categories) > len(commonest) else ''})"
    summary += f" in {counted(sentences - unmarked, 'sentence')}."
    if unmarked:
        summary += f" Passed over {counted(unmarked, 'sentence')} with none."
    log.info("%s", summary)


def _task_names(
    expressions: Sequence[Sequence[TaggedWord]], texts: Sequence[str], options: DatasetOptions
) -> list[str]:
    """A name for each expression. The same lemmas in any order are one, as PARSEME counts them.

    So "make a decision" and "a decision was made" are one task, in the commoner order.
    """
    from clonetk.text.languages import detect_language

    language = options.language
    if language is None and not all(word.lemma for words in expressions for word in words):
        language = detect_language(" ".join(texts[:: len(texts) // _SENTENCES_SAMPLED + 1]))
    keys = []
    orders: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for words in expressions:
        lemmas = [
            word.lemma or guessed_lemma(word.form, language or "en", is_first=place == 0)
            for place, word in enumerate(words)
        ]
        keys.append(tuple(sorted(lemma.casefold() for lemma in lemmas)))
        orders[keys[-1]][spaced(lemmas).replace(" - ", "-")] += 1
    for key, names in orders.items():
        options.task_names.setdefault(key, max(sorted(names), key=names.__getitem__))
    return [options.task_names[key] for key in keys]


def guessed_lemma(form: str, language: str, is_first: bool) -> str:
    from clonetk.text.lemmas import lemmas
    from clonetk.text.tokens import normalise

    if language == "en":
        return _english_lemma(form, is_first)
    # The readings always include the word itself. Of the others, a verb's is the longest.
    word = normalise(form, language)
    return max(sorted(lemmas(word, language) - {word}), key=len, default=word)


def _english_lemma(form: str, is_first: bool) -> str:
    """An idiom's first word is a verb if it can be, and a later one a noun."""
    import lemminflect

    from clonetk.text.lemmas import infinitive, word_classes
    from clonetk.text.tokens import normalise

    word = normalise(form)
    if word.startswith("'"):
        return word
    classes = word_classes(word)
    if "VERB" in classes and (is_first or classes <= {"VERB", "AUX"}):
        return infinitive(word, "en") or word
    return str(next(iter(lemminflect.getAllLemmas(word, "NOUN").get("NOUN", ())), word))


# Reading a sentence's tags as expressions: BIO, IOB1, IO, BIOES, BILOU, or numbers.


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
            raise DataError(f"{excerpt(wrong[0])} is not a BIO tag", fix, where)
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
            fix = "Give --tag-gaps join for the first, or --tag-gaps split."
            raise DataError(cause, fix, where)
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
            raise DataError(f"the tag {wrong[0]} has no name", _NAME_THEM, where)
        if self._names:
            return [self._names[number] for number in numbers]
        # Either 1 begins an expression and 2 goes on with it, or 1 marks all its words.
        tags = []
        for before, number, after in zip([0, *numbers], numbers, [*numbers[1:], 0], strict=False):
            if (before, number) == (0, 2):
                raise DataError(
                    "the tags 0, 1 and 2 cannot mean O, B and I here", _NAME_THEM, where
                )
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
