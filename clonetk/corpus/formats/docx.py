"""The body of a Word document, with tracked changes accepted. Notes and headers are not text."""

import tempfile
import zipfile
from collections.abc import Iterator
from typing import Any

from clonetk.core import DataError
from clonetk.core.files import MAX_DOCUMENT, Input
from clonetk.corpus.formats.reading import Document, Passage, Reading

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
# A text box is stored twice, the second time as a fallback for older programs.
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_NOT_TEXT = (f"{_W}del", f"{_W}moveFrom", f"{_W}rt", _FALLBACK)


def recognises(source: Input, opening: str) -> bool:
    return source.is_zip and b"word/document.xml" in source.head


def read(source: Input, reading: Reading) -> Iterator[Document]:
    """A passage's line is the number of its paragraph."""
    document = _open(source)
    body = document.element.body
    for element in list(body.iter(*_NOT_TEXT)):
        element.clear()
    passages = []
    for number, paragraph in enumerate(body.iter(f"{_W}p"), 1):
        runs = (run for run in paragraph.iter(f"{_W}r") if _paragraph_of(run) is paragraph)
        text = " ".join("".join(run.text for run in runs).split())
        if text and not (paragraph.style or "").upper().startswith("TOC"):
            passages.append(Passage(text, number))
    properties = document.core_properties
    found = {key: getattr(properties, key).strip() for key in ("title", "author", "language")}
    yield Document(passages, {key: value for key, value in found.items() if value})


def _paragraph_of(run: Any) -> Any:
    return next(run.iterancestors(f"{_W}p"))


def _open(source: Input) -> Any:
    # python-docx resolves no entities.
    import docx

    with tempfile.TemporaryFile() as file:
        file.writelines(source.blocks())
        try:
            if sum(item.file_size for item in zipfile.ZipFile(file).infolist()) <= MAX_DOCUMENT:
                return docx.Document(file)
        except Exception as error:  # python-docx has no one error class for a damaged file.
            cause = f"this is not a Word document ({error})"
            raise DataError(cause, "Save it as docx or plain text.", source.name) from None
    cause = f"the document is larger than the limit of {MAX_DOCUMENT:,} bytes, unpacked"
    raise DataError(cause, "Save it as plain text.", source.name)
