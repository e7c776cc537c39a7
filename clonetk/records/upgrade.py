"""Bringing the records of earlier releases up to date. No other code reads a signature."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from clonetk.records.kinds import kind_of
from clonetk.records.rows import Record, located
from clonetk.records.schemas import results

_EARLIER = ("0.1.0", "0.2.0", "0.3.0", "0.4.0")
_SUMMARIES = (results.ScoreRecord, results.ForgettingRecord, results.FactorRecord)
_OF_A_RUN = ("strategy", "setup", "changed_settings")
_NOT_SETTINGS = ("clonetk", "data", "run", "base")
_TEXT_SETTINGS = ("model", "prompt", "code", "from", "idioms")


def upgraded(record: Mapping[str, Any]) -> Record:
    """The record with the fields that its release kept only in a signature or a name.

    No value that the record has is changed. It is copied only if a field is added.
    """
    kind, signed = kind_of(record), _signed(str(record.get("signature")))
    if kind not in _SUMMARIES and record.keys().isdisjoint(_OF_A_RUN):
        added = _of_expression(_signed(str(record.get("mining_signature"))) | signed)
    else:
        signature = record.get("run_signature" if kind in _SUMMARIES else "signature")
        changed = record.get("changed_settings")
        labels = str(signature), str(record.get("setup")), None if changed is None else str(changed)
        added = _of_run(*labels)
    if kind in _SUMMARIES and signed.get("clonetk") == "0.1.0":
        added = added | {"case_sensitive": signed.get("case_sensitive") == "yes"}
        if "forgetting" in record or "factor" in record:
            added["metric"] = "accuracy"
        if record.get("forgetting") is not None:
            added["counts_untaught"] = True
    missing = {field: value for field, value in added.items() if record.get(field) is None}
    if missing or not isinstance(record, dict):
        return located({**record, **missing}, record)
    return record


@lru_cache(1024)
def _signed(signature: str) -> dict[str, str]:
    parts = (part.partition(":") for part in signature.split("|"))
    return {name: value for name, _, value in parts} if signature.startswith("clonetk:") else {}


def _of_expression(signed: dict[str, str]) -> Record:
    if "rank" not in signed:
        return {}
    ranking = "like" if "like" in signed else signed["rank"]
    return {"ranking": ranking, "vectors": signed.get("vectors", "word2vec")}


@lru_cache(1024)
def _of_run(signature: str, setup: str, changed: str | None) -> Record:
    """`changed_settings`, and a field for each setting."""
    signed = _signed(signature)
    if signed and signed["clonetk"] not in _EARLIER:
        return {}
    if changed is None:
        changed = " ".join(w for w in setup.split() if "=" in w and not w.startswith("memory="))
    texts = dict(word.split("=", 1) for word in changed.split() if "=" in word)
    texts |= {name: text for name, text in signed.items() if name not in _NOT_SETTINGS}
    settings = {name: _value(name, text) for name, text in texts.items()}
    if signed:
        # What `predict` wrote has its run's strategy only in `setup`.
        strategy = signed.get("strategy") or "".join(setup.split()[1:2])
        settings |= {k: v for k, v in _unrecorded(strategy).items() if k not in settings}
    fields = {results.SETTING_PREFIX + name: value for name, value in settings.items()}
    return fields | {"changed_settings": changed} if fields else {}


def _unrecorded(strategy: str) -> Record:
    """The settings that a run had if it does not record them."""
    if strategy in ("analytic", "zero-shot", ""):
        return {}
    settings: Record = {"max_grad_norm": 0.0, "weight_average": 0.0}
    if strategy in ("er", "er-mir"):
        settings["replay_step"] = "joint"
    if strategy in ("vanilla", "er", "er-mir", "agem", "der++", "ewc", "lwf", "o-lora"):
        settings["cut_batches"] = strategy in ("lwf", "o-lora")
    return settings


def _value(name: str, text: str) -> object:
    if name in _TEXT_SETTINGS:
        return text
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"yes": True, "True": True, "no": False, "False": False}.get(text, text)
