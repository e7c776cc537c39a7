"""`tag --learn`: fitting a tagger on sentences whose expressions are marked.

The sentences are cut into consecutive parts, so that a document mostly lies in one. Each network
learns all parts but one, and its candidates in that one decide the calibration and the threshold.
"""

import tempfile
from collections.abc import Iterable, Sequence
from itertools import compress, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from clonetk.core import DataError, counted, log, progress, track
from clonetk.core.files import Paths, open_inputs
from clonetk.idioms.formats import tagged_sentences
from clonetk.idioms.formats.options import DatasetOptions, tag_options
from clonetk.idioms.formats.tagged import Sentence, are_annotated
from clonetk.idioms.heads import encoder_for
from clonetk.idioms.tagging.decoding import Candidate, calibrated, candidates
from clonetk.idioms.tagging.evidence import REACH, Chain, Lexicon, links_of
from clonetk.idioms.tagging.network import NONE, UNKNOWN, Words, steps_for, trained
from clonetk.idioms.tagging.settings import TagArguments
from clonetk.idioms.tagging.tagger import TAGGERS, Tagger, encoded, probe_of, text_digest
from clonetk.models.devices import CPU, seeded
from clonetk.models.span_encoder import WordEncoder
from clonetk.text.languages import language_of

PARTS = 4
_SCALING_WORDS, _SENTENCES_AT_ONCE = 10_000, 64
_THRESHOLDS = (0.2, 0.5)
_FEW_EXPRESSIONS = 100


class Lesson(NamedTuple):
    """A sentence to learn. If only some words are `known`, the others may be in expressions too."""

    sentence: Sentence
    language: str
    known: range | None = None


def learn_tagger(asked: TagArguments, out: Path) -> None:
    with TAGGERS.claimed(out, asked.force):
        options = tag_options(asked.bad, asked.tags_column, asked.tag_gaps)
        lessons = read_lessons(asked.corpus, options, asked.language)
        languages = {lesson.language for lesson in lessons}
        name = encoder_for(languages, asked.encoder)
        # The shipped head's word lists are evidence for any English head.
        listed = Tagger.load(None).listed if "en" in languages and asked.lists else Lexicon()
        fitted(lessons, name, WordEncoder(name, asked.device), listed, asked.seed).save(out)
    marked = sum(len(lesson.sentence.expressions) for lesson in lessons)
    learnt = f"{counted(marked, 'expression')} in {counted(len(lessons), 'sentence')}"
    log.info("Learnt %s. The head is in %s.", learnt, out)
    if marked < _FEW_EXPRESSIONS:
        log.warning("That is few, so the head will miss much, and its probabilities are rough.")


def read_lessons(paths: Paths, options: DatasetOptions, language: str | None) -> list[Lesson]:
    """The sentences of tagged files. Each file's language is `language`, or else is detected."""
    lessons = []
    for source in open_inputs(paths):
        sentences = list(tagged_sentences(source, options))
        if not any(each.expressions for each in sentences):
            raise DataError("it marks no expression", "Give annotated files.", source.name)
        sentences = list(compress(sentences, are_annotated(sentences)))
        if not (own := language or language_of(each.text for each in sentences)):
            fix = "Name it with --language CODE."
            raise DataError("its language cannot be told", fix, source.name)
        lessons += [Lesson(sentence, own) for sentence in sentences]
    if len(lessons) < PARTS:
        raise DataError(f"a head needs at least {PARTS} sentences", "Hundreds are better.")
    return lessons


