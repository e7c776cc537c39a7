"""Continual learning of idioms (CLoNE) and mining of conventional expressions (NICE).

Each command is a function here, over plain dictionaries. Its module loads on first use, so that
`import clonetk` does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clonetk.core.errors import ClonetkError as ClonetkError
from clonetk.core.errors import DataError as DataError
from clonetk.core.errors import UsageError as UsageError
from clonetk.core.jsonl import read_records as read_records
from clonetk.core.jsonl import write_records as write_records
from clonetk.core.signature import VERSION

if TYPE_CHECKING:
    from clonetk.core.rows import BadRows as BadRows
    from clonetk.idioms.columns import Columns as Columns
    from clonetk.idioms.formats import read_dataset as read_dataset
    from clonetk.idioms.masking import mask as mask
    from clonetk.idioms.selection import select as select
    from clonetk.idioms.streams import stream as stream
    from clonetk.learning.attention import attention as attention
    from clonetk.learning.predicting import predict as predict
    from clonetk.learning.training import train as train
    from clonetk.models.chat import ApiChat as ApiChat
    from clonetk.models.translation import translate as translate
    from clonetk.nice.expressions import read_expressions as read_expressions
    from clonetk.nice.finding import find as find
    from clonetk.nice.gold import score_ranking as score_ranking
    from clonetk.nice.mining import mine_nice as mine_nice
    from clonetk.nice.substitution import substitute as substitute
    from clonetk.report.plots import plot as plot
    from clonetk.report.sheets import sheet as sheet
    from clonetk.report.tables import table as table
    from clonetk.report.tallying import tally as tally
    from clonetk.scoring.evaluation import evaluate as evaluate
    from clonetk.scoring.factors import factors as factors
    from clonetk.scoring.forgetting import forget as forget

__version__ = VERSION

# Public name -> module. Each also has a line under TYPE_CHECKING, for editors and type checkers.
_HOMES = {
    "attention": "clonetk.learning.attention",
    "predict": "clonetk.learning.predicting",
    "train": "clonetk.learning.training",
    "BadRows": "clonetk.core.rows",
    "read_expressions": "clonetk.nice.expressions",
    "mine_nice": "clonetk.nice.mining",
    "score_ranking": "clonetk.nice.gold",
    "substitute": "clonetk.nice.substitution",
    "find": "clonetk.nice.finding",
    "Columns": "clonetk.idioms.columns",
    "read_dataset": "clonetk.idioms.formats",
    "mask": "clonetk.idioms.masking",
    "stream": "clonetk.idioms.streams",
    "translate": "clonetk.models.translation",
    "ApiChat": "clonetk.models.chat",
    "sheet": "clonetk.report.sheets",
    "tally": "clonetk.report.tallying",
    "evaluate": "clonetk.scoring.evaluation",
    "forget": "clonetk.scoring.forgetting",
    "factors": "clonetk.scoring.factors",
    "select": "clonetk.idioms.selection",
    "table": "clonetk.report.tables",
    "plot": "clonetk.report.plots",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'clonetk' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])
