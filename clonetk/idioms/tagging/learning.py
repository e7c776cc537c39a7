"""`tag --learn`: fitting a tagger on sentences whose expressions are marked.

The sentences are cut into consecutive parts, so that a document mostly lies in one. Each network
learns all parts but one, and its candidates in that one decide the calibration and the threshold.

A head averages its networks. On few expressions they differ so much that a calibration on single
ones makes that mean's probabilities too low. So six more networks each leave out two parts, and
each part is judged by the mean of the three that lack it.
"""

import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations, compress, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from clonetk.core import DataError, counted, log, progress, track
from clonetk.core.files import Paths, open_inputs
from clonetk.idioms.formats import tagged_sentences
from clonetk.idioms.formats.tagged import Sentence, are_annotated
from clonetk.idioms.heads import TagArguments, encoder_for
from clonetk.idioms.sets import sentence_digest
from clonetk.idioms.settings import DatasetOptions
from clonetk.idioms.tagging.features import REACH, Chain, HashedLexicon, links_of
from clonetk.idioms.tagging.network import (
    NONE,
    UNKNOWN,
    LinkNetwork,
    ScoredChain,
    Words,
    calibrated,
    candidates,
    steps_for,
    trained,
)
from clonetk.idioms.tagging.tagger import TAGGERS, Tagger, encoded, probe_of
from clonetk.models.devices import CPU, seeded
from clonetk.models.span_encoder import WordEncoder
from clonetk.records.grouping import group_by
from clonetk.text.languages import language_of

PARTS = 4
_SCALING_WORDS, _SENTENCES_AT_ONCE = 10_000, 64
_THRESHOLDS = (0.2, 0.5)
_FEW_EXPRESSIONS = 900

_HeldOut = tuple[list[LinkNetwork], list[tuple[Words, Sentence]]]
"""Networks, and the sentences of a part that none of them has learnt."""


class TrainingSentence(NamedTuple):
    """A sentence to learn. If only some words are `known`, the others may be in expressions too."""

    sentence: Sentence
    language: str
    known: range | None = None


def learn_tagger(asked: TagArguments, out: Path) -> None:
    with TAGGERS.claimed(out, asked.force):
        options = DatasetOptions(
            bad=asked.bad, tags_column=asked.tags_column, tag_gaps=asked.tag_gaps
        )
        training = read_training(asked.corpus, options, asked.language)
        languages = {example.language for example in training}
        name = encoder_for(languages, asked.encoder)
        # The shipped head's word lists are evidence for any English head.
        listed = Tagger.load(None).listed if "en" in languages and asked.lists else HashedLexicon()
        fitted(training, name, WordEncoder(name, asked.device), listed, asked.seed).save(out)
    marked = sum(len(example.sentence.expressions) for example in training)
    learnt = f"{counted(marked, 'expression')} in {counted(len(training), 'sentence')}"
    log.info("Learnt %s. The head is in %s.", learnt, out)


def read_training(
    paths: Paths, options: DatasetOptions, language: str | None
) -> list[TrainingSentence]:
    """The sentences of tagged files. Each file's language is `language`, or else is detected."""
    training = []
    for source in open_inputs(paths):
        sentences = list(tagged_sentences(source, options))
        if not any(each.expressions for each in sentences):
            raise DataError("it marks no expression", "Give annotated files.", source.name)
        sentences = list(compress(sentences, are_annotated(sentences)))
        if not (own := language or language_of(each.text for each in sentences)):
            fix = "Name it with --language CODE."
            raise DataError("its language cannot be told", fix, source.name)
        training += [TrainingSentence(sentence, own) for sentence in sentences]
    if max(Counter(example.language for example in training).values()) < PARTS:
        raise DataError(f"a head needs at least {PARTS} sentences", "Hundreds are better.")
    return training


