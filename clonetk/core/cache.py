"""Where clonetk keeps what it can make again."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path:
    """The folder `name` under `$CLONETK_CACHE`, else under the user's cache. It may not exist."""
    if chosen := os.environ.get("CLONETK_CACHE"):
        return Path(chosen).absolute() / name
    # Imported here, so that a server that lacks it can still train.
    from platformdirs import user_cache_path

    return user_cache_path("clonetk").absolute() / name
