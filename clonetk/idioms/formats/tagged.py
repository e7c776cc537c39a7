"""What the tagged formats share: sentences with their expressions marked word by word.

Each expression becomes a row. Where the file does not name it, its name is its lemmas.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from clonetk.core import DataError, counted, fold, log
from clonetk.idioms.formats.options import DatasetOptions
from clonetk.idioms.labels import LITERAL_WORDS, FormatLabel
from clonetk.idioms.spans import Span
from clonetk.records import Row, reject
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL
from clonetk.text.spacing import spaced

# Any other category marks an idiomatic use. PARSEME gives NotMWE to a candidate that is none.
_LABELS = dict.fromkeys(LITERAL_WORDS, LITERAL) | {"notmwe": "other"}
_CATEGORIES_SHOWN = 8
_SENTENCES_SAMPLED = 200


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

    def idiomatic(self) -> "Sentence":
        """Without what is marked as a literal use, or as no expression."""
        kept = [each for each in self.expressions if fold(each.category) not in _LABELS]
        return self._replace(expressions=kept)


def are_annotated(sentences: Sequence[Sentence]) -> list[bool]:
    """In a file where `*` says that a sentence has no expression, `_` says that nobody looked."""
    has_stars = any(not (each.expressions or each.is_blank) for each in sentences)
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
