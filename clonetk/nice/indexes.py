"""Looking expressions up: in which index, a corpus's or the one that they name, and how.

A mined record's signature tells whether an index is still its own, and which of its fields stay
true when it is counted again.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from clonetk.core import DataError, UsageError, excerpt
from clonetk.core.files import PathLike
from clonetk.core.settings import flag
from clonetk.corpus.arrays import Longs, Mask
from clonetk.corpus.index import Index
from clonetk.corpus.metadata import Selection, file_names
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.store import any_index_of
from clonetk.nice.expressions import Entry, checked_entries
from clonetk.nice.matching import Matcher, Strictness
from clonetk.nice.settings import SearchArguments
from clonetk.records import Record, where
from clonetk.records.schemas.expressions import Dropped, ExpressionRecord, without
from clonetk.records.upgrade import signed_settings
from clonetk.text.languages import UNDETERMINED, language_of
from clonetk.text.lemmas import knows_forms
from clonetk.text.patterns.notation import has_query, is_plain


class Search:
    """What `find` and `measure` begin with: the expressions, an index, and a matcher for it.

    The index is that of the corpus, or else the one in the folder `index`, or else the one that
    the expressions name. `kept` marks the stretches that `where` keeps, or is None if all count.
    `language` is that of the lemmas, or None if only the exact words match.
    """

    def __init__(self, asked: SearchArguments, command: str, english: bool | None = None) -> None:
        self.entries = entries = checked_entries(asked.expressions, asked.bad)
        self.kept: Mask | None = None
        if asked.corpus:
            options, lists = asked.only(CorpusOptions), list_files(entries)
            with open_corpus(asked.corpus, options, asked.bad, lists) as corpus:
                self.index = any_index_of(corpus, asked.index or index_folder(entries), asked.bad)
        else:
            self.index = index_named_by(entries, asked, asked.index, f"`clonetk {command} CORPUS`")
            if asked.where:
                self.kept = _stretches_where(self.index, asked.where)
        self.strictness: Strictness = (
            "loose" if asked.loose else "inflect" if asked.inflect else "exact"
        )
        self.language = language = None
        if self.strictness != "exact":
            instead = "list the forms as choices (a/b) without --inflect or --loose"
            self.language = language = lemma_language(self.index, asked.language, english, instead)
        elif any(has_query(entry.record["expression"]) for entry in entries):
            language = "en" if english else corpus_language(self.index, asked.language)
        self.matcher = Matcher(self.index, self.strictness, language)

    def keeps(self, positions: Longs) -> Mask:
        """Whether each token stands in text that counts."""
        if self.kept is None:
            return np.ones(len(positions), dtype=bool)
        return self.kept[self.index.stretches.of(positions)]

    def matching_settings(self) -> dict[str, object]:
        """For a signature: what counts as a use of an expression."""
        return {
            "inflect": self.strictness != "exact",
            "loose": self.strictness == "loose" or None,
            "lemmas": None if self.language == "en" else self.language,
        }


def list_files(entries: Iterable[Entry]) -> set[str]:
    """The files that the entries were read from."""
    return {entry.where.rpartition(", line ")[0] for entry in entries}


def reading_settings(index: Index, options: CorpusOptions) -> dict[str, object]:
    """For a signature: the corpus, how it was read, and which part of it is used."""
    conditions = sorted({*index.options.get("where", ()), *(options.where or ())})
    corpus = {"corpus": index.manifest["corpus"], "lines": index.manifest["lines"]}
    return corpus | index.options | {"where": ",".join(conditions) or None}


def index_folder(entries: Sequence[Entry]) -> str | None:
    """The folder that mined records name as their index, if they all name the same one."""
    named = {str(entry.record.get("index") or "") for entry in entries} - {""}
    return named.pop() if len(named) == 1 else None


def index_named_by(
    entries: Sequence[Entry], options: CorpusOptions, folder: PathLike | None, how: str
) -> Index:
    """The index in `folder`, or else the one that mined records came from.

    `how` says how to name a corpus instead.
    """
    if ignored := options.needing_corpus():
        cause = f"{' and '.join(map(flag, ignored))} can only say how to read a corpus"
        raise UsageError(cause, f"Name the corpus: {how}.")
    mined = [entry for entry in entries if entry.record.get("index")]
    if not folder and not index_folder(mined):
        cause = f"the expressions name {'several indexes' if mined else 'no index'}"
        raise UsageError(cause, f"Name the corpus to look them up in: {how}.")
    index = Index(folder or str(index_folder(mined)))
    refuse_if_replaced(index, [e.record for e in mined], f"Mine again, or name the corpus: {how}.")
    if folder:
        return index
    texts = [entry.record.get("measured_form") or entry.record["expression"] for entry in mined]
    phrases = [index.encode(index.forms(str(text))) for text in texts]
    # Mining counts a repeated passage once, and `substitute` counts every copy.
    counts = zip(index.mined_counts(phrases).tolist(), index.counts(phrases).tolist(), strict=True)
    for entry, (count, with_repeats) in zip(mined, counts, strict=True):
        record, stated = entry.record, entry.record.get("count")
        if "per_million" in record:
            continue  # `measure` may have counted other forms, or a part of the corpus.
        if (
            is_plain(entry.parts)
            and isinstance(stated, int)
            and stated not in (count, with_repeats)
        ):
            cause = (
                f"{excerpt(record['expression'])} was counted {record['count']:,} times, but is in "
                f"{index.folder} {count:,} times: the index or the record has changed"
            )
            raise DataError(cause, f"Mine again, or name the corpus: {how}.", entry.where)
    return index


def corpus_language(index: Index, named: str | None) -> str | None:
    """The language that the user named, or else the index's, or else that of a sample of it."""
    return named or index.language or language_of(index.sampled_sentences(200))


