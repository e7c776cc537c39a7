"""`clonetk mask`."""

from copy import copy
from dataclasses import Field
from inspect import Parameter
from typing import Any

import clonetk
from clonetk.cli.common import Files, Rejects, SkipBad, emit
from clonetk.cli.flags import flag_of, flags_of, with_flags
from clonetk.core.settings import declared_in, own_settings
from clonetk.idioms.columns import Columns
from clonetk.idioms.settings import DatasetOptions, MaskArguments
from clonetk.records import BadRows


def _column_flag(role: Field[Any]) -> Parameter:
    """The flag of a field of `Columns`, such as --sentence-column for `sentence`."""
    renamed = copy(role)
    renamed.name = f"{role.name}_column"
    return flag_of(renamed)


def _taken_by(arguments_type: type, settings: dict[str, Any]) -> dict[str, Any]:
    names = declared_in(arguments_type)
    return {name: value for name, value in settings.items() if name in names}


@with_flags(
    [
        *map(_column_flag, own_settings(Columns)),
        *flags_of(DatasetOptions),
        *map(flag_of, own_settings(MaskArguments)),
    ]
)
def mask(
    files: Files = None, *, skip_bad: SkipBad = False, rejects: Rejects = None, **settings: Any
) -> None:
    """Turn an idiom data set into examples, each with its idiom masked.

    Reads MAGPIE, SemEval-2013 5b and 2022 Task 2, VNC-Tokens, PARSEME's .cupt, BIO files, rows of
    tokens and tags, occurrences from `find`, and any CSV, TSV, xlsx, Parquet or JSON Lines with a
    sentence and an idiom. Literal uses need --keep-literal. The training copy of a held-out
    sentence is dropped, and so is an input that holds its answer. Columns with usual headers,
    such as `text`, `idiom` and `label`, need no flag.

    \b
    Examples:
      clonetk mask vnc.csv > examples.jsonl
      clonetk mask mine.xlsx --sentence-column Satz --idiom-column Wendung
    """
    roles = {role: settings.get(f"{role}_column") for role in declared_in(Columns)}
    with BadRows(skip_bad, rejects) as bad:
        settings |= {"columns": Columns(**roles), "bad": bad}
        rows = clonetk.read_dataset(files, **_taken_by(DatasetOptions, settings))
        emit(clonetk.mask(rows, **_taken_by(MaskArguments, settings)))
