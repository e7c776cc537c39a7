"""Which files are the corpus: not what clonetk wrote, nor what is not prose, nor a second copy."""

import hashlib
import os
import re
import stat
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple, cast

from xopen import xopen

from clonetk.core import DataError, counted, fold, log
from clonetk.core.folders import MANIFEST, checksum
from clonetk.core.outputs import is_remembered
from clonetk.corpus.arrays import cores
from clonetk.corpus.formats import format_by_suffix
from clonetk.corpus.formats.rows import TEXT_COLUMNS
from clonetk.records import BadRows, reject

_OPENING = 2**15
_STDIN, _STDOUT, _STDERR = range(3)
_OURS, _NOT_PROSE, _EMPTY = "that clonetk wrote", "that cannot be prose", "with no content"

# No suffix here is a language's code, since parallel corpora have such as "europarl.sh".
_NOT_PROSE_NAME = re.compile(
    r"""
      (?i: readme (?:[-_.].*)? )
    | (?: (?i: licen[cs]e | changelog | makefile | dockerfile )
        | LICEN[CS]E-.* | COPYING | COPYRIGHT | NOTICE | AUTHORS | CONTRIBUTORS | CONTRIBUTING
        | CHANGES | CITATION | CONTENTS | MANIFEST | (?:MD5|SHA\d+|CHECK)SUMS
      ) (?:\.\w+)? (?:\.(?:txt|md|gz))?                             # not Licence.to.Kill.srt
    | requirements\.txt | nohup\.out | slurm-\d+\.out
    | .*\.(?i: eps | svg | png | jpe?g | gif | tiff? | bmp | webp | ico | mp[34] | wav | flac | ogg
        | ttf | otf | woff2? | py | pyc | r | ipynb | js | css | bib | sty | cls | aux | dtd | xsd
        | xslt? | rng | toml | ya?ml | cfg | ini | cff | md5 | sha256 | np[yz] | pkl )
    """,
    re.VERBOSE,
)
_NOT_PROSE_OPENING = ("%!PS", "#!/")
_OUR_OPENING = re.compile(
    r"""
      [\[\s]* \{ [^}]*? "\w*signature":\s*"clonetk:\d               # records, also indented
    | \{ .* "\w*signature":\s*"clonetk:\d
    | \{ (?=.*"(?:set_id|expression_id|predicted_usage)":) .* "(?:span|target)":
    | \{ "where": .* "reason": .* "row":                            # rejects
    | \{ "index": .* "bytes":                                       # --list-cache
    | .*\brecord\b.*\n (?:.*\n){0,9}? .*\bctk1[a-z2-7]{20}          # a sheet
    | .*signature.*\n .*\bclonetk:\d                                # records, saved as a table
    | .+\n (?:.+\n)? ─+ (?:\ \ ─+)+ \n                              # tables
    | <!DOCTYPE\ html>\n (?:.*\n){2} <meta\ name="generator"\ content="clonetk
    | (?:Sentence|Expression) \n ─+ \n
    | (?:%\ .*\n)* \\begin\{tabular\}.*\n \\hline\n
    | (?> \|\ .*\n \|(?:\ ---:?\ \|)+\n (?:\|.*\n?)* (?:\n[^|\n].*\n?)? \n? )+ \Z
    | "?left"?[,;\t]"?match"?[,;\t]"?right\b
    | (?:\w+,)* (?: generation,(?:n,|truth) | group,n,null, | score,n,rated_0, )
    | dataset,(?:\w+,)* tasks \n
    | <\?xml\ [^>]*>\n <corpus>\n <s\ n="1" .* <mwe[ >]             # exports
    | \#\ global\.columns\ .*\n \#\ source_sent_id\ .*\n (?:\#.*\n)+ 1\t[^\t]*(?:\t_){7}\t
    | (?> (?:.*\tO\n)* .*\tB-(?:IDIOM|LITERAL)\n (?:.+\n)* \n )+ (?:.+\n?)*+ \Z
    | clonetk\ [a-z-]+:\                                            # stderr
    """,
    re.VERBOSE,
)
_RESULT_COLUMN = re.compile(
    r"(?:expression|strategy|accuracy|forgetting|factor|prediction"
    r"|per_million|naturalness|macro_f1)(?:_\w+)?"
)
_PROSE_CELL = re.compile(r"\b(?:[^\W\d]++ ){8}|[\u3040-\u9fff]{24}")
"""Many words on end, or as much Chinese or Japanese: more than an expression or a label has."""


class CorpusFile(NamedTuple):
    """One file of a corpus: what it is called, where its bytes are, and their SHA-256."""

    name: str
    path: Path
    checksum: str


