"""What a format's reader is told besides its file."""

from dataclasses import dataclass
from pathlib import Path

from clonetk.core.rows import BadRows
from clonetk.idioms.columns import Columns


@dataclass(frozen=True)
class Reading:
    columns: Columns
    bnc: Path | None
    bad: BadRows | None
