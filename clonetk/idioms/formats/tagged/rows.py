"""A row for each expression of a tagged file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

from clonetk.core import DataError, counted, fold, log
from clonetk.idioms.formats.reading import Reading
from clonetk.idioms.formats.tagged.names import task_names
from clonetk.idioms.formats.tagged.sentences import Expression, Sentence, Word
from clonetk.idioms.labels import FIGURATIVE, LITERAL, LITERAL_WORDS, FormatLabel
from clonetk.records import Row, reject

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
