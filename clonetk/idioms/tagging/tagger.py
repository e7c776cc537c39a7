"""A fitted tagger: what it holds, its stored folder, and how it tags sentences."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import tee
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import load_file
from torch import Tensor

from clonetk.core import log
from clonetk.core.files import PathLike
from clonetk.core.folders import FolderFormat
from clonetk.idioms.formats.tagged import TaggedWord
from clonetk.idioms.heads import (
    REFIT,
    SHIPPED,
    HeadFolders,
    present_encoder,
    require_same_encoder,
)
from clonetk.idioms.tagging.features import Chain, HashedLexicon, features_of
from clonetk.idioms.tagging.network import UNKNOWN, Calibration, LinkNetwork, Words, candidates
from clonetk.models.span_encoder import WordEncoder
from clonetk.text.spacing import running_text

_NUMBERS = "tagger.safetensors"
_FIELDS = {"encoder": str, "languages": list, "categories": list, "networks": int}
TAGGERS = HeadFolders(
    FolderFormat("tagger", 1, lambda _, manifest: manifest, 1, REFIT, _FIELDS),
    files=(_NUMBERS,),
    command="tag",
    shipped=Path(__file__).with_name(SHIPPED),
)

_BATCH_WORDS = 6000

Arrays = dict[str, NDArray[Any]]


class Hit(NamedTuple):
    words: Chain
    category: str
    probability: float


@dataclass
class Tagger:
    """`probe` is the encoder's state for a fixed word, by which that encoder is known again.

    `scaling` has the mean and the deviation of each feature of a state. `listed` is a lexicon from
    word lists, and `learnt` one from the training sentences, whose digests are in `sentences`.
    `calibrations` are for raw text, and for words with the parts of speech that it was taught.
    """

    encoder: str
    languages: list[str]
    categories: list[str]
    probe: NDArray[np.float32]
    scaling: Tensor
    listed: HashedLexicon
    learnt: HashedLexicon
    sentences: NDArray[np.int64]
    networks: list[LinkNetwork] = field(default_factory=list)
    calibrations: list[Calibration] = field(default_factory=list)
    threshold: float = 0.5
    credit: str | None = None

    @classmethod
    def load(cls, model: PathLike | None) -> Self:
        folder, manifest = TAGGERS.open(TAGGERS.shipped if model is None else model, _NUMBERS)
        arrays = load_file(folder / _NUMBERS)
        networks = []
        for number in range(manifest["networks"]):
            with torch.device("meta"):
                network = LinkNetwork(len(arrays["probe"]), len(manifest["categories"]))
            weights = {key: torch.tensor(arrays[f"{number}.{key}"]) for key in network.state_dict()}
            network.load_state_dict(weights, assign=True)
            networks.append(network.float().eval())
        return cls(
            **{name: manifest[name] for name in ("encoder", "languages", "categories")},
            probe=arrays["probe"],
            scaling=torch.tensor(arrays["scaling"]),
            listed=HashedLexicon(arrays["listed"].tolist()),
            learnt=HashedLexicon(arrays["learnt"].tolist()),
            sentences=arrays["sentences"],
            networks=networks,
            calibrations=[Calibration(*row) for row in arrays["calibrations"].tolist()],
            threshold=manifest["threshold"],
            credit=manifest["credit"],
        )

    def save(self, folder: Path) -> None:
        names = ("encoder", "languages", "categories", "threshold", "credit")
        fields = {name: getattr(self, name) for name in names} | {"networks": len(self.networks)}
        TAGGERS.save(folder, {_NUMBERS: self._arrays()}, fields)

    @property
    def digest(self) -> str:
        content = b"".join(array.tobytes() for array in self._arrays().values())
        return hashlib.sha256(content).hexdigest()[:12]

    def load_encoder(self, name: str | None, device: str) -> WordEncoder:
        """The head's encoder, from `name` if it has moved. Any other would give wrong answers."""
        name = present_encoder(name or self.encoder)
        encoder = WordEncoder(name, device)
        require_same_encoder(probe_of(encoder), self.probe, name, self.encoder)
        return encoder

    def language_for(self, told: str | None) -> str:
        """The language to read a text as."""
        if told and told not in self.languages:
            TAGGERS.check_languages({told}, self.languages, self.encoder)
            own = ", ".join(self.languages)
            log.warning("The head was fitted on %s, and is applied to %s.", own, told)
        return told or self.languages[0]

    def hits(
        self,
        sentences: Iterable[Sequence[TaggedWord]],
        encoder: WordEncoder,
        language: str,
        threshold: float,
    ) -> Iterator[list[Hit]]:
        """For each sentence in turn, the expressions that have at least this probability."""
        ahead, sentences = tee(sentences)
        for words, states in zip(sentences, encoded(ahead, encoder), strict=True):
            inputs = self.inputs(words, self.scaled(states), language, self.learnt)
            [found] = candidates(self.networks, [inputs])
            calibration = self.calibrations[any(word.tag for word in words)]
            hits = (
                Hit(
                    each.words,
                    self.categories[each.category],
                    round(calibration.probability(each), 4),
                )
                for each in calibration.likeliest(found)
            )
            yield [hit for hit in hits if hit.probability >= threshold]

    def scaled(self, states: Tensor) -> Tensor:
        return (states - self.scaling[0]) / self.scaling[1]

    def inputs(
        self, words: Sequence[TaggedWord], states: Tensor, language: str, learnt: HashedLexicon
    ) -> Words:
        traits, links, phrases = features_of(words, language, self.listed, learnt)
        places, answers = torch.arange(len(words)), torch.full((len(words), 3), UNKNOWN)
        return Words(states, torch.tensor(traits), torch.tensor(links), places, answers, phrases)

    def _arrays(self) -> Arrays:
        arrays: Arrays = {
            "probe": self.probe,
            "scaling": self.scaling.numpy(),
            "listed": self.listed.rows(),
            "learnt": self.learnt.rows(),
            "sentences": self.sentences,
            "calibrations": np.array(self.calibrations),
        }
        for number, network in enumerate(self.networks):
            weights = network.state_dict().items()
            arrays |= {f"{number}.{key}": tensor.half().numpy() for key, tensor in weights}
        return arrays


def encoded(sentences: Iterable[Sequence[TaggedWord]], encoder: WordEncoder) -> Iterator[Tensor]:
    """Each sentence's words, as the mean of their layers. A few thousand are read at a time."""
    batch, size = [], 0
    for words in sentences:
        batch.append(_running_text(words))
        if (size := size + len(words)) >= _BATCH_WORDS:
            yield from (states.mean(1) for states in encoder.encode(batch))
            batch, size = [], 0
    yield from (states.mean(1) for states in encoder.encode(batch))


def probe_of(encoder: WordEncoder) -> NDArray[np.float32]:
    [states] = encoder.encode([("So they took root here.", [(8, 12)])])
    return states[0].mean(0).numpy()


def _running_text(words: Sequence[TaggedWord]) -> tuple[str, list[tuple[int, int]]]:
    """Words with the usual spaces, so that tokenised files and raw text are read alike."""
    return running_text([word.form.strip() for word in words])
