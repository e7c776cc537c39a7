"""A sentence with its expressions marked, as every tagged format reads it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from clonetk.core import DataError, counted, fold, log
from clonetk.idioms.formats.reading import Reading
from clonetk.idioms.labels import FIGURATIVE, LITERAL, LITERAL_WORDS, FormatLabel
from clonetk.idioms.spans import Span
from clonetk.records import Row, reject

# MERGED sentences:
# A sentence with its expressions marked, as every tagged format reads it.

_QUOTED = re.compile(r'"(?:[^"]|"")++"')


class Word(NamedTuple):
    """`lemma` is empty where the file gives none. The parts of French "du" share one `span`."""

    form: str
    lemma: str
    span: Span


class Expression(NamedTuple):
    """`words` are places in the sentence's words, in order. `name` is empty if none is given."""

    words: list[int]
    category: str
    name: str = ""
    is_predicted: bool = False


class Sentence(NamedTuple):
    """`fields` pass through to each of its rows, and say where it was read."""

    text: str
    words: list[Word]
    expressions: list[Expression]
    fields: Row


def unquoted(cell: str) -> str:
    """A cell less the quotes that a spreadsheet puts around it. A lone quotation mark is a word."""
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def aligned(forms: Sequence[str], text: str) -> list[Span] | None:
    """Where each form stands in `text`, or None if they do not spell it, spaces aside.

    >>> aligned(["Do", "n't", "go"], "Don't  go"), aligned(["Do"], "Don't")
    ([(0, 2), (2, 5), (7, 9)], None)
    """
    unspaced = ["".join(form.split()) for form in forms]
    if "".join(unspaced) != "".join(text.split()):
        return None
    places = [place for place, character in enumerate(text) if not character.isspace()]
    spans, done, end = [], 0, 0
    for form in unspaced:
        start = places[done] if form else end
        done += len(form)
        end = places[done - 1] + 1 if form else end
        spans.append((start, end))
    return spans


def running_text(forms: Sequence[str], given: str = "") -> tuple[str, list[Span]]:
    """The text and each form's place in it. The text is `given` if the forms spell that."""
    from clonetk.corpus.formats.reading import spaced

    if (spans := aligned(forms, given)) is not None:
        return given, spans
    if carry_their_spaces(forms):
        text = "".join(forms).strip()
    else:
        text = spaced([form.strip() for form in forms if form.strip()])
    return text, aligned(forms, text) or []


def carry_their_spaces(forms: Sequence[str]) -> bool:
    """Whether each token ends in the space that follows it, as in ID10M.

    A stray space after one token does not count: that would run the other words together.
    """
    with_space = sum(form[-1:].isspace() for form in forms)
    run_together = sum(
        _is_cased(before[-1:]) and _is_cased(after[:1]) for before, after in pairwise(forms)
    )
    return with_space > run_together


def _is_cased(letter: str) -> bool:
    return letter.swapcase() != letter


# MERGED names:
# Naming the expressions of a file that does not: each is its lemmas.

_SENTENCES_SAMPLED = 200


def task_names(
    expressions: Sequence[Sequence[Word]], texts: Sequence[str], reading: Reading
) -> list[str]:
    """A name for each expression. The same lemmas in any order are one, as PARSEME counts them.

    So "make a decision" and "a decision was made" are one task, in the commoner order.
    """
    from clonetk.corpus.formats.reading import spaced
    from clonetk.text.languages import detect_language

    language = reading.language
    if language is None and not all(word.lemma for words in expressions for word in words):
        language = detect_language(" ".join(texts[:: len(texts) // _SENTENCES_SAMPLED + 1]))
    keys = []
    orders: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for words in expressions:
        lemmas = [
            word.lemma or _lemma(word.form, language or "en", is_first=place == 0)
            for place, word in enumerate(words)
        ]
        keys.append(tuple(sorted(lemma.casefold() for lemma in lemmas)))
        orders[keys[-1]][spaced(lemmas).replace(" - ", "-")] += 1
    for key, names in orders.items():
        reading.task_names.setdefault(key, max(sorted(names), key=names.__getitem__))
    return [reading.task_names[key] for key in keys]


def _lemma(form: str, language: str, is_first: bool) -> str:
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


# MERGED rows:
# A row for each expression of a tagged file.

# Any other category marks an idiomatic use. PARSEME gives NotMWE to a candidate that is none.
_LABELS = dict.fromkeys(LITERAL_WORDS, LITERAL) | {"notmwe": "other"}
_CATEGORIES_SHOWN = 8


def expression_rows(sentences: Iterable[Sentence], reading: Reading) -> Iterator[Row]:
    """The rows wait until the file is read, since a task's name depends on all its uses."""
    rows: list[Row] = []
    unnamed: list[tuple[Row, list[Word], str]] = []
    categories: Counter[str] = Counter()
    count = unmarked = 0
    idiom = reading.columns.idiom or "idiom"
    for sentence in sentences:
        count, source = count + 1, sentence.fields.source
        marked = [(each, _words_of(each, sentence)) for each in sentence.expressions]
        if not all(words for _, words in marked):
            error = DataError("an expression has no words", "Mend it.", sentence.fields.where)
            reject(reading.bad, error, sentence.text)
            continue
        if not marked and not reading.columns.lacking(sentence.fields):
            rows.append(sentence.fields)
        elif not marked:
            unmarked += 1
        for number, (expression, words) in enumerate(marked, 1):
            row = _row(sentence, expression, words, reading)
            row.setdefault("sentence_id", str(count))
            name = reading.columns.among(row).get("id")
            if name and len(marked) > 1 and row[name] is not None:
                row[name] = f"{row[name]}.{number}"
            row[idiom] = expression.name
            if not expression.name:
                unnamed.append((row, words, sentence.text))
            categories[expression.category] += 1
            rows.append(row)
    if unnamed:
        names = task_names([each[1] for each in unnamed], [each[2] for each in unnamed], reading)
        for (row, _, _), name in zip(unnamed, names, strict=True):
            row[idiom] = name
    yield from rows
    if count:
        _report(source, categories, count, unmarked)


def _words_of(expression: Expression, sentence: Sentence) -> list[Word]:
    words = (sentence.words[place] for place in expression.words)
    return [word for word in words if word.form]


def _row(sentence: Sentence, expression: Expression, words: list[Word], reading: Reading) -> Row:
    text, fields, columns = sentence.text, sentence.fields, reading.columns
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
