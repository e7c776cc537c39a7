"""Translating with a hub model. Each family has its own way of being told the languages."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
import transformers

from clonetk.core import DataError, UsageError, excerpt, log
from clonetk.models.chat import Reply
from clonetk.models.devices import batch_rows, in_batches, memory_advice, pick_device
from clonetk.models.loading import load_config, load_model, load_tokenizer
from clonetk.models.translation.languages import Language

_BATCH = 16
_LESS_MEMORY = "Give fewer --beams, a lower --max-tokens, a smaller --model, or --device cpu."
_T5_LANGUAGES = {"de": "German", "fr": "French", "ro": "Romanian"}


class Direction(NamedTuple):
    """How a model is told what to write: by text before the sentence, or by its first token."""

    prefix: str = ""
    first_token: int | None = None


def _model_code(language: Language, codes: Iterable[str], verb: str) -> str:
    codes = sorted(codes)
    if code := language.among(codes):
        if verb == "write" and not language.is_written_by(code):
            cause = f"the model cannot write {language.name}, only {Language(code).name}"
            raise UsageError(cause, f"Give --to {code} for that, or name another --model.")
        if not language.is_same_as(code):
            log.info("The model will %s %s as %s.", verb, language.name, code)
        return code
    known = ", ".join(codes[:12]) + (f" and {len(codes) - 12} more" if len(codes) > 12 else "")
    fix = f"It can {verb} {known}. Name another --model, or give --api or --command."
    raise UsageError(f"the model cannot {verb} {language.name} ({language.code})", fix)


def _t5(tokenizer: Any, source: Language, target: Language) -> Direction:
    # MADLAD-400 is a T5 too, and names its languages with tokens such as "<2fr>".
    tokens = filter(re.compile("<2[a-z]{2,3}(_[A-Za-z]+)?>").fullmatch, tokenizer.get_vocab())
    if codes := [token[2:-1] for token in tokens]:
        return Direction(f"<2{_model_code(target, codes, 'write')}> ")
    _model_code(source, ["en"], "read")
    name = _T5_LANGUAGES[_model_code(target, _T5_LANGUAGES, "write")]
    return Direction(f"translate English to {name}: ")


def _marian(tokenizer: Any, source: Language, target: Language) -> Direction:
    # A model with many source languages names their group ("mul", "ROMANCE"), not its members.
    if re.fullmatch("[a-z]{2}|eng", tokenizer.source_lang or ""):
        _model_code(source, [tokenizer.source_lang], "read")
    if codes := [token[2:-2] for token in tokenizer.supported_language_codes]:
        return Direction(f">>{_model_code(target, codes, 'write')}<< ")
    if not tokenizer.target_lang:
        cause = "the model does not say which language it writes"
        raise DataError(cause, 'Set "target_lang" in its tokenizer_config.json.')
    _model_code(target, [tokenizer.target_lang], "write")
    return Direction()


def _m2m(tokenizer: Any, source: Language, target: Language) -> Direction:
    """M2M-100 and NLLB share an architecture, but one says "__hi__" and the other "hin_Deva"."""
    ids = getattr(tokenizer, "lang_code_to_id", None) or {
        token: number
        for token, number in tokenizer.get_added_vocab().items()
        if re.fullmatch("[a-z]{3}_[A-Z][a-z]{3}", token)
    }
    tokenizer.src_lang = _model_code(source, ids, "read")
    return Direction(first_token=ids[_model_code(target, ids, "write")])


_FAMILIES: dict[str, Callable[[Any, Language, Language], Direction]] = {
    "t5": _t5,
    "marian": _marian,
    "m2m_100": _m2m,
    "nllb-moe": _m2m,
}


class HubTranslator:
    """Refuses a language that the model lacks before it fetches any weights."""

    def __init__(
        self,
        name: str,
        source: Language,
        targets: Sequence[Language],
        beams: int,
        max_tokens: int,
        device: str,
    ) -> None:
        config = load_config(name)
        if config.model_type not in _FAMILIES:
            cause = f"{name} is a {config.model_type} model, which clonetk cannot translate with"
            raise UsageError(cause, "Name a Marian, NLLB, M2M-100, T5 or chat model.")
        with warnings.catch_warnings():  # Marian asks for sacremoses, but never calls it.
            warnings.filterwarnings("ignore", ".*sacremoses")
            self._tokenizer = load_tokenizer(name)
        direction = _FAMILIES[config.model_type]
        self._directions = {to: direction(self._tokenizer, source, to) for to in targets}
        self._window = getattr(config, "max_position_embeddings", 512)
        self._beams, self._max_tokens = beams, min(max_tokens, self._window - 1)
        controls = sorted({*self._tokenizer.all_special_tokens, ">>"}, key=len, reverse=True)
        self._controls = re.compile("|".join(map(re.escape, controls)))
        self._unspoken = set(self._tokenizer.all_special_ids) - {self._tokenizer.unk_token_id}
        self._device = pick_device(device)
        with memory_advice(_LESS_MEMORY):
            self._model = load_model(name, transformers.AutoModelForSeq2SeqLM).to(self._device)
        self._model.generation_config.forced_eos_token_id = None  # It would hide truncation.

    def encode(self, sentence: str, target: Language) -> list[int]:
        """The model's input. What looks like a control token in the sentence stays text."""
        if self._controls.search(plain := unicodedata.normalize("NFKC", sentence)):
            sentence = self._controls.sub(lambda found: f"{found[0][0]} {found[0][1:]}", plain)
        ids = list(self._tokenizer(self._directions[target].prefix + sentence)["input_ids"])
        if len(ids) > self._window:
            cause = f"{excerpt(sentence)} has {len(ids):,} tokens; the model reads {self._window}"
            raise DataError(cause, "Leave it out, or split it.")
        return ids

    def __call__(self, sentences: Sequence[str], target: Language) -> Iterator[Reply]:
        encoded = [self.encode(sentence, target) for sentence in sentences]
        write = partial(self._write, first_token=self._directions[target].first_token)
        longest = max(map(len, encoded), default=0) + self._max_tokens
        size = batch_rows(self._model, _BATCH, self._beams * longest)
        for ids in in_batches(write, encoded, size, _LESS_MEMORY):
            said = [token for token in ids if token not in self._unspoken]
            text = self._tokenizer.decode(said, clean_up_tokenization_spaces=False)
            # A character that the model cannot spell leaves a mark for the judges to see.
            text = text.replace(self._tokenizer.unk_token, "\ufffd")
            yield Reply.of(text, truncated=self._tokenizer.eos_token_id not in ids)

    @torch.inference_mode()
    def _write(self, batch: Sequence[list[int]], first_token: int | None) -> list[list[int]]:
        output = self._model.generate(
            **self._tokenizer.pad({"input_ids": batch}, return_tensors="pt").to(self._device),
            forced_bos_token_id=first_token,
            num_beams=self._beams,
            do_sample=False,
            max_new_tokens=self._max_tokens,
        )
        # Skip the decoder's start token (M2M-100's is its end token) and any language token.
        return list(output[:, 1 if first_token is None else 2 :].tolist())
