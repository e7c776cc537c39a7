"""The version, and the signature that ties a result to the settings that decided it."""

import hashlib

import orjson

from clonetk.core.json_text import dumps

VERSION = "0.8.0"


def signature(**settings: object) -> str:
    """Name the version and the settings that are not None, in the order given.

    >>> signature(seed=1, case_sensitive=False, prompt=None)
    'clonetk:0.8.0|seed:1|case_sensitive:no'
    """
    parts = [f"clonetk:{VERSION}"]
    for name, value in settings.items():
        if isinstance(value, bool):
            value = "yes" if value else "no"
        if value is not None:
            parts.append(f"{name}:{value}")
    return "|".join(parts)


def digest(value: object, length: int = 16) -> str:
    """A short hash of any JSON value, the same on every machine."""
    return hashlib.sha256(dumps(value, orjson.OPT_SORT_KEYS)).hexdigest()[:length]