def fitted(
    lessons: Sequence[Lesson], name: str, encoder: WordEncoder, listed: Lexicon, seed: int
) -> Tagger:
    """A tagger on the encoder of that `name`."""
    probe = probe_of(encoder)
    sizes = [len(lesson.sentence.words) for lesson in lessons]
    states = _on_disk((sum(sizes), *probe.shape))
    by_sentence = states.split(sizes)
    fresh = encoded((lesson.sentence.words for lesson in lessons), encoder)
    for own, new in zip(track(by_sentence, "Encoding"), fresh, strict=True):
        own.copy_(new)
    deviation, mean = torch.std_mean(states[:: len(states) // _SCALING_WORDS + 1].float(), 0)
    marked = [each for lesson in lessons for each in lesson.sentence.expressions]
    tagger = Tagger(
        encoder=name,
        languages=sorted({lesson.language for lesson in lessons}),
        categories=sorted({expression.category for expression in marked}),
        probe=probe,
        scaling=torch.stack([mean, deviation + 1e-3]),
        listed=listed,
        learnt=_lexicon(lessons),
        sentences=np.unique([text_digest(lesson.sentence.text) for lesson in lessons]),
    )
    parts = _parts(lessons)
    inputs: dict[int, Words] = {}
    for part in parts:
        # A sentence must not find its own expressions in the lexicon, since new text will not.
        others = _lexicon(lessons[at] for other in parts if other is not part for at in other)
        for at in part:
            (sentence, language, _), own = lessons[at], by_sentence[at]
            inputs[at] = tagger.inputs(
                sentence.words, own.copy_(tagger.scaled(own)), language, others
            )
            _write_answers(inputs[at].answers, lessons[at], tagger.categories)
    taught = [
        [inputs[at] for other in parts if other is not part for at in other] for part in parts
    ]
    steps = sum(steps_for(len(sentences)) for sentences in taught)
    with seeded(CPU, seed), torch.enable_grad(), progress("Learning", steps) as advance:
        tagger.networks = [trained(each, len(tagger.categories), advance) for each in taught]
    complete = [[at for at in part if lessons[at].known is None] for part in parts]
    _calibrate(tagger, [[(inputs[at], lessons[at].sentence) for at in part] for part in complete])
    return tagger


def _on_disk(shape: tuple[int, ...]) -> Tensor:
    """Room for states in a temporary file, since a large training set's may not fit in memory."""
    with tempfile.TemporaryFile() as file:
        return torch.from_numpy(np.memmap(file, np.float16, "w+", shape=shape))


def _lexicon(lessons: Iterable[Lesson]) -> Lexicon:
    complete = (lesson for lesson in lessons if lesson.known is None)
    return Lexicon.of_sentences((lesson.sentence, lesson.language) for lesson in complete)


def _parts(lessons: Sequence[Lesson]) -> list[list[int]]:
    """Each part has its share of each language, and of the sentences that are marked in part."""
    kinds: dict[tuple[str, bool], list[int]] = {}
    for at, lesson in enumerate(lessons):
        kinds.setdefault((lesson.language, lesson.known is None), []).append(at)
    return [
        [at for own in kinds.values() for at in own[len(own) * a // PARTS : len(own) * b // PARTS]]
        for a, b in pairwise(range(PARTS + 1))
    ]


def _write_answers(answers: Tensor, lesson: Lesson, categories: list[str]) -> None:
    """Of expressions that share a word, the one that is closest together is learnt."""
    answers[list(range(len(answers)) if lesson.known is None else lesson.known), :2] = NONE
    taken: set[int] = set()
    for words, category, *_ in sorted(
        lesson.sentence.expressions, key=lambda e: e[0][-1] - e[0][0]
    ):
        free, links = [word for word in words if word not in taken], links_of(words)
        taken.update(words)
        if free != words or any(distance > REACH for _, distance in links):
            answers[free] = UNKNOWN
            continue
        answers[words, 2] = categories.index(category)
        for later, distance in links:
            answers[later, 0] = answers[later - distance, 1] = distance


def _calibrate(tagger: Tagger, held_out: Sequence[Sequence[tuple[Words, Sentence]]]) -> None:
    """The threshold is half the best F1, which is where calibrated probabilities give that F1."""
    sentences = [sentence for part in held_out for _, sentence in part]
    gold = [{tuple(each.words) for each in sentence.expressions} for sentence in sentences]
    for is_bare in (True, False):
        found = []
        for network, part in zip(tagger.networks, held_out, strict=True):
            for first in range(0, len(part), _SENTENCES_AT_ONCE):
                batch = [words for words, _ in part[first : first + _SENTENCES_AT_ONCE]]
                found += candidates([network], [w.bare() if is_bare else w for w in batch])
        tagger.calibrations.append(calibration := calibrated(_judged(found, gold)))
    kept = _judged(map(calibration.likeliest, found), gold)
    kept.sort(key=lambda pair: calibration.probability(pair[0]), reverse=True)
    right = np.cumsum([is_right for _, is_right in kept])
    best = np.max(2 * right / (sum(map(len, gold)) + 1 + np.arange(len(right))), initial=0)
    tagger.threshold = round(float(np.clip(best / 2, *_THRESHOLDS)), 2)


def _judged(
    found: Iterable[list[Candidate]], gold: Sequence[set[Chain]]
) -> list[tuple[Candidate, bool]]:
    pairs = zip(found, gold, strict=True)
    return [(candidate, candidate.words in right) for own, right in pairs for candidate in own]
