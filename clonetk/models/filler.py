"""What training, prediction and `attention` ask of a model that fills a blank."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import torch
import transformers
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from clonetk.core import DataError
from clonetk.models.blanks import Blank, Example, Guess, Ids, Written
from clonetk.models.devices import batch_tokens, in_halves
from clonetk.models.encoder import BlankEncoder, MaskEncoder
from clonetk.models.prompts import Prompter, Source

SAMPLE_BLANK = Blank("After years of talk, the idea finally ", ".")
HIDDEN = -1e9
"""Added to the score of a key that attention must not see."""
_TOKENS_A_BATCH = 3000
"""In generation, on a CPU."""


class Filler(nn.Module, ABC):
    """A model with its prompt. It writes the phrase, or with `target="sentence"` all of it.

    A family of models is a subclass, built as `Family(name, prompt, target, **loading_options)`,
    and listed in `families.FAMILIES`.
    """

    description: ClassVar[str]
    has_encoder: ClassVar[bool] = True
    model: Any
    prompter: Prompter
    default_lr: float
    mask_token: str
    """The text that stands for the blank in the model's input."""

    @staticmethod
    @abstractmethod
    def accepts(config: Any) -> bool:
        """Whether the model with this transformers config is of the family."""

    @abstractmethod
    def usage_example(self, folder_name: str, beams: int = 1) -> str:
        """Plain transformers code that prints the saved model's answer for `SAMPLE_BLANK`."""

    @abstractmethod
    def encode(self, example: Example) -> tuple[list[int], list[int]]:
        """The ids that the model reads, and the labels that it is taught to write."""

    @abstractmethod
    def label_logits(self, sources: Ids, labels: Ids) -> Tensor:
        """The logits of every label token, end to end."""

    def fits_rectangle(self, source: int, labels: int) -> bool:
        """Whether `rectangle_logits` serves this model at these widths."""
        return False

    def rectangle_logits(self, sources: Tensor, labels: Tensor) -> Tensor:
        """[row, label, vocabulary], for ids that are padded with -1 on the right.

        A CUDA graph records it, so it reads no tensor, and no shape depends on the ids.
        """
        raise NotImplementedError

    @abstractmethod
    def search(self, sources: Sequence[Source], beams: int) -> list[Written]:
        """`write` for one batch, as one flat list."""

    @abstractmethod
    def phrase(self, source: Source, written: list[int]) -> str:
        """The phrase alone, out of what the model wrote."""

    @abstractmethod
    def is_cut_off(self, written: list[int]) -> bool:
        """Whether the model reached its limit before it had ended the answer."""

    @abstractmethod
    def attention(self, source: Source, written: list[int]) -> tuple[Tensor, Tensor]:
        """Mean weights as [step, key]: on a start token and what was written; and on the source."""

    @staticmethod
    def frozen(name: str, device: torch.device, dtype: torch.dtype) -> BlankEncoder:
        """A model of the family as the analytic learner reads it: by default, at its masks."""
        return MaskEncoder(name, device, dtype)

    def place(self, device: torch.device) -> None:
        """Move to the device. Adapters must be added before this."""
        self.to(device)

    @contextmanager
    def mode(self, training: bool) -> Iterator[None]:
        """Inside, dropout is on if `training`. It is off at all other times."""
        if training:
            self.train()
        try:
            yield
        finally:
            if training:
                self.eval()

    def enable_checkpointing(self) -> None:
        # This is the one name that every transformers 5 has, though the later ones deprecate it.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            self.model.gradient_checkpointing_enable({"use_reentrant": False})

    def layers(self) -> list[nn.Module]:
        """What FSDP gathers one at a time, in the order in which they run."""
        layer = transformers.GradientCheckpointingLayer
        return [module for module in self.model.modules() if isinstance(module, layer)]

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.prompter.tokenizer.save_pretrained(folder)

    def generate(self, blanks: Sequence[Blank], beams: int, top_k: int = 1) -> list[list[Guess]]:
        """The answer at `beams`, then the best others that a search of width `top_k` finds."""
        sources = [self.prompter.source(blank) for blank in blanks]
        found = [written[:1] for written in self.write(sources, beams)]
        if top_k > 1:
            wider = self.write(sources, max(beams, top_k))
            found = [first + others for first, others in zip(found, wider, strict=True)]
        results = []
        for source, written in zip(sources, found, strict=True):
            distinct: dict[str, Guess] = {}
            for ids, score in written:
                phrase = self.phrase(source, ids)
                distinct.setdefault(phrase, Guess(phrase, score, cut_off=self.is_cut_off(ids)))
            results.append(list(distinct.values())[:top_k])
        return results

    @torch.no_grad()
    def write(self, sources: Sequence[Source], beams: int) -> list[list[Written]]:
        """For each source, what its `beams` beams wrote, best first."""
        results: list[list[Written]] = [[] for _ in sources]
        tokens = batch_tokens(self.model, _TOKENS_A_BATCH, keeps_scores=beams > 1)
        for batch in _by_length(sources, tokens // beams):
            written = in_halves(partial(self.search, beams=beams), [sources[at] for at in batch])
            if any(math.isnan(score) for _, score in written):
                fix = "Train again with a lower --lr, or with --precision fp32."
                raise DataError("the model's scores are not finite", fix)
            for row, place in enumerate(batch):
                results[place] = written[row * beams : (row + 1) * beams]
        return results


def best_sequences(
    model: Any, ids: Tensor, padding: int, limits: Sequence[int], ends: Sequence[int], beams: int
) -> list[Written]:
    """Greedy or beam search, with a limit for each row of `ids`, in which -1 stands for `padding`.

    Gives what each row's beams wrote, up to and with the first of `ends`, as one flat list.
    """
    start = 1 if model.config.is_encoder_decoder else ids.shape[1]
    last_places, end_ids = ids.new_tensor(limits) + start, ids.new_tensor(ends)
    steps = []

    def finished(so_far: Tensor, *_: Any, **__: Any) -> Tensor:
        full = so_far.shape[1] >= last_places.repeat_interleave(len(so_far) // len(ids))
        return full | torch.isin(so_far[:, -1], end_ids)

    def note_best(_: Tensor, logits: Tensor) -> Tensor:
        steps.append(logits.log_softmax(1).amax(1))
        return logits

    # With no length penalty, a beam's score is its log probability.
    options: dict[str, Any] = {"length_penalty": 0.0, "num_return_sequences": beams}
    options |= {"output_scores": True}
    if beams == 1:
        options = {"logits_processor": transformers.LogitsProcessorList([note_best])}
    output = model.generate(
        input_ids=ids.where(ids >= 0, padding),
        attention_mask=(ids >= 0).long(),
        max_new_tokens=max(limits),
        stopping_criteria=transformers.StoppingCriteriaList([finished]),
        num_beams=beams,
        do_sample=False,
        use_cache=True,
        synced_gpus=False,
        return_dict_in_generate=True,
        **options,
    )
    written, ending = [], set(ends)
    for place, row in enumerate(output.sequences[:, start:].tolist()):
        length = next((at + 1 for at, token in enumerate(row) if token in ending), len(row))
        written.append(row[: min(length, limits[place // beams])])
    if beams > 1:
        return list(zip(written, output.sequences_scores.tolist(), strict=True))
    scores = torch.stack(steps, 1).cpu()
    return [(row, float(own[: len(row)].sum())) for row, own in zip(written, scores, strict=True)]


def padded(sequences: Ids, fill: int, device: torch.device) -> Tensor:
    rows = [torch.tensor(sequence) for sequence in sequences]
    return pad_sequence(rows, batch_first=True, padding_value=fill).to(device)


def _by_length(sources: Sequence[Source], tokens: int) -> Iterator[list[int]]:
    """Places in `sources`, in batches of like length that pad to about `tokens` tokens."""
    batch: list[int] = []
    for place in sorted(range(len(sources)), key=lambda place: len(sources[place].ids)):
        if batch and (len(batch) + 1) * len(sources[place].ids) > tokens:
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch
