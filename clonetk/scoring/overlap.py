"""BLEU from sacrebleu, and ROUGE-L F1 (Lin 2004), over tokens in any script.

BLEU has effective order, so that short phrases can score 100.
"""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import islice, zip_longest
from typing import Any

Tokens = Sequence[str]

_BATCH = 500
_JOINS = str.maketrans("'-_:", "    ")


def rouge_l(target: Sequence[str], prediction: Sequence[str]) -> float:
    """From 0 to 100, over tokens. As in ROUGE, punctuation only separates words."""
    if target == prediction:
        return 100.0
    first, second = _words(target), _words(prediction)
    if not first or not second:
        return 0.0
    from rapidfuzz.distance import LCSseq

    return 200 * LCSseq.similarity(first, second) / (len(first) + len(second))


def _words(tokens: Sequence[str]) -> tuple[str, ...]:
    pieces = " ".join(tokens).translate(_JOINS).split()
    return tuple(piece for piece in pieces if piece[0].isalnum())


def sentence_bleu(targets: Sequence[Tokens], prediction: Tokens) -> float:
    """Unsmoothed, so it is 0 unless an n-gram of the highest order that fits is matched."""
    return _sentence_bleu(tuple(map(" ".join, targets)), " ".join(prediction))


def corpus_bleu(pairs: Iterable[tuple[Sequence[Tokens], Tokens]]) -> float:
    """BLEU of (targets, prediction) pairs. The counts are summed by batches, to bound memory."""
    correct, total, length, target_length = [0] * 4, [0] * 4, 0, 0
    lines = ((map(" ".join, targets), " ".join(prediction)) for targets, prediction in pairs)
    while batch := list(islice(lines, _BATCH)):
        targets, predictions = zip(*batch, strict=True)
        part = _bleu("exp").corpus_score(predictions, list(zip_longest(*targets)))
        correct = [a + b for a, b in zip(correct, part.counts, strict=True)]
        total = [a + b for a, b in zip(total, part.totals, strict=True)]
        length, target_length = length + part.sys_len, target_length + part.ref_len
    result = _bleu("exp").compute_bleu(
        correct, total, length, target_length, smooth_method="exp", effective_order=True
    )
    return _rounded(result.score)


def bleu_version() -> str:
    import sacrebleu

    return str(sacrebleu.__version__)


@lru_cache(maxsize=2**14)
def _sentence_bleu(targets: tuple[str, ...], prediction: str) -> float:
    return _rounded(_bleu("none").sentence_score(prediction, targets).score)


@cache
def _bleu(smoothing: str) -> Any:
    from sacrebleu.metrics import BLEU

    return BLEU(tokenize="none", smooth_method=smoothing, effective_order=True, force=True)


def _rounded(score: float) -> float:
    """sacrebleu's perfect score is 100.00000000000004."""
    return round(score, 10)
