"""What a judge is shown beside a candidate: sentences that use it, and its substitutions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any


def marked(before: str, expression: str, after: str) -> str:
    """A sentence with its expression set off, in a way that plain text keeps."""
    return f"{before}[[{expression}]]{after}"


def evidence_for(
    candidates: Sequence[Mapping[str, Any]], examples: int, substitutions: int
) -> Iterator[tuple[list[str], list[str]]]:
    """Each candidate's sentences and substitutions."""
    for record in candidates:
        yield _own_example(record)[:examples], _own_substitutions(record)[:substitutions]


def _own_example(record: Mapping[str, Any]) -> list[str]:
    sentence = record.get("example")
    if not isinstance(sentence, str) or not sentence.strip():
        return []
    words = r"\W+".join(map(re.escape, record["expression"].split()))
    found = re.search(rf"(?<!\w){words}(?!\w)", sentence, re.IGNORECASE)
    if found is None:
        return [sentence]
    return [marked(sentence[: found.start()], found[0], sentence[found.end() :])]


def _own_substitutions(record: Mapping[str, Any]) -> list[str]:
    return [str(item) for item in record.get("substitutions") or []]