class Listing:
    """Collects a corpus's files, and counts those that it passes over."""

    def __init__(self, bad: BadRows | None, text_column: str | None, lists: Iterable[str]) -> None:
        self._bad, self._text_column = bad, text_column
        self._lists = [_STDIN if name == "stdin" else name for name in lists]
        self._passed: dict[str, list[str]] = defaultdict(list)

    def texts_at(self, given: str) -> list[str]:
        """A file itself, or the files below a folder that may be prose, in reading order."""
        if not os.path.isdir(given):
            return [given] if self._opens(given) else []
        if os.path.isfile(os.path.join(given, MANIFEST)):
            cause = "this is a folder that clonetk made, such as an index, and not a corpus"
            fix = (
                f"Name the texts, and give --index {given} to reuse their index. "
                "With --index, `find`, `measure` and `substitute` need no texts."
            )
            raise DataError(cause, fix, given)
        found, texts = sorted(self._walk(given)), []
        for name in filter(self._opens, found):
            if reason := self._reason(name):
                self._passed[reason].append(name)
            else:
                texts.append(name)
        if not texts:
            self._report()
            cause = f"the folder holds no {'text' if found else 'files'}"
            fix = "Check the path. A file that is named itself is always read."
            raise DataError(cause, fix, given)
        return texts

    def without_outputs(self, named: Sequence[str]) -> list[str]:
        """Files named one by one are all read, but `text/*` also names the outputs saved there."""
        by_folder: dict[str, set[str]] = defaultdict(set)
        for name in named:
            by_folder[os.path.dirname(name)].add(os.path.basename(name))
        outputs = set()
        for folder, names in by_folder.items():
            if len(names) > 1 and _are_all_its_files(folder, names):
                paths = (os.path.join(folder, name) for name in names)
                files = set(filter(_is_readable_file, paths))
                ours = {file for file in files if self._reason(file) == _OURS}
                outputs |= ours if ours != files else set()
        self._passed[_OURS] += sorted(outputs)
        return [name for name in named if name not in outputs]

    def without_copies(
        self, names: Mapping[Path, str], preference: Callable[[str], int]
    ) -> list[CorpusFile]:
        """One of each set of files that hold the same, packed or not.

        That is the one whose name is preferred, or else has the shortest, as an original has.
        """
        with ThreadPoolExecutor(cores()) as pool:
            summed = list(map(CorpusFile, names.values(), names, pool.map(checksum, names)))
        alike: dict[int, list[CorpusFile]] = defaultdict(list)
        for file in summed:
            if opening := _opening(file.path):
                alike[hash(opening)].append(file)
        copies: dict[CorpusFile, CorpusFile] = {}
        for group in (group for group in alike.values() if len(group) > 1):
            originals: dict[str, CorpusFile] = {}
            for file in sorted(group, key=lambda file: (-preference(file.name), len(file.name))):
                if (original := originals.setdefault(_unpacked_checksum(file), file)) is not file:
                    copies[file] = original
        self._report()
        if copies:
            copy, original = next(iter(copies.items()))
            message = "Passed over %s that another repeats, first %s, a copy of %s."
            log.warning(message, counted(len(copies), "file"), copy.name, original.name)
        return [file for file in summed if file not in copies]

    def _walk(self, folder: str) -> Iterator[str]:
        """Every entry below a folder, except hidden ones and those of clonetk's own folders."""
        seen = set()
        for parent, folders, names in os.walk(folder, onerror=self._unreadable, followlinks=True):
            paths = [
                os.path.join(parent, name)
                for name in names
                if not name.startswith((".", "~$")) and name not in ("Thumbs.db", "desktop.ini")
            ]
            if os.path.realpath(parent) in seen:
                folders.clear()
            elif MANIFEST in names or (parent != folder and _is_dataset(Path(parent))):
                folders.clear()
                self._passed[_OURS] += paths
            else:
                seen.add(os.path.realpath(parent))
                folders[:] = sorted(f for f in folders if not f.startswith((".", "__MACOSX")))
                yield from paths

    def _opens(self, name: str) -> bool:
        """Whether it is a file that opens. Anything else is refused, or counted as bad."""
        try:
            if stat.S_ISREG(os.stat(name).st_mode):
                open(name, "rb").close()
                return True
        except OSError as error:
            self._unreadable(error)
            return False
        cause = "this is a pipe, a socket or a device, and not a file"
        fix = "Take it out of the folder; to read a pipe, name it."
        reject(self._bad, DataError(cause, fix, display_name(name)), display_name(name))
        return False

    def _unreadable(self, error: OSError) -> None:
        name = display_name(error.filename)
        what = "the link leads to no file" if os.path.islink(error.filename) else "cannot be opened"
        fix = "Mend it, or take it out of the folder."
        reject(self._bad, DataError(f"{what} ({error.strerror})", fix, name), name)

    def _reason(self, name: str) -> str | None:
        """Why a file is no part of the corpus, if it is not."""
        path = Path(name)
        if _is_among(path, [_STDOUT, _STDERR]):
            return _OURS
        if _is_among(path, self._lists):
            return "given as a list of expressions"
        if not path.stat().st_size:
            # The shell makes the file for a pipe's output before any command starts.
            # An empty file in a binary format is damaged, which its reader reports.
            return None if format_by_suffix(name) in ("docx", "parquet") else _EMPTY
        opening = _opening(path)
        # Without its zero bytes, UTF-16 is near enough to ASCII for these tests.
        text = opening.replace(b"\0", b"").decode(errors="ignore").replace("\r\n", "\n")
        text = text.removeprefix("\ufeff")
        if (
            _OUR_OPENING.match(text)
            or self._is_table_of_results(name, text)
            or _is_our_binary(path, opening)
            or is_remembered(path)
        ):
            return _OURS
        if _NOT_PROSE_NAME.fullmatch(path.name) or text.startswith(_NOT_PROSE_OPENING):
            return _NOT_PROSE
        return None

    def _is_table_of_results(self, name: str, text: str) -> bool:
        """Whether it is a CSV of expressions, or of scores and no text."""
        if format_by_suffix(name) != "table":
            return False
        header = re.split('"?[,;\t]"?', text.partition("\n")[0].strip('"'))
        if "expression" in header and "sentence" in header:
            return True
        has_text = {*TEXT_COLUMNS, fold(self._text_column or "text")} & {*map(fold, header)}
        if has_text or ("expression" not in header and _PROSE_CELL.search(text)):
            return False
        return any(map(_RESULT_COLUMN.fullmatch, header))

    def _report(self) -> None:
        for reason, names in self._passed.items():
            if names:
                files, first = counted(len(names), "file"), display_name(names[0])
                log.info("Passed over %s %s, first %s.", files, reason, first)


