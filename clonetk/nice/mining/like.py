"""Ranking candidates by their likeness to a user's examples: `mine-nice --like`.

A logistic regression learns to tell the accepted examples from all the other candidates. It starts
from the default ranking, and sees each candidate's signals and words.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clonetk.core import DataError, counted, digest, excerpt, fold, log
from clonetk.corpus.arrays import Floats, Mask, Phrase
from clonetk.corpus.index import Index
from clonetk.nice.expressions import Expressions, first_few, lexicon_forms, same_slots
from clonetk.nice.mining.candidates import SLOT, Candidates
from clonetk.nice.mining.ranking import SIGNALS
from clonetk.nice.mining.vectors import one_blas_thread
from clonetk.records import where
from clonetk.records.schemas.expressions import COMPARISON_GROUPS
from clonetk.text.tokens import Forms, phrase_forms

_FEWEST_EXAMPLES = 3
# As JSON has them, and as a table does after pandas or a spreadsheet has saved it.
_VERDICTS: dict[str, bool | None] = {
    **dict.fromkeys(["true", "1", "1.0", "yes", "y"], True),
    **dict.fromkeys(["false", "0", "0.0", "no", "n"], False),
    **dict.fromkeys(["none", "null", "nan", "na", "?", ""]),
}

_PENALTY = 25.0
"""Of the squared weights. With a handful of examples, it keeps the ranking near the default."""
_DEFAULT_WEIGHT = 1.0
"""The weight that the default score has before any example is seen."""
_UNJUDGED_PER_EXAMPLE = 30
"""All unjudged candidates together weigh this much for each accepted one, which weighs 1."""
_REJECTION_WEIGHT = 3.0
# The scale of each kind of feature. A larger one makes the penalty weaker. Signals and the type
# have small ones, since the default score already holds most of what they tell.
_SIGNAL, _CATEGORY = 0.5, 1.0
_WORD_NUMBER, _END_WORD, _ANY_WORD = 1.5, 2.5, 1.25
_CLEAR_COEFFICIENT, _CLEAR_SCALE = 0.4, 4.0


class Likeness(NamedTuple):
    """What `like_scores` gives. Each array has a value for each candidate."""

    scores: Floats
    """Log odds of being an accepted example. Higher is more alike, and none is NaN."""
    is_example: Mask
    """Accepted or rejected. Leave these out of any figure that measures the ranking."""
    is_rejected: Mask
    digest: str
    """Of the examples that were used, for a signature."""


def likeness_to(
    examples: Expressions, index: Index, table: Candidates, default: Floats
) -> Likeness:
    """An example may name a pooled candidate by its citation form, or by any of its forms."""

    def spelled(phrase: Phrase) -> Forms:
        return tuple([index.vocabulary[word] for word in phrase])

    words = list(map(spelled, table.listed))
    forms = {}
    for number, citation in table.citations.items():
        if table.is_frame(number):
            cut = [(w,) if w == SLOT else index.forms(w) for w in citation.split(" ")]
            words[number] = sum(cut, ())
        else:
            words[number] = index.forms(citation)
            forms[number] = list(map(spelled, table.forms(number)))
    signals = {name: table.arrays[name] for name in (*SIGNALS, "type")}
    return like_scores(signals, words, default, examples, tokenise=index.forms, forms=forms)


def like_scores(
    signals: Mapping[str, NDArray[Any]],
    words: Sequence[Forms],
    default: Floats,
    examples: Expressions,
    *,
    tokenise: Callable[[str], Forms] = phrase_forms,
    forms: Mapping[int, Iterable[Forms]] | None = None,
) -> Likeness:
    """Score every candidate by a logistic regression that tells the examples from the rest.

    `signals` have a value for each candidate. `type` is a category. The others count by their rank,
    and may be NaN.
    `words` are each candidate's normalised tokens, with `*`, `X` or `Y` for a slot, and `default`
    is its score in the default ranking.

    `examples` are strings or records. A record whose `accepted` is false is a counter-example, and
    one whose `accepted` is null is ignored. `tokenise` cuts them as `words` were cut: give the
    index's `forms`. `forms` has the forms of each pooled candidate, by its number, so that an
    example may name any of them.

    It logs how many examples are not candidates, and raises DataError if too few are.
    """
    from scipy import sparse

    accepted, rejected, is_example = _find_examples(examples, words, tokenise, forms or {})
    ranked_default = _normal_scores(np.nan_to_num(default, nan=-np.inf))
    word_numbers, word_indicators = _word_features(words)
    columns = []
    for name, column in sorted(signals.items()):
        if name == "type":
            codes = np.unique(column, return_inverse=True)[1]
            columns += [_CATEGORY * (codes == code) for code in range(codes.max() + 1)]
        else:
            columns.append(_SIGNAL * _normal_scores(column))
    numbers = np.column_stack([*columns, ranked_default, *word_numbers])
    indicators = sparse.hstack(word_indicators, format="csr")
    weights = np.where(rejected, _REJECTION_WEIGHT, 1.0)
    unjudged = ~(accepted | rejected)
    weights[unjudged] = min(1, _UNJUDGED_PER_EXAMPLE * accepted.sum() / max(unjudged.sum(), 1))
    offset = _DEFAULT_WEIGHT * ranked_default
    scores, coefficients = fit_log_odds(numbers, indicators, accepted, weights, offset)
    # The penalty is there for chance likenesses. A clear wish, such as one type, is let through.
    if len(clear := np.flatnonzero(np.abs(coefficients[: len(columns)]) > _CLEAR_COEFFICIENT)):
        numbers[:, clear] *= _CLEAR_SCALE
        scores, _ = fit_log_odds(numbers, indicators, accepted, weights, offset)
    used = [sorted(compress(words, mask)) for mask in (accepted, rejected)]
    return Likeness(scores, is_example, rejected, digest(used, 8))


def fit_log_odds(
    numbers: Floats, indicators: Any, labels: Mask, weights: Floats, offset: Floats
) -> tuple[Floats, Floats]:
    """Each row's log odds in a weighted logistic regression, and the coefficients of `numbers`.

    `indicators` are more columns, in a sparse array.
    `offset` is added to the log odds. Every coefficient but the intercept has an L2 penalty.
    """
    from scipy import optimize, special

    dense = slice(1, 1 + numbers.shape[1])

    def log_odds(coefficients: Floats) -> Floats:
        by_indicators: Floats = indicators @ coefficients[dense.stop :]
        return offset + float(coefficients[0]) + numbers @ coefficients[dense] + by_indicators

    def loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        predicted = log_odds(coefficients)
        loss = weights @ np.logaddexp(0, np.where(labels, -predicted, predicted))
        errors = weights * (special.expit(predicted) - labels)
        gradient = np.concatenate([[errors.sum()], errors @ numbers, errors @ indicators])
        gradient[1:] += _PENALTY * coefficients[1:]
        return float(loss + _PENALTY / 2 * coefficients[1:] @ coefficients[1:]), gradient

    start = np.zeros(dense.stop + indicators.shape[1])
    with one_blas_thread():
        fitted = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-7)
        return log_odds(fitted.x), fitted.x[dense]


def _word_features(words: Sequence[Forms]) -> tuple[list[Floats], list[Any]]:
    """Numbers (length, and how common the words are) and indicators (first, last and any word)."""
    from scipy import sparse

    tokens = list(chain.from_iterable(words))
    number_of = {word: number for number, word in enumerate(dict.fromkeys(tokens))}
    ids = np.array([number_of[word] for word in tokens])
    lengths = np.array([len(candidate) for candidate in words])
    edges = np.concatenate([[0], lengths.cumsum()])
    first, last = edges[:-1], edges[1:] - 1
    # A word that is in many candidates is a function word, in any language.
    uses = np.bincount(ids)[ids]
    numbers = [lengths, uses[first], uses[last], np.minimum.reduceat(uses, first)]
    any_word = sparse.csr_array((np.full(len(ids), _ANY_WORD), ids, edges))
    end_words = [_END_WORD * _one_hot(ids[places]) for places in (first, last)]
    return [_WORD_NUMBER * _normal_scores(column) for column in numbers], [any_word, *end_words]


def _one_hot(codes: NDArray[Any]) -> Any:
    from scipy import sparse

    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def _normal_scores(column: NDArray[Any]) -> Floats:
    """Ranks as quantiles of the standard normal, so that no scale or outlier matters. NaN is 0."""
    from scipy import special

    known = ~np.isnan(column)
    _, places, ties = np.unique(column[known], return_inverse=True, return_counts=True)
    mean_ranks = ties.cumsum() - (ties - 1) / 2
    scores = np.zeros(len(column))
    scores[known] = special.ndtri(mean_ranks / (known.sum() + 1))[places]
    return scores


def _find_examples(
    examples: Expressions,
    words: Sequence[Forms],
    tokenise: Callable[[str], Forms],
    forms: Mapping[int, Iterable[Forms]],
) -> tuple[Mask, Mask, Mask]:
    """The candidates that were accepted, those that were rejected, and all that were judged.

    One that was both accepted and rejected counts as neither.
    """
    number_of = {form: number for number, own in forms.items() for form in own}
    number_of |= {same_slots(candidate): number for number, candidate in enumerate(words)}

    def named_by(record: Mapping[str, Any]) -> list[int]:
        variants = lexicon_forms([record])
        if variants == {phrase_forms(record["expression"])}:
            variants = {tokenise(record["expression"])}
        return [number_of[key] for key in map(same_slots, variants) if key in number_of]

    accepted, rejected, judged = np.zeros((3, len(words)), dtype=bool)
    verdicts: dict[str, bool] = {}
    absent: dict[str, None] = {}
    undecided = 0
    for example in examples:
        record = {"expression": example} if isinstance(example, str) else example
        if record.get("group") in COMPARISON_GROUPS:
            continue
        named, verdict = named_by(record), _verdict(record)
        if verdict is None:
            undecided += 1
            continue
        # The judges corrected this one. If their form is no candidate, the mined one stands in.
        if original := record.get("original_expression"):
            mined = named_by({"expression": original})
            judged[mined] = True
            named = named or mined
        (accepted if verdict else rejected)[named] = True
        verdicts[record["expression"]] = verdict
        if not named:
            absent[record["expression"]] = None
    judged |= accepted | rejected
    if disputed := int((accepted & rejected).sum()):
        log.warning("Ignored %s both accepted and rejected.", counted(disputed, "example"))
    if undecided:
        log.info("Ignored %s.", counted(undecided, "undecided example"))
    accepted, rejected = accepted & ~rejected, rejected & ~accepted
    _report(int(accepted.sum()), int(rejected.sum()), len(verdicts), list(absent))
    if accepted.all():
        raise DataError("every candidate is an example, so none is left to rank", "Give fewer.")
    return accepted, rejected, judged


def _verdict(record: Mapping[str, Any]) -> bool | None:
    """An expression that is merely listed is accepted."""
    fields = {fold(name): value for name, value in record.items()}
    if "accepted" not in fields and any(name.startswith("verdict") for name in fields):
        fix = 'Give what `clonetk tally --keep-all` makes of it, or head the column "accepted".'
        raise DataError("this is a sheet of verdicts", fix, where(record))
    answer = str(fields.get("accepted", True)).strip().lower()
    if answer not in _VERDICTS:
        cause = f'"accepted" is {excerpt(fields["accepted"])}'
        raise DataError(cause, "Write true or false, or leave it empty.", where(record))
    return _VERDICTS[answer]


def _report(accepted: int, rejected: int, given: int, absent: Sequence[str]) -> None:
    if absent:
        what, shown = counted(given, "example"), first_few([{"expression": e} for e in absent])
        log.warning("Not among the candidates: %s of %s (%s).", f"{len(absent):,}", what, shown)
    if accepted < _FEWEST_EXAMPLES:
        cause = (
            f"the candidates hold {counted(accepted, 'accepted example')}, "
            f"and --like needs {_FEWEST_EXAMPLES} or more"
        )
        raise DataError(cause, "Add expressions that `clonetk mine-nice --top 0` lists.")
    log.info(
        "Ranking by %s and %s.", counted(accepted, "accepted candidate"), f"{rejected:,} rejected"
    )
