"""Finding the targets that a model can never write."""

from collections.abc import Sequence

from clonetk.core import counted, excerpt, log
from clonetk.models.blanks import MAX_PHRASE_TOKENS
from clonetk.models.prompts import BasePrompter


def warn_of_targets(prompter: BasePrompter, phrases: Sequence[str]) -> None:
    ids = {phrase: prompter.text(" " + phrase) for phrase in set(phrases)}
    unknown = prompter.tokenizer.unk_token_id
    misspelt = [phrase for phrase in phrases if unknown in ids[phrase]]
    long = [phrase for phrase in phrases if len(ids[phrase]) > MAX_PHRASE_TOKENS - 2]
    for found, cause in [
        (misspelt, "its tokenizer lacks some of their characters"),
        (long, "they are too long"),
    ]:
        if found:
            log.warning(
                "The model can never get %s of %s right, such as %s: %s.",
                f"{len(found):,}",
                counted(len(phrases), "target"),
                excerpt(found[0]),
                cause,
            )