def lemma_language(index: Index, named: str | None, english: bool | None, instead: str) -> str:
    """The language whose lemmas are used. It must have some, unless the corpus has its own.

    `instead` says how to do without them.
    """
    told = "en" if english else corpus_language(index, named)
    language = UNDETERMINED if told is None or (told == "en" and english is False) else told
    if knows_forms(language) or index.has_lemmas:
        return language
    if told == "en":
        cause = "the corpus is taken for English, and --no-english turns off English word forms"
        raise UsageError(cause, f"Name another language with --language CODE, or {instead}.")
    if language == UNDETERMINED:
        cause = "the corpus's language cannot be told, so other forms of its words are unknown"
        raise UsageError(cause, f"Name it with --language CODE, or {instead}.")
    cause = f"there are no lemmas for {language!r}, so other forms of words would be missed"
    raise UsageError(cause, f"Use a corpus with lemmas, or {instead}.")


def _stretches_where(index: Index, where: Iterable[str]) -> Mask:
    selection, names, stretches = Selection(where), cache(file_names), index.stretches
    kept = [
        selection.keeps(stretches.metadata(number), names(stretches.source_of(number)))
        for number in range(len(stretches))
    ]
    selection.count(index.document_count, len(np.unique(stretches.documents[kept])))
    selection.report()
    return np.array(kept, dtype=bool)


def without_stale_measures(
    record: ExpressionRecord, index: Index, is_plain_count: bool = True
) -> Record:
    """A record less what clonetk measured in some other text. A user's own fields all stay.

    The new count is plain if it is of the exact words, in the whole of `index`.
    """
    if not signed_settings(record) or (is_plain_count and _was_plain_count(record, index)):
        return dict(record)
    return without(record, Dropped.BY_RECOUNT)


def refuse_if_replaced(index: Index, records: Iterable[Mapping[str, Any]], fix: str) -> None:
    """Refuse records that name this index's folder, but were made from another text."""
    is_here = cache(lambda folder: os.path.realpath(folder) == os.path.realpath(index.folder))
    for record in records:
        signed, folder = signed_settings(record), record.get("index")
        if not folder or "corpus" not in signed or not is_here(str(folder)):
            continue
        current = index.options
        part, conditions = signed.get("where", ""), current.get("where", ())
        # `measure` may have counted in a part of what the index holds.
        is_same_part = part == ",".join(conditions).partition("|")[0] or (
            "per_million" in record and all(f",{each}," in f",{part}," for each in conditions)
        )
        is_same_column = signed.get("text_column") == current.get("text_column")
        if not (signed["corpus"] == index.manifest["corpus"] and is_same_part and is_same_column):
            cause = f"the index in {folder} is of another corpus than the record: it was replaced"
            raise DataError(cause, fix, where(record))


def _was_plain_count(record: ExpressionRecord, index: Index) -> bool:
    """Whether the record's signature tells of such a count, in the same text."""
    signed, options = signed_settings(record), index.options
    if "by" in signed or signed.get("inflect") == "yes":
        return False
    return (
        signed.get("corpus") == index.manifest["corpus"]
        and signed.get("lines") in (None, index.manifest["lines"])
        and signed.get("where", "") == ",".join(options.get("where", ()))
        and all(signed.get(name) == options.get(name) for name in ("corpus_format", "text_column"))
    )
