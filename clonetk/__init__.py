"""Continual learning of idioms (CLoNE) and mining of conventional expressions (NICE).

Each command is a function here, over plain dictionaries. Its module loads on first use, so that
`import clonetk` does not import torch.
"""

from types import FunctionType

import lazy_loader

from clonetk.core.signatures import VERSION

__version__ = VERSION
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    """Load a public name. A function then takes a pandas DataFrame wherever it takes records."""
    found = _load(name)
    if isinstance(found, FunctionType):
        from clonetk.records.frames import taking_frames

        found = taking_frames(found)
        found.__module__ = __name__  # pickle finds a function by its module and name.
    globals()[name] = found
    return found