def is_pipe(given: str) -> bool:
    """Whether it can only be opened as a stream. If it cannot be, the attempt gives the error."""
    is_broken_link = os.path.islink(given) and not os.path.exists(given)
    return given == "-" or not (os.path.isdir(given) or _is_readable_file(given) or is_broken_link)


def display_name(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _are_all_its_files(folder: str, names: set[str]) -> bool:
    try:
        with os.scandir(folder or ".") as there:
            return all(e.name in names or e.name.startswith(".") or e.is_dir() for e in there)
    except OSError:
        return False


def _is_readable_file(name: str) -> bool:
    return os.path.isfile(name) and os.access(name, os.R_OK)


def _opening(path: Path) -> bytes:
    """A file's first bytes, unpacked. A damaged one has none, and is reported when it is read."""
    try:
        with open(path, "rb") as raw, xopen(raw, "rb", threads=0) as file:
            return bytes(file.read(_OPENING))
    except Exception:  # Each of xopen's back ends has error classes of its own.
        return b""


def _unpacked_checksum(file: CorpusFile) -> str:
    try:
        with open(file.path, "rb") as raw, xopen(raw, "rb", threads=0) as stream:
            return hashlib.file_digest(cast("BufferedReader", stream), "sha256").hexdigest()
    except Exception:
        return file.checksum


def _is_among(path: Path, others: Iterable[str | int]) -> bool:
    """Whether the file is one of these names or file descriptors."""
    for other in others:
        with suppress(OSError):
            if os.path.samestat(os.stat(other), path.stat()):
                return True
    return False


def _is_our_binary(path: Path, opening: bytes) -> bool:
    """Whether it is a figure in PDF, or a sheet that a judge has saved as a workbook."""
    if opening.startswith(b"%PDF-"):
        with open(path, "rb") as file:
            file.seek(max(path.stat().st_size - 2**20, 0))
            return b"/Producer (Matplotlib" in file.read()
    if path.suffix.lower() == ".xlsx":
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as book:
            for part in {"xl/sharedStrings.xml", "xl/worksheets/sheet1.xml"} & {*book.namelist()}:
                with book.open(part) as cells:
                    if re.search(rb">ctk1[a-z2-7]{20}", cells.read(2**20)):
                        return True
    return False


def _is_dataset(folder: Path) -> bool:
    """Whether `export --to dataset` made the folder."""
    card = folder / "README.md"
    return card.is_file() and b"\ntags:\n- clonetk\n" in _opening(card)
