"""Finding the targets that a model can never write."""

from collections.abc import Sequence

from clonetk.core import DataError, counted, excerpt, log
from clonetk.models.blanks import MAX_PHRASE_TOKENS
from clonetk.models.prompts import BasePrompter

_STRAY_SHARE = 0.01
"""Real data has a few targets with stray marks, as MAGPIE's "by ~ heart": about 0.1% of them."""


def check_targets(prompter: BasePrompter, phrases: Sequence[str], keep: bool) -> None:
    """Unless `keep`, refuse a model whose score would measure its tokenizer, not its learning."""
    ids = {phrase: prompter.text(" " + phrase) for phrase in set(phrases)}
    unknown = prompter.tokenizer.unk_token_id
    faults = {p: "it is too long" for p in ids if len(ids[p]) > MAX_PHRASE_TOKENS - 2}
    faults |= {p: "its tokenizer lacks a character of it" for p in ids if unknown in ids[p]}
    found = [phrase for phrase in phrases if phrase in faults]
    if not found:
        return
    cause = (
        f"the model cannot write {len(found):,} of {counted(len(phrases), 'target')}, "
        f"such as {excerpt(found[0])} ({faults[found[0]]})"
    )
    if len(found) > _STRAY_SHARE * len(phrases) and not keep:
        fix = (
            "Name a --model that has their characters, such as google/mt5-small; mend the spans; "
            "or give --keep-unwritable to count them as its mistakes."
        )
        raise DataError(cause, fix)
    log.warning("T%s. They count as its mistakes.", cause[1:])
