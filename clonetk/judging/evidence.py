"""What a judge is shown beside a candidate: its forms, sentences and substitutions.

They come from the record and from its index. The code that searches an index is slow to load, so it
is imported only when there is one.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from clonetk.core import DataError, counted, log
from clonetk.core.files import PathLike
from clonetk.nice.expressions import checked_entries
from clonetk.records.schemas.expressions import ExpressionRecord
from clonetk.text.tokens import PUNCTUATION, Token, tokenise

if TYPE_CHECKING:
    from clonetk.corpus.index import Index
    from clonetk.nice.matching import Matches

_FORMS_SHOWN = 8
_IDEAL_WORDS = 18
_SAMPLE_SIZE = 60


def evidence_for(
    candidates: Sequence[ExpressionRecord],
    examples: int,
    substitutions: int,
    index: PathLike | None,
) -> list[tuple[list[str], list[str]]]:
    """Each candidate's sentences and substitutions: its own, and more from its index."""
    sentences = list(map(_own_example, candidates))
    nearest = [_listed(record, "substitutions", "substitution_counts") for record in candidates]
    folders = [str(index or record.get("index") or "") for record in candidates]
    for folder in filter(None, dict.fromkeys(folders)):
        if not index and not os.path.exists(folder):
            message = "%s is gone, so rows show what records hold. If it has moved, give --index."
            log.warning(message, folder)
            continue
        own = {at: record for at, record in enumerate(candidates) if folders[at] == folder}
        opened = _open_index(folder, list(own.values()))
        uses = dict(zip(own, _uses(opened, list(own.values())), strict=True))
        for at in own:
            sentences[at] += _sentences(opened, uses[at], examples)
        if substitutions and opened.is_mined:
            # A user's own substitutions stand. Those from `substitute` may be of any kind.
            wanted = [at for at in own if not nearest[at] or "substitution_counts" in own[at]]
            found = _substitutions(opened, [(own[at], uses[at]) for at in wanted])
            for at, others in zip(wanted, found, strict=True):
                nearest[at] = others
    if examples and (bare := sentences.count([])):
        fix = "--index names an index of `clonetk mine-nice` to take them from"
        log.warning("There is no sentence to show for %s; %s.", counted(bare, "candidate"), fix)
    return [
        (list(dict.fromkeys(shown))[:examples], list(dict.fromkeys(others))[:substitutions])
        for shown, others in zip(sentences, nearest, strict=True)
    ]


def marked(before: str, expression: str, after: str) -> str:
    """A sentence with its expression set off, in a way that plain text keeps."""
    return f"{before}[[{expression}]]{after}"


def forms_of(record: Mapping[str, Any]) -> list[str]:
    """The forms that a mined entry pools, the commonest first."""
    forms = record.get("forms")
    return list(map(str, forms)) if isinstance(forms, list) else []


def shown_forms(record: ExpressionRecord) -> str:
    forms = _listed(record, "forms", "form_counts")
    if len(forms) > _FORMS_SHOWN:
        forms[_FORMS_SHOWN:] = [f"and {len(forms) - _FORMS_SHOWN} more"]
    return " | ".join(forms)


def _own_example(record: ExpressionRecord) -> list[str]:
    sentence = record.get("example")
    if not isinstance(sentence, str) or not sentence.strip():
        return []
    words = _words(sentence)
    forms = [word.form for word in words]
    for phrase in sorted([record["expression"], *forms_of(record)], key=len, reverse=True):
        wanted = [word.form for word in _words(phrase)]
        for first in range(len(words)):
            if wanted and forms[first : first + len(wanted)] == wanted:
                start, end = words[first].start, words[first + len(wanted) - 1].end
                return [marked(sentence[:start], sentence[start:end], sentence[end:])]
    return [sentence]


def _words(text: str) -> list[Token]:
    return [token for token in tokenise(text, None) if token.form != PUNCTUATION]


def _listed(record: Mapping[str, Any], field: str, counts_field: str) -> list[str]:
    """The texts in a field, each with its count if the record has those."""
    texts, counts = record.get(field), record.get(counts_field)
    if not isinstance(texts, list):
        return []
    if isinstance(counts, list) and len(counts) == len(texts):
        return list(map(_with_count, texts, counts))
    return list(map(str, texts))


def _with_count(text: str, count: object) -> str:
    return f"{text} ({count})"


def _open_index(folder: str, records: Sequence[ExpressionRecord]) -> "Index":
    from clonetk.corpus.index import Index
    from clonetk.nice.indexes import refuse_if_replaced

    index = Index(folder)
    refuse_if_replaced(index, records, "Mine again, or give --index the corpus's own index.")
    return index


def _uses(index: "Index", records: Sequence[ExpressionRecord]) -> Iterator["Matches | None"]:
    """Where each occurs as `find` would find it or, if nowhere, as `find --inflect` would."""
    from clonetk.nice.matching import Matcher

    exact, inflected = Matcher(index), Matcher(index, "inflect")
    for record in records:
        try:
            [entry] = checked_entries([record])
        except DataError:
            # People can judge any text, even one that cannot be searched for.
            yield None
        else:
            yield exact.matches(entry) or inflected.matches(entry)


def _sentences(index: "Index", uses: "Matches | None", count: int) -> Iterator[str]:
    """A sentence of a readable length from each of `count` stretches of the uses."""
    import numpy as np

    if not (uses and count):
        return
    for stretch in np.array_split(np.arange(len(uses)), count):
        if sample := uses[stretch[:: len(stretch) // _SAMPLE_SIZE + 1]]:
            lengths = index.sentence_lengths(index.sentence_numbers(sample.first))
            best = np.abs(lengths - _IDEAL_WORDS).argmin()
            first, last = int(sample.first[best]), int(sample.last[best])
            if found := index.occurrence(first, last - first + 1):
                text, (start, end) = found.sentence, found.span
                yield marked(text[:start], text[start:end], text[end:])


def _substitutions(
    index: "Index", candidates: Sequence[tuple[ExpressionRecord, "Matches | None"]]
) -> list[list[str]]:
    """Each one's commonest form with a word replaced by another of its kind; commonest first."""
    from clonetk.nice.settings import NEIGHBOURS
    from clonetk.nice.substituting import commonest_phrase, substitutions
    from clonetk.nice.word_kinds import WordKinds

    phrases = [
        commonest_phrase(index, uses) if uses else index.encode(index.forms(record["expression"]))
        for record, uses in candidates
    ]
    known = [phrase for phrase in phrases if phrase and min(phrase) >= 0]
    if not known:
        return [[] for _ in phrases]
    kinds = WordKinds(index, index.is_english)
    found = dict(zip(known, substitutions(index, known, NEIGHBOURS, kinds), strict=True))
    return [
        [
            _with_count(kinds.spell(other.phrase), other.uses)
            for other in found.get(phrase, [])
            if kinds.is_plausible(phrase, other.phrase, other.uses)
        ]
        for phrase in phrases
    ]
