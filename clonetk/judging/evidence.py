"""What a judge is shown beside a candidate: its forms, sentences and substitutions."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any

from clonetk.core import counted, log
from clonetk.core.files import PathLike
from clonetk.records.schemas.expressions import ExpressionRecord

_FORMS_SHOWN = 8


def marked(before: str, expression: str, after: str) -> str:
    """A sentence with its expression set off, in a way that plain text keeps."""
    return f"{before}[[{expression}]]{after}"


def _with_count(text: str, count: object) -> str:
    return f"{text} ({count})"


def forms_of(record: Mapping[str, Any]) -> list[str]:
    """The forms that a mined entry pools, the commonest first."""
    forms = record.get("forms")
    return list(map(str, forms)) if isinstance(forms, list) else []


def shown_forms(record: ExpressionRecord) -> str:
    forms = _listed(record, "forms", "form_counts")
    if len(forms) > _FORMS_SHOWN:
        forms[_FORMS_SHOWN:] = [f"and {len(forms) - _FORMS_SHOWN} more"]
    return " | ".join(forms)


def evidence_for(
    candidates: Sequence[ExpressionRecord],
    examples: int,
    substitutions: int,
    index: PathLike | None,
) -> list[tuple[list[str], list[str]]]:
    """Each candidate's own sentence and substitutions, and more from its index."""
    sentences = list(map(_own_example, candidates))
    nearest = [_listed(record, "substitutions", "substitution_counts") for record in candidates]
    folders = [str(index or record.get("index") or "") for record in candidates]
    for folder in filter(None, dict.fromkeys(folders)):
        from clonetk.corpus.index import Index
        from clonetk.judging import lookup
        from clonetk.nice.provenance import refuse_if_replaced

        if not index and not os.path.exists(folder):
            message = "%s is gone, so rows show what records hold. If it has moved, give --index."
            log.warning(message, folder)
            continue
        opened = Index(folder)
        places = [place for place, own in enumerate(folders) if own == folder]
        records = [candidates[at] for at in places]
        refuse_if_replaced(opened, records, "Mine again, or give --index the corpus's own index.")
        uses = dict(zip(places, lookup.uses(opened, records), strict=True))
        for place in places:
            sentences[place] += starmap(marked, lookup.sentences(opened, uses[place], examples))
        if substitutions and opened.is_mined:
            # A user's own substitutions stand. Those from `substitute` may be of any kind.
            wanted = [
                at for at in places if not nearest[at] or "substitution_counts" in candidates[at]
            ]
            phrases = [lookup.commonest_form(opened, candidates[at], uses[at]) for at in wanted]
            for place, found in zip(wanted, lookup.alike(opened, phrases), strict=True):
                nearest[place] = list(starmap(_with_count, found))
    if examples and (bare := sentences.count([])):
        fix = "--index names an index of `clonetk mine-nice` to take them from"
        log.warning("There is no sentence to show for %s; %s.", counted(bare, "candidate"), fix)
    return [
        (list(dict.fromkeys(own))[:examples], list(dict.fromkeys(others))[:substitutions])
        for own, others in zip(sentences, nearest, strict=True)
    ]


def _own_example(record: ExpressionRecord) -> list[str]:
    sentence = record.get("example")
    if not isinstance(sentence, str) or not sentence.strip():
        return []
    for form in sorted([record["expression"], *forms_of(record)], key=len, reverse=True):
        words = r"\W*".join(map(re.escape, re.split(r"[\s,'’]+", form.strip())))
        if found := re.search(rf"(?<!\w){words}(?!\w)", sentence, re.IGNORECASE):
            return [marked(sentence[: found.start()], found[0], sentence[found.end() :])]
    return [sentence]


def _listed(record: Mapping[str, Any], field: str, counts_field: str) -> list[str]:
    """The texts in a field, each with its count if the record has those."""
    texts, counts = record.get(field), record.get(counts_field)
    if not isinstance(texts, list):
        return []
    if isinstance(counts, list) and len(counts) == len(texts):
        return list(map(_with_count, texts, counts))
    return list(map(str, texts))
