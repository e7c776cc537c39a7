"""A table's candidates as records, and as what `like_scores` reads."""

import math

import numpy as np

from clonetk.corpus.arrays import Floats
from clonetk.corpus.index import Index
from clonetk.nice.expressions import Expressions, checked_entries, expression_id
from clonetk.nice.mining.candidates.table import Phrase, Table, unpacked
from clonetk.nice.mining.candidates.types import TYPES
from clonetk.nice.mining.ranking import SIGNALS
from clonetk.nice.mining.ranking.examples import Words
from clonetk.nice.mining.ranking.like import Likeness, like_scores
from clonetk.records import extended
from clonetk.records.schemas.expressions import ExpressionRecord
from clonetk.text.tokens import phrase_forms

_SLOT = "X"


def candidate_record(
    index: Index, table: Table, number: int, score: float, category: str | None, with_forms: bool
) -> ExpressionRecord:
    """A candidate's record, with its `rank` still to be set."""
    expression = table.citations.get(number) or index.spell(table.phrases.phrase(number))
    is_frame = _SLOT in expression.split(" ")
    key = checked_entries([expression])[0].key if is_frame else phrase_forms(expression)
    record = ExpressionRecord(
        id=expression_id(key),
        expression=expression,
        rank=0,
        score=_json_number("score", score),
        type=TYPES[table.arrays["type"][number]],
    )
    values = {name: _json_number(name, table.arrays[name][number]) for name in SIGNALS}
    sentence = index.sentence_numbers(np.array([int(table.arrays["example"][number])]))
    last = ExpressionRecord(category=category, example=index.sentence(int(sentence[0])))
    if with_forms:
        forms = table.forms(number)
        last |= {"forms": list(map(index.spell, forms)), "form_counts": list(forms.values())}
    return extended({**record, **values}, last)


def likeness_to(examples: Expressions, index: Index, table: Table, default: Floats) -> Likeness:
    """An example may name a pooled candidate by its citation form, or by any of its forms."""

    def spelled(phrase: Phrase) -> Words:
        return tuple([index.vocabulary[word] for word in phrase])

    words = list(map(spelled, unpacked(table.phrases)))
    forms = {}
    for number, citation in table.citations.items():
        if _SLOT in citation.split(" "):
            cut = [(w,) if w == _SLOT else index.forms(w) for w in citation.split(" ")]
            words[number] = sum(cut, ())
        else:
            words[number] = index.forms(citation)
            forms[number] = list(map(spelled, table.forms(number)))
    signals = {name: table.arrays[name] for name in (*SIGNALS, "type")}
    return like_scores(signals, words, default, examples, tokenise=index.forms, forms=forms)


def _json_number(name: str, value: float) -> float | None:
    if name.endswith("count"):
        return int(value)
    return None if math.isnan(value) else round(float(value), 6)
