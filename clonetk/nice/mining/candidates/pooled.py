"""The table for `--lemmas`: the candidates that do not vary, then pooled entries and frames."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clonetk.corpus import spelling
from clonetk.corpus.arrays import Arrays, Floats, Ids, Longs, Phrases
from clonetk.nice.expressions import Entry
from clonetk.nice.matching import Matcher
from clonetk.nice.mining.candidates.frames import repeating_frames, verb_before
from clonetk.nice.mining.candidates.mined_text import MinedText
from clonetk.nice.mining.candidates.pooling import Place, Pooling
from clonetk.nice.mining.candidates.table import Phrase, Table, form_arrays, unpacked
from clonetk.nice.mining.candidates.types import ADVERBIAL, FORMULA, VERBAL
from clonetk.nice.mining.ranking import SIGNALS
from clonetk.nice.mining.signals.contexts import PARTS, signals_of_uses
from clonetk.nice.mining.signals.neighbours import substitution_counts
from clonetk.nice.mining.signals.samples import example_among
from clonetk.nice.mining.vectors import Vectors, residuals
from clonetk.text.closed_classes import CLOSED_CLASSES, WordClass
from clonetk.text.patterns.notation import parse

_COLUMNS = (*SIGNALS, "type", "example")
_OF_UNITS = ("pmi", "mdl_gain", "distance", "residual")
_LONGEST_TAIL = 3
_VOWELS = "aeiouyàâéèêîôh"


class _Row(NamedTuple):
    citation: str
    forms: dict[Phrase, int]
    values: dict[str, float]
    vector: Vectors
    capitals: Floats


def pooled_table(text: MinedText, plain: Table) -> Arrays:
    """The arrays of a `Table`. A candidate that is a form of a pooled entry loses its own row."""
    listed = unpacked(plain.phrases)
    pools: list[_Row] = []
    matcher = Matcher(text.index, "inflect", text.language)
    frames = [
        _frame(text, matcher, frame, {"type": ADVERBIAL, "resistance": 1})
        for frame in repeating_frames(text)
    ]
    if text.language in CLOSED_CLASSES:
        pooling = Pooling(text, text.language)
        pools = list(_pools(text, plain, listed, pooling))
        frames += _verb_frames(text, matcher, plain, listed, pooling)
    absorbed = {form for row in pools for form in row.forms}
    absorbed.update(text.index.encode(text.index.forms(row.citation)) for row in pools)
    kept = [number for number, phrase in enumerate(listed) if phrase not in absorbed]
    rows = pools + [row for row in frames if row]
    columns = {
        name: np.append(plain.arrays[name][kept], [row.values.get(name, np.nan) for row in rows])
        for name in _COLUMNS
    }
    unpooled = [listed[number] for number in kept]
    phrases = Phrases.of(unpooled + [next(iter(row.forms)) for row in rows])
    vectors = text.described(Phrases.of(unpooled))[1] if kept else text.surroundings.zeros(0)
    vectors = np.vstack([vectors, *(row.vector for row in rows)])
    capitals = [*map(plain.capitals, kept), *(row.capitals for row in rows)]
    word_vectors, uses = text.surroundings.of_words(phrases.words), columns["count"].astype(int)
    return {
        **columns,
        **form_arrays([row.citation for row in rows], [row.forms for row in rows]),
        "type": columns["type"].astype(np.int8),
        "context_residual": residuals(vectors, phrases, *word_vectors, uses),
        "words": phrases.words,
        "edges": phrases.edges,
        "capitals": np.concatenate(capitals),
    }


def _pools(text: MinedText, plain: Table, listed: list[Phrase], pooling: Pooling) -> Iterator[_Row]:
    """An entry for each set of forms. Signals that need a unit are its commonest candidate's."""
    types, number_of = plain.arrays["type"], {phrase: n for n, phrase in enumerate(listed)}
    commonest: dict[tuple[Place, ...], int] = {}
    for number in np.argsort(-plain.arrays["count"], kind="stable").tolist():
        if types[number] != FORMULA:
            places = pooling.places(listed[number], types[number] == VERBAL)
            if any(place.name for place in places):
                commonest.setdefault(places, number)
    nearest = text.nearest(np.flatnonzero(text.word_counts).astype(np.int32))
    nearest_rows = np.cumsum(text.word_counts > 0) - 1
    cited: set[str] = set()
    for places, number in commonest.items():
        forms = pooling.forms(places)
        # "according to" is no form of "accorded to", nor the formula "come on" of "came on".
        if types[number_of.get(next(iter(forms)), number)] != types[number]:
            continue
        citation = _spelled(tuple(pooling.citation(places, forms)), text.language)
        if citation in cited:
            continue
        cited.add(citation)
        packed = Phrases.of(list(forms))
        starts = np.concatenate([text.ngrams.positions(form) for form in forms])
        parts = text.from_index(starts) * PARTS // text.size
        values, vector = _described(text, starts, starts + len(places), parts)
        others = nearest[nearest_rows[packed.words]]
        substituted = _substitutions(text, packed, places, others)
        members = [number_of[form] for form in forms if form in number_of]
        values |= {name: plain.arrays[name][number] for name in (*_OF_UNITS, "type", "boundness")}
        values |= {
            "resistance": len(starts) / (len(starts) + substituted),
            "segmented_count": plain.arrays["segmented_count"][members].sum(),
        }
        yield _Row(citation, forms, values, vector, plain.capitals(number))


