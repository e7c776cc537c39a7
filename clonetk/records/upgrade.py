"""Bringing the records of earlier releases up to date. No other code parses a signature."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from clonetk.records.kinds import kind_of
from clonetk.records.rows import Record, located
from clonetk.records.schemas.examples import USAGES
from clonetk.records.schemas.results import SETTING_PREFIX, SUMMARIES

_EARLIER_RELEASES = ("0.1.0", "0.2.0", "0.3.0", "0.4.0")
_SIGNATURES = ("signature", "run_signature", "mining_signature", "detection_signature")
_RUN_NAMES = ("strategy", "setup", "changed_settings")
_NOT_SETTINGS = ("clonetk", "data", "run", "base")
_TEXT_SETTINGS = ("model", "prompt", "code", "from", "idioms")


def upgraded(record: Mapping[str, Any]) -> Record:
    """The record with the fields that its release kept only in a signature or a name.

    No value that the record has is changed. It is copied only if a field is added.
    """
    is_named = any(field in record for field in (*_SIGNATURES, *_RUN_NAMES))
    missing = _missing_fields(record) if is_named else {}
    if missing or not isinstance(record, dict):
        return located({**record, **missing}, record)
    return record


def signed_settings(record: Mapping[str, Any], field: str = "signature") -> Mapping[str, str]:
    """What a signature says, as text; nothing if clonetk did not write it.

    >>> signed_settings({"signature": "clonetk:0.4.0|seed:1"})
    {'clonetk': '0.4.0', 'seed': '1'}
    """
    return _parsed(str(record.get(field)))


@lru_cache(1024)
def _parsed(signature: str) -> dict[str, str]:
    parts = (part.partition(":") for part in signature.split("|"))
    return {name: value for name, _, value in parts} if signature.startswith("clonetk:") else {}


def _missing_fields(record: Mapping[str, Any]) -> Record:
    is_summary = kind_of(record) in SUMMARIES
    if is_summary:
        fields = _run_fields(record, "run_signature") | _scoring_fields(record)
    elif any(field in record for field in _RUN_NAMES):
        fields = _run_fields(record, "signature")
    else:
        fields = _mining_fields(record)
    missing = {field: value for field, value in fields.items() if record.get(field) is None}
    return missing if is_summary else missing | _missing_detection_fields(record)


def _scoring_fields(record: Mapping[str, Any]) -> Record:
    """How release 0.1.0 took its scores, forgetting and factors."""
    signed = signed_settings(record)
    if signed.get("clonetk") != "0.1.0":
        return {}
    fields: Record = {"case_sensitive": signed.get("case_sensitive") == "yes"}
    if "forgetting" in record or "factor" in record:
        fields["metric"] = "accuracy"
    if record.get("forgetting") is not None:
        fields["counts_untaught"] = True
    return fields


def _mining_fields(record: Mapping[str, Any]) -> Record:
    signed = {**signed_settings(record, "mining_signature"), **signed_settings(record)}
    if "rank" not in signed:
        return {}
    ranking = "like" if "like" in signed else signed["rank"]
    return {"ranking": ranking, "vectors": signed.get("vectors", "word2vec")}


def _missing_detection_fields(record: Mapping[str, Any]) -> Record:
    """What a use of release 0.4.0 leaves unsaid. In a spreadsheet, a blank cell says nothing."""
    if not (signature := record.get("detection_signature")):
        return {}
    fields: Record = {}
    only = [usage for usage in USAGES if f"|only:{usage}" in str(signature)]
    if only and not record.get("detected_only"):
        fields["detected_only"] = only[0]
    # That a label was predicted shows only in that `mask` took `predicted_usage` away.
    was_taken = "figurative_uses" in record and "predicted_usage" not in record
    is_unjudged = "figurative_votes" not in record
    if was_taken and is_unjudged and record.get("label_predicted") in (None, ""):
        fields["label_predicted"] = True
    return fields


def _run_fields(record: Mapping[str, Any], signature_field: str) -> Record:
    """`changed_settings`, and a field for each setting."""
    setup, changed = str(record.get("setup")), record.get("changed_settings")
    if changed is None:
        changed = " ".join(w for w in setup.split() if "=" in w and not w.startswith("memory="))
    return _settings(str(record.get(signature_field)), setup, str(changed))


@lru_cache(1024)
def _settings(signature: str, setup: str, changed: str) -> Record:
    signed = _parsed(signature)
    if signed and signed["clonetk"] not in _EARLIER_RELEASES:
        return {}
    texts = dict(word.split("=", 1) for word in changed.split() if "=" in word)
    texts |= {name: text for name, text in signed.items() if name not in _NOT_SETTINGS}
    settings = {name: _value(name, text) for name, text in texts.items()}
    if signed:
        # What `predict` wrote has its run's strategy only in `setup`.
        strategy = signed.get("strategy") or "".join(setup.split()[1:2])
        settings |= {k: v for k, v in _unrecorded(strategy).items() if k not in settings}
    fields = {SETTING_PREFIX + name: value for name, value in settings.items()}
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