def fitted(
    training: Sequence[TrainingSentence],
    name: str,
    encoder: WordEncoder,
    listed: HashedLexicon,
    seed: int,
) -> Tagger:
    """A tagger on the encoder of that `name`."""
    probe = probe_of(encoder)
    sizes = [len(example.sentence.words) for example in training]
    states = _on_disk((sum(sizes), *probe.shape))
    by_sentence = states.split(sizes)
    fresh = encoded((example.sentence.words for example in training), encoder)
    for own, new in zip(track(by_sentence, "Encoding"), fresh, strict=True):
        own.copy_(new)
    deviation, mean = torch.std_mean(states[:: len(states) // _SCALING_WORDS + 1].float(), 0)
    marked = [each for example in training for each in example.sentence.expressions]
    tagger = Tagger(
        encoder=name,
        languages=sorted({example.language for example in training}),
        categories=sorted({expression.category for expression in marked}),
        probe=probe,
        scaling=torch.stack([mean, deviation + 1e-3]),
        listed=listed,
        learnt=_lexicon(training),
        sentences=np.unique([sentence_digest(example.sentence.text) for example in training]),
    )
    parts = _parts(training)
    inputs: dict[int, Words] = {}
    for part in parts:
        # A sentence must not find its own expressions in the lexicon, since new text will not.
        others = _lexicon(training[at] for other in parts if other is not part for at in other)
        for at in part:
            (sentence, language, _), own = training[at], by_sentence[at]
            inputs[at] = tagger.inputs(
                sentence.words, own.copy_(tagger.scaled(own)), language, others
            )
            _write_targets(inputs[at].answers, training[at], tagger.categories)
    left_out: list[tuple[int, ...]] = [(number,) for number in range(PARTS)]
    if len(marked) < _FEW_EXPRESSIONS:
        left_out += combinations(range(PARTS), 2)
    taught = [
        [inputs[at] for number, part in enumerate(parts) if number not in own for at in part]
        for own in left_out
    ]
    steps = sum(steps_for(len(sentences)) for sentences in taught)
    with seeded(CPU, seed), torch.enable_grad(), progress("Learning", steps) as advance:
        networks = [trained(each, len(tagger.categories), advance) for each in taught]
    tagger.networks = networks[:PARTS]
    held_out = []
    for number, part in enumerate(parts):
        alone, *several = (n for n, out in zip(networks, left_out, strict=True) if number in out)
        complete = [
            (inputs[at], training[at].sentence) for at in part if training[at].known is None
        ]
        held_out.append((several or [alone], complete))
    _calibrate(tagger, held_out)
    return tagger


def _on_disk(shape: tuple[int, ...]) -> Tensor:
    """Room for states in a temporary file, since a large training set's may not fit in memory."""
    with tempfile.TemporaryFile() as file:
        return torch.from_numpy(np.memmap(file, np.float16, "w+", shape=shape))


def _lexicon(training: Iterable[TrainingSentence]) -> HashedLexicon:
    complete = (example for example in training if example.known is None)
    return HashedLexicon.of_sentences((example.sentence, example.language) for example in complete)


def _parts(training: Sequence[TrainingSentence]) -> list[list[int]]:
    """Each part has its share of each language, and of the sentences that are marked in part."""
    places = range(len(training))
    kinds = group_by(places, lambda at: (training[at].language, training[at].known is None))
    return [
        [at for own in kinds.values() for at in own[len(own) * a // PARTS : len(own) * b // PARTS]]
        for a, b in pairwise(range(PARTS + 1))
    ]


def _write_targets(answers: Tensor, example: TrainingSentence, categories: list[str]) -> None:
    """Of expressions that share a word, the one that is closest together is learnt."""
    answers[list(range(len(answers)) if example.known is None else example.known), :2] = NONE
    taken: set[int] = set()
    for words, category, *_ in sorted(
        example.sentence.expressions, key=lambda e: e[0][-1] - e[0][0]
    ):
        free, links = [word for word in words if word not in taken], links_of(words)
        taken.update(words)
        if free != words or any(distance > REACH for _, distance in links):
            answers[free] = UNKNOWN
            continue
        answers[words, 2] = categories.index(category)
        for later, distance in links:
            answers[later, 0] = answers[later - distance, 1] = distance


def _calibrate(tagger: Tagger, held_out: Sequence[_HeldOut]) -> None:
    """The threshold is half the best F1, which is where calibrated probabilities give that F1."""
    sentences = [sentence for _, part in held_out for _, sentence in part]
    gold = [{tuple(each.words) for each in sentence.expressions} for sentence in sentences]
    for is_bare in (True, False):
        found = []
        for networks, part in held_out:
            for first in range(0, len(part), _SENTENCES_AT_ONCE):
                batch = [words for words, _ in part[first : first + _SENTENCES_AT_ONCE]]
                found += candidates(networks, [w.bare() if is_bare else w for w in batch])
        tagger.calibrations.append(calibration := calibrated(_judged(found, gold)))
    kept = _judged(map(calibration.likeliest, found), gold)
    kept.sort(key=lambda pair: calibration.probability(pair[0]), reverse=True)
    right = np.cumsum([is_right for _, is_right in kept])
    best = np.max(2 * right / (sum(map(len, gold)) + 1 + np.arange(len(right))), initial=0)
    tagger.threshold = round(float(np.clip(best / 2, *_THRESHOLDS)), 2)


def _judged(
    found: Iterable[list[ScoredChain]], gold: Sequence[set[Chain]]
) -> list[tuple[ScoredChain, bool]]:
    pairs = zip(found, gold, strict=True)
    return [(candidate, candidate.words in right) for own, right in pairs for candidate in own]
