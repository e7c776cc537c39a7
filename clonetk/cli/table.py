"""`clonetk table`."""

import shutil
import sys
from typing import Any

import clonetk
from clonetk.cli.common import Files, write_text
from clonetk.cli.flags import flags_of, with_flags
from clonetk.records import read_records
from clonetk.report.settings import TableArguments


@with_flags(flags_of(TableArguments))
def table(files: Files = None, **settings: Any) -> None:
    """Lay out any results as the papers do.

    \b
    Examples:
      clonetk table runs/ --baseline vanilla --format latex > table3.tex
      clonetk table runs/ --kind confusion --limit 10
      clonetk substitute nice.jsonl --baselines 90 | clonetk table
      clonetk find corpus/ < idioms.txt | clonetk table --kind concordance --sort left
    """
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    write_text(clonetk.table(read_records(files), width=width, **settings))
