"""A frozen model that turns a blank into a vector, and the kind that is read at its mask."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from clonetk.core import DataError, digest
from clonetk.models.blanks import Blank
from clonetk.models.devices import batch_tokens, in_halves
from clonetk.models.loading import load_config, load_model, load_tokenizer
from clonetk.models.prompts import MaskPrompter, Prompter, Source

MASKS = 3
"""How many masks a masked model is shown. An encoder-decoder's one mask spans any length."""
WINDOW = 128
_LENGTH_STEP = 8
_CPU_TOKENS, _GPU_TOKENS = 1024, 8192
"""The most tokens in a batch."""


class BlankEncoder(ABC):
    """Turns each blank into one vector: `width` features, then the head's input at each mask.

    The features are four hidden states, each scaled to mean 0 and variance 1.
    """

    def __init__(self, model: Any, prompter: Prompter, device: torch.device) -> None:
        self.model, self.prompter, self.device = model.to(device), prompter, device
        self._head = model.get_output_embeddings()
        # Padding lets more sentences share a batch, but in fp32 a CPU gains less than it costs.
        unpadded = device.type == "cpu" and model.dtype == torch.float32
        self._length_step = 1 if unpadded else _LENGTH_STEP
        self._tokens, self._fills_batches = encoding_tokens(self.model), device.type == "cuda"
        self._empty = self._source(Blank("", ""))
        with torch.no_grad():
            features, heads = self.vectors([self._empty])
        self.width: int = features.shape[1]
        self.size: int = self.width + heads.shape[1]

    @abstractmethod
    def _source(self, blank: Blank) -> Source:
        """What the model reads."""

    @abstractmethod
    def _read(self, sources: Sequence[Source]) -> tuple[Sequence[Tensor], Tensor]:
        """The hidden states that become features, and the head's input."""

    def encode(self, blanks: Sequence[Blank]) -> Tensor:
        """A row for each blank, in float32 on the CPU.

        A sentence's padding depends on its own length alone, so its batch mates do not change
        how its sums are rounded.
        """
        sources = [self._source(blank) for blank in blanks]
        vectors = torch.empty(len(blanks), self.size)
        for batch in batches_of_one_length(list(map(self._padded, sources)), self._tokens):
            rows = in_halves(self._rows, self._filled([sources[at] for at in batch]))
            vectors[batch] = torch.stack(rows[: len(batch)])
        if not vectors.isfinite().all():
            cause = "the model's hidden states are not finite"
            raise DataError(cause, "Name another --model.")
        return vectors

    def vectors(self, sources: Sequence[Source]) -> tuple[Tensor, Tensor]:
        """The features and the head's inputs of one batch, whose sources are equally long."""
        states, head = self._read(sources)
        scaled = [torch.layer_norm(state.float(), state.shape[1:]) for state in states]
        return torch.cat(scaled, 1), head.float().flatten(1)

    def output_vectors(self, phrase: str) -> Tensor:
        """The head's rows for the phrase's first token, for its last, and their mean over all."""
        ids = self.prompter.text(f" {phrase}") or [self.prompter.tokenizer.mask_token_id or 0]
        rows = self._head.weight.detach()[ids].float().cpu()
        return torch.stack([rows[0], rows[-1], rows.mean(0)])

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.prompter.tokenizer.save_pretrained(folder)

    def fingerprint(self) -> str:
        """A digest of all that decides a vector besides `key`, wherever the model was stored."""
        weights = hashlib.sha256()
        for _, tensor in sorted(self.model.state_dict().items()):
            weights.update(tensor.cpu().flatten().view(torch.uint8).numpy().data)
        config = self.model.config.to_dict()
        for name in ("_name_or_path", "architectures", "transformers_version"):
            config.pop(name, None)
        hardware = [self.device.type, torch.backends.cpu.get_cpu_capability()]
        if self.device.type == "cuda":
            hardware += [torch.cuda.get_device_name(self.device), str(self._tokens)]
        code = [type(self).__name__, str(torch.__version__), transformers.__version__]
        settings = json.dumps(config, sort_keys=True, default=str)
        return digest([weights.hexdigest(), settings, str(self.model.dtype), hardware, code])

    def key(self, blank: Blank) -> bytes:
        """A digest of the tokens that the model would read, and of where it would be read."""
        source = self._source(blank)
        read = (source.ids, source.start, source.mask, source.end)
        return hashlib.sha256(repr(read).encode()).digest()

    def _padded(self, source: Source) -> int:
        return -(-len(source.ids) // self._length_step) * self._length_step

    def _filled(self, sources: list[Source]) -> list[Source]:
        """A GPU picks its kernels by a batch's shape, and by whether any row has padding.

        Empty sentences make both the same for every batch of one length.
        """
        if not self._fills_batches:
            return sources
        spare = max(1, self._tokens // self._padded(sources[0])) + 1 - len(sources)
        return sources + [min(self._empty, sources[0], key=lambda source: len(source.ids))] * spare

    @torch.no_grad()
    def _rows(self, sources: Sequence[Source]) -> list[Tensor]:
        return list(torch.cat(self.vectors(sources), 1).cpu())

    def _inputs(self, sources: Sequence[Source]) -> tuple[Tensor, Tensor]:
        """The ids, padded on the right, and which of them are real."""
        padding, width = self.prompter.tokenizer.pad_token_id or 0, self._padded(sources[0])
        ids = torch.tensor([s.ids + [-1] * (width - len(s.ids)) for s in sources]).to(self.device)
        return ids.where(ids >= 0, padding), (ids >= 0).long()

    def _run(self, ids: Tensor, real: Tensor, **inputs: Any) -> tuple[Any, Tensor]:
        """The model's output and its head's input. No logits are made: they cost 30% of a pass."""
        caught = []

        def catch(_head: Any, arguments: tuple[Tensor]) -> Tensor:
            caught.append(arguments[0])
            return arguments[0][:, :0]

        with self._head.register_forward_pre_hook(catch):
            output = self.model(ids, attention_mask=real, output_hidden_states=True, **inputs)
        if not caught:
            cause = f"the output layer of {type(self.model).__name__} cannot be read"
            raise DataError(cause, "Name a model of the BERT, T5 or Llama kind.")
        return output, caught[0]


class MaskEncoder(BlankEncoder):
    """A masked model or an encoder-decoder.

    The four states are: the masks' mean three quarters of the way up; the last layer at the first
    mask; the last layer at the last mask (for an encoder-decoder, the decoder about to write the
    phrase); and the last layer's mean over the sentence.
    """

    prompter: MaskPrompter

    def __init__(self, name: str, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        config = load_config(name)
        self._decodes: bool = config.is_encoder_decoder
        if not self._decodes and type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
            cause = "it is neither a masked model nor an encoder-decoder"
            raise DataError(cause, "Name a model of the BERT, T5 or Llama kind.", f"model {name}")
        auto = "AutoModelForSeq2SeqLM" if self._decodes else "AutoModelForMaskedLM"
        positions = getattr(config, "max_position_embeddings", None) or 2 * WINDOW
        # RoBERTa's positions start at 2.
        window = min(WINDOW, (positions - 2) // _LENGTH_STEP * _LENGTH_STEP)
        self.masks = 1 if self._decodes else MASKS
        model = load_model(name, getattr(transformers, auto), dtype)
        super().__init__(model, MaskPrompter(load_tokenizer(name), max_tokens=window), device)

    def _source(self, blank: Blank) -> Source:
        return self.prompter.source(blank, self.masks)

    def _read(self, sources: Sequence[Source]) -> tuple[Sequence[Tensor], Tensor]:
        ids, real = self._inputs(sources)
        rows = torch.arange(len(sources), device=self.device)[:, None]
        masks = torch.tensor([range(s.mask, s.mask + self.masks) for s in sources]).to(self.device)
        if self._decodes:
            written, writing = self._decoder_input(ids, masks)
            output, head = self._run(ids, real, decoder_input_ids=written, use_cache=False)
            layers, head = output.encoder_hidden_states, head[rows, writing]
            ending = head[:, 0]
        else:
            output, head = self._run(ids, real)
            layers, head = output.hidden_states, head[rows, masks]
            ending = layers[-1][rows, masks][:, -1]
        inner, last = layers[3 * (len(layers) - 1) // 4].float(), layers[-1].float()
        context = (last * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        return (inner[rows, masks].mean(1), last[rows, masks][:, 0], ending, context), head

    def _decoder_input(self, ids: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """What the decoder reads, and the place where it is about to write the phrase.

        T5 writes the phrase after the sentinel; BART writes it after copying the left context.
        """
        if self.prompter.sentinels:
            labels = torch.full_like(ids[:, :2], self.prompter.mask_id)
            return self.model.prepare_decoder_input_ids_from_labels(labels), torch.ones_like(masks)
        return self.model.prepare_decoder_input_ids_from_labels(ids), masks


def encoding_tokens(model: Any) -> int:
    """How many tokens a frozen model takes in a batch, on the device where it is."""
    return batch_tokens(model, _CPU_TOKENS, _GPU_TOKENS)


def batches_of_one_length(lengths: Sequence[int], tokens: int = _CPU_TOKENS) -> Iterator[list[int]]:
    """Places in `lengths`, in batches whose inputs are all as long as each other."""
    by_length = defaultdict(list)
    for place, length in enumerate(lengths):
        by_length[length].append(place)
    for length, places in by_length.items():
        rows = max(1, tokens // length)
        for start in range(0, len(places), rows):
            yield places[start : start + rows]
