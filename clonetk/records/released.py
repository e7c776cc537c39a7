"""Fields that records of earlier releases lack, recovered from their `setup` or `signature`."""

from collections.abc import Mapping
from typing import Any

from clonetk.records.schemas.results import SETTING_PREFIX

_CHANGED_DEFAULTS = ("weight_average", "replay_step")


def changed_settings(result: Mapping[str, Any]) -> str:
    """The run's settings that are not at their defaults, such as "lr=0.1 beams=5"."""
    if result.get("changed_settings") is not None:
        return str(result["changed_settings"])
    words = str(result.get("setup") or "").split(" ")
    return " ".join(word for word in words if "=" in word and not word.startswith("memory="))


def is_case_sensitive(score: Mapping[str, Any]) -> bool:
    return score.get("case_sensitive") is True or _signed(score, "case_sensitive") == "yes"


def metric_of(result: Mapping[str, Any]) -> str | None:
    """What counted as right in forgetting or factors. Scores give every metric, so have none."""
    if result.get("metric") is not None:
        return str(result["metric"])
    is_judged = "forgetting" in result or "factor" in result
    return "accuracy" if is_judged and is_released(result) else None


def is_released(result: Mapping[str, Any]) -> bool:
    return str(result.get("signature")).startswith("clonetk:0.1.0")


def changed_defaults(result: Mapping[str, Any]) -> dict[str, str | None]:
    """A run's values of the settings whose defaults changed in release 0.3.

    `changed_settings` cannot tell two releases' runs apart, since each lists only what is not at
    its own defaults. `predict` gives them as fields, and not in its signature.
    """
    signed, values = {"signature": result.get("run_signature")}, {}
    for name in _CHANGED_DEFAULTS:
        stated = result.get(SETTING_PREFIX + name)
        values[name] = _signed(signed, name) or (None if stated is None else str(stated))
    return values


def signed_rate(record: Mapping[str, Any]) -> float | None:
    """The learning rate in the signature of a run, whether it was given or a default."""
    try:
        return float(_signed(record, "lr") or "")
    except ValueError:
        return None


def ranking(expression: Mapping[str, Any]) -> str | None:
    return expression.get("ranking") or _signed(expression, "rank")


def vectors_of(expression: Mapping[str, Any]) -> str | None:
    """The kind of vectors by which a mined expression was ranked. word2vec's are not signed."""
    if _signed(expression, "rank") is None:
        return None
    return _signed(expression, "vectors") or "word2vec"


def _signed(record: Mapping[str, Any], setting: str) -> str | None:
    signatures = f"{record.get('signature')}|{record.get('mining_signature')}"
    return signatures.partition(f"|{setting}:")[2].partition("|")[0] or None
