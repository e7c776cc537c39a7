"""`export`: choosing the format, and where it is written."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from clonetk.core import UsageError, counted, log
from clonetk.core.files import COMPRESSED_SUFFIXES
from clonetk.core.outputs import Output, is_remembered, remember
from clonetk.core.settings import called_with
from clonetk.core.strings import without_surrogates
from clonetk.corpus.settings import CorpusOptions
from clonetk.report.export.dataset import write_dataset
from clonetk.report.export.marks import marked_sentences
from clonetk.report.export.markup import MARKUPS
from clonetk.report.export.page import check_page_size, reading_page
from clonetk.report.settings import ExportArguments


@called_with(ExportArguments)
def export(asked: ExportArguments) -> str | None:
    """Write occurrences as "html", "cupt", "bio" or "xml", or examples as a "dataset" folder.

    Expressions make a glossary in "html". `text` is the corpus, whose every sentence is then
    written, or in which a glossary's entries are looked up. Mined records need none.

    Without `out`, the result is returned. An earlier export at `out` is replaced; any other file,
    or an edited one, only with `force`.
    """
    path = None if asked.out is None else Path(asked.out)
    if asked.to == "dataset":
        if path is None:
            raise UsageError("a data set is a folder", "Name it with --out DIR.")
        write_dataset(_records(asked), path, asked.force)
        return None
    if path is None:
        return _content(asked)
    if path.suffix in COMPRESSED_SUFFIXES:
        raise UsageError("--out is not compressed", "Leave it out, and pipe into gzip.", str(path))
    with Output(path, is_remembered, asked.force) as output:
        content = _content(asked).encode()
        remember(content)
        output.write(content)
    return None


def _records(asked: ExportArguments) -> Iterator[Mapping[str, Any]]:
    return ({"expression": each} if isinstance(each, str) else each for each in asked.records)


def _content(asked: ExportArguments) -> str:
    records = list(_records(asked))
    if asked.to == "html" and any("span" not in record for record in records):
        from clonetk.report.export.glossary import glossary

        return without_surrogates(glossary(records, asked))
    if asked.has_search_flags:
        raise UsageError("--inflect, --loose, --by and --bin are for a glossary", "Leave them out.")
    return without_surrogates(_marked_text(records, asked))


def _marked_text(records: Sequence[Mapping[str, Any]], asked: ExportArguments) -> str:
    if asked.text:
        from clonetk.report.export.whole_text import marked_corpus  # It imports numba.

        sentences, language = marked_corpus(records, asked)
    else:
        sentences, language = marked_sentences(records), None
        if asked.to == "html":
            check_page_size(sum(len(sentence.text.split()) for sentence in sentences))
    if asked.to == "html":
        text = reading_page(sentences, language, asked.title)
    else:
        text = "".join(f"{line}\n" for line in MARKUPS[asked.to](sentences))
    marks = [mark for sentence in sentences for mark in sentence.marks]
    summary = f"Marked {counted(len(marks), 'occurrence')} in {counted(len(sentences), 'sentence')}"
    if literal := sum(mark.is_literal for mark in marks):
        summary += f", {literal:,} of them as literal"
    log.info("%s.", summary)
    return text
