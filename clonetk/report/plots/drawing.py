"""What every figure shares: its style, fonts for any script, and the same bytes each time."""

import hashlib
import io
import math
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from clonetk.core import excerpt, log
from clonetk.records.spreadsheet import one_line

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
MARKERS = "os^Dv<>PX"
STEPS = "Training examples seen"
FORMATS: dict[str, dict[str, str | None]] = {
    "png": {"Software": "clonetk"},
    "svg": {"Creator": "clonetk", "Date": None},
    "pdf": {"Creator": "clonetk", "CreationDate": None},
}
"""Format -> its metadata. A date would differ from run to run."""

_CHECKSUM = re.compile(rb"clonetk checksum ([0-9a-f]{16})")

_STYLE: dict[Any, Any] = {
    # Users' text is never mathematics or TeX, whatever their matplotlibrc says.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,
    "svg.hashsalt": "clonetk",
}


def label(value: object, width: int = 40) -> str:
    """Any value as one short line."""
    text = one_line(str(value))
    return text if len(text) <= width else f"{text[: width - 1]}…"


def evenly_spaced(limit: int, places: Sequence[int]) -> Sequence[int]:
    """Evenly spaced places, few enough to label."""
    return places[:: math.ceil(len(places) / limit)]


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # `_add_fonts` says it once.
        yield


def rendered(figure: Figure, kind: str, dpi: int) -> bytes:
    """The figure's file. A comment in it holds the checksum of the rest."""
    _add_fonts(figure)
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=dpi, metadata=FORMATS[kind])
    plain = file.getvalue()
    place = {"png": len(plain) - 12, "svg": len(plain), "pdf": plain.rfind(b"startxref")}[kind]
    return plain[:place] + _comment(_checksum(plain), kind) + plain[place:]


def is_our_figure(path: Path, kind: str) -> bool:
    """Whether `plot` drew the file, and it has not been edited."""
    content = path.read_bytes()
    if found := _CHECKSUM.search(content):
        return found[1] == _checksum(content.replace(_comment(found[1], kind), b""))
    return False


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest()[:16].encode()


def _comment(checksum: bytes, kind: str) -> bytes:
    text = b"clonetk checksum " + checksum
    if kind == "png":
        chunk = b"tEXtComment\0" + text
        return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    return b"<!-- %s -->\n" % text if kind == "svg" else b"%% %s\n" % text


def _add_fonts(figure: Figure) -> None:
    """Give each text the installed fonts that have the characters which the usual one lacks."""
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    missing = {ord(character) for text in texts for character in text.get_text()} - {ord("\n")}
    usual = font_manager.findfont(font_manager.FontProperties())
    missing -= font_manager.get_font(usual).get_charmap().keys()
    upright = [font for font in font_manager.fontManager.ttflist if font.style == "normal"]
    families = []
    for font in sorted(upright, key=lambda font: ("Sans" not in font.name, font.name, font.fname)):
        if missing and font.weight == 400 and "Last Resort" not in font.name:
            try:
                has = missing & font_manager.get_font(font.fname).get_charmap().keys()
            except (OSError, RuntimeError):  # The font was removed, or is a bitmap font.
                continue
            if has:
                families.append(font.name)
            missing -= has
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])
    if missing:
        log.warning(
            "No font has %s, so boxes are drawn. Install one, such as Noto, and empty %s.",
            excerpt("".join(map(chr, sorted(missing))), 20),
            matplotlib.get_cachedir(),
        )
