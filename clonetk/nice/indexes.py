"""The index in which expressions are looked up: a corpus's, or the one that they name."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from clonetk.core import DataError, UsageError, excerpt
from clonetk.core.files import PathLike, Paths
from clonetk.corpus.arrays import FIRST_WORD, Mask
from clonetk.corpus.index import Index
from clonetk.corpus.metadata import Selection, file_names
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.store import any_index_of
from clonetk.nice.expressions import Entry
from clonetk.nice.provenance import refuse_if_replaced
from clonetk.records import BadRows
from clonetk.text.languages import UNDETERMINED, UNINFLECTED, detect_language
from clonetk.text.lemmas import has_lemmas
from clonetk.text.patterns.notation import is_plain


def index_to_search(
    entries: Sequence[Entry],
    corpus: Paths,
    options: CorpusOptions,
    folder: PathLike | None,
    flag: str,
    bad: BadRows | None = None,
) -> tuple[Index, Mask | None]:
    """The index of `corpus`, or else the one in `folder`, or else the one that the entries name.

    With it comes which of its documents `options.where` keeps, or None if all count.
    """
    if corpus:
        with open_corpus(corpus, options, bad, list_files(entries)) as opened:
            return any_index_of(opened, folder or index_folder(entries), bad), None
    refuse_reading_options(options, flag)
    index = index_named_by(entries, flag, folder)
    return index, _documents_where(index, options.where) if options.where else None


def list_files(entries: Iterable[Entry]) -> set[str]:
    """The files that the entries were read from."""
    return {entry.where.rpartition(", line ")[0] for entry in entries}


def reading_settings(index: Index, options: CorpusOptions) -> dict[str, object]:
    """For a signature: how the corpus was read, and which part of it is used."""
    conditions = sorted({*index.options.get("where", ()), *(options.where or ())})
    return index.options | {"where": ",".join(conditions) or None}


def lemma_language(index: Index, named: str | None, english: bool | None) -> str:
    """The language whose lemmas are used. It must be known, unless the corpus has its own."""
    told = "en" if english else named or index.language or _detected(index)
    language = UNDETERMINED if told is None or (told == "en" and english is False) else told
    tokens = range(FIRST_WORD, len(index.vocabulary))
    if language != "en" and not has_lemmas(language) and not any(map(index.lemmas_of, tokens)):
        if told is None and english is None:
            cause = "the corpus's language cannot be told, so other forms of its words are unknown"
            raise UsageError(cause, "Name it with --language CODE.")
        if language not in (UNDETERMINED, *UNINFLECTED):
            cause = f"there are no lemmas for {language!r}, so other forms of words would be missed"
            fix = "List the forms as choices (a/b) without --inflect, or use a corpus with lemmas."
            raise UsageError(cause, fix)
    return language


def _detected(index: Index) -> str | None:
    """For an index that does not store its language."""
    total = index.sentence_count
    return detect_language(" ".join(map(index.sentence, range(0, total, total // 200 + 1))))


def refuse_reading_options(options: CorpusOptions, flag: str) -> None:
    """A stored index has been read already, so these options could only be ignored."""
    if options.corpus_format or options.text_column or options.metadata:
        cause = "--corpus-format, --text-column and --metadata say how to read a corpus"
        raise UsageError(cause, f"Name the corpus: {flag}.")


def _documents_where(index: Index, where: Iterable[str]) -> Mask:
    selection, names = Selection(where), cache(file_names)
    documents = range(index.document_count)
    kept = [selection.keeps(index.metadata(d), names(index.source_of(d))) for d in documents]
    selection.report()
    return np.array(kept, dtype=bool)


def index_folder(entries: Sequence[Entry]) -> str | None:
    """The folder that mined records name as their index, if they all name the same one."""
    named = {str(entry.record.get("index") or "") for entry in entries} - {""}
    return named.pop() if len(named) == 1 else None


def index_named_by(entries: Sequence[Entry], flag: str, folder: PathLike | None = None) -> Index:
    """The index in `folder`, or else the one that mined records came from.

    `flag` is how to name a corpus instead.
    """
    mined = [entry for entry in entries if entry.record.get("index")]
    if not folder and not index_folder(mined):
        cause = f"the expressions name {'several indexes' if mined else 'no index'}"
        raise UsageError(cause, f"Name the corpus to look them up in: {flag}.")
    index = Index(folder or str(index_folder(mined)))
    refuse_if_replaced(index, [e.record for e in mined], f"Mine again, or name the corpus: {flag}.")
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
            raise DataError(cause, f"Mine again, or name the corpus: {flag}.", entry.where)
    return index
