"""Where clonetk keeps what it can make again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    """The folder `name` under `$CLONETK_CACHE`, else under the user's cache. It may not exist."""
    return Path(os.environ.get("CLONETK_CACHE") or user_cache_path("clonetk")).absolute() / name