def _spelled(words: tuple[str, ...], language: str | None) -> str:
    """The corpus may lack a citation form, so a French word is elided before any vowel."""
    return spelling.spelled(words, language, lambda at: words[at + 1][0] in _VOWELS)


def _substitutions(text: MinedText, forms: Phrases, places: tuple[Place, ...], nearest: Ids) -> int:
    """The uses of all the forms' substitutions, less those that are forms themselves."""
    for at, place in enumerate(places):
        if len(place.words) > 1:
            others = nearest[at :: len(places)]
            others[np.isin(others, place.words)] = -1
    return int(substitution_counts(text.ngrams, forms, nearest).sum())


def _verb_frames(
    text: MinedText, matcher: Matcher, plain: Table, listed: list[Phrase], pooling: Pooling
) -> Iterator[_Row | None]:
    for number in np.flatnonzero(plain.arrays["type"] == ADVERBIAL).tolist():
        tail = listed[number]
        if len(tail) > _LONGEST_TAIL or text.classes[tail[0]] != WordClass.PREPOSITION:
            continue
        if plain.capitals(number).max() > 0.5 and text.language != "de":
            continue
        if verb := verb_before(text, tail, pooling.infinitives):
            frame = f"{verb} X {text.index.spell(tail)}"
            of_tail = {name: plain.arrays[name][number] for name in ("resistance", "pmi")}
            yield _frame(text, matcher, frame, {"type": VERBAL, **of_tail})


def _frame(text: MinedText, matcher: Matcher, frame: str, known: dict[str, float]) -> _Row | None:
    """A frame's row. The matcher finds its uses, so that `find` will agree with its count."""
    index = text.index
    found = matcher.matches(Entry({"expression": frame}, (), "", parse(frame)))
    found = found[np.searchsorted(index["repeated_spans"].ravel(), found.first, "right") % 2 == 0]
    if len(found) < text.min_count:
        return None
    starts, ends = found.first, found.last + 1
    uses = Counter(
        tuple(index.tokens[a:b].tolist())
        for a, b in zip(starts.tolist(), ends.tolist(), strict=True)
    )
    forms = dict(uses.most_common())
    values, vector = _described(text, starts, ends, starts * PARTS // len(index.tokens))
    values |= known | {"segmented_count": 0, "boundness": 0}
    return _Row(frame, forms, values, vector, np.zeros(len(next(iter(forms)))))


def _described(
    text: MinedText, starts: Longs, ends: Longs, parts: Longs
) -> tuple[dict[str, float], Vectors]:
    """An entry's signals and vector, from where in the index its uses start and stop."""
    before, after = text.index.tokens[np.stack([starts - 1, ends])]
    values = signals_of_uses(before, after, parts) | {"example": example_among(text.index, starts)}
    return values, text.surroundings.of_uses(before, after)
