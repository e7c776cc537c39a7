"""`attention`: where the decoder looks while it writes the phrase (Table 6 of CLoNE).

Weights are averaged over layers and heads, at the steps that write the phrase's tokens. The
decoder's start token, the prompt and `</s>` draw much attention and are no part of the sentence,
so each pair of shares is taken of the rest, and what those tokens drew is reported beside it.

A causal model has no encoder, and so no cross-attention: the sentence is part of its context.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import torch
from torch import Tensor

from clonetk.core import DataError, digest, log, progress, signature
from clonetk.core.settings import called_with
from clonetk.learning.predicting import questions_of
from clonetk.learning.saved.saved_run import open_run
from clonetk.learning.settings import AttentionArguments, setting_fields
from clonetk.models.devices import memory_advice, pick_device
from clonetk.models.families import family_of, load_filler
from clonetk.models.filler import Filler
from clonetk.models.loading import local_run
from clonetk.models.prompts import Prompter, Source
from clonetk.records import MASK, extended, require, text_field
from clonetk.records.schemas.examples import ExampleRecord, usage_of
from clonetk.records.schemas.results import (
    AttentionMapRecord,
    AttentionShares,
    AttentionSummaryRecord,
)
from clonetk.scoring.accuracy import is_correct

SHARES = tuple(AttentionShares.__annotations__)
_AT_ONCE = 16
_LESS_MEMORY = "Give fewer --beams, or --device cpu."
_SPACES = "▁ĠĊ "

Word = tuple[str, list[int]]
"""A word, and the places of its tokens."""


@called_with(AttentionArguments)
def attention(asked: AttentionArguments) -> Iterator[AttentionMapRecord | AttentionSummaryRecord]:
    """One record an example (none with `summary`), then the means for correct, wrong and all.

    Literal and figurative uses have means of their own.
    """
    model, beams = str(local_run(str(asked.model))), asked.beams
    saved = open_run(model)
    target, family = saved.settings.get("target"), family_of(model)
    if not target or not family or (family.has_encoder and target != "sentence"):
        cause = "the run does not write whole sentences, so its decoder has no context to attend to"
        raise DataError(cause, "Fine-tune one with `train --target sentence`.", model)
    questions, data_fields = questions_of(asked, Path(model))
    for record, _ in questions:
        require(record, ("target",), ExampleRecord)
    with memory_advice(_LESS_MEMORY):
        filler = load_filler(model, saved.settings["prompt"], target, attn_implementation="eager")
        filler.place(pick_device(asked.device))
    fields = saved.fields | setting_fields({"beams": beams}) | data_fields
    fields |= {"step": saved.fields["total_steps"], "held_out": len(questions)}
    fields["signature"] = signature(run=digest(saved.fields["signature"], 8), beams=beams)

    rows = []
    with progress("Decoding", len(questions)) as advance, memory_advice(_LESS_MEMORY):
        for start in range(0, len(questions), _AT_ONCE):
            batch = questions[start : start + _AT_ONCE]
            sources = [filler.prompter.source(blank) for _, blank in batch]
            found = filler.write(sources, beams)
            for (record, _), source, ((written, _), *_) in zip(batch, sources, found, strict=True):
                phrase = text_field(record, "target")
                rows.append(_map(filler, source, written, phrase, asked.top_words))
                if not asked.summary:
                    yield extended(record, AttentionMapRecord(**rows[-1], **fields))
            advance(len(batch))
    usages = [usage_of(record) for record, _ in questions]
    for usage in sorted(set(usages)):
        label = AttentionSummaryRecord(usage=usage) if len(set(usages)) > 1 else {}
        own = [row for row, its in zip(rows, usages, strict=True) if its == usage]
        yield from (extended({**fields, **label}, means) for means in _summaries(own))


def shares(
    own: Tensor, cross: Tensor, phrase: Sequence[int], source: Source, skip: int
) -> AttentionMapRecord:
    """Table 6's shares, from [step, key] weights. Step t writes token t, and key t + 1 reads it.

    `skip` is how many of the decoder's first keys are start tokens.
    """
    own, cross = own[list(phrase)].mean(0), cross[list(phrase)].mean(0)
    before, within = float(own[skip : phrase[0] + 1].sum()), float(own[phrase[0] + 1 :].sum())
    sentence, mask = float(cross[source.start : source.end].sum()), float(cross[source.mask])
    return _decoder_shares(before, within) | {
        "cross_context": 1 - mask / sentence,
        "cross_mask": mask / sentence,
        "cross_left_out": 1 - sentence,
    }


def causal_shares(
    own: Tensor, on_prompt: Tensor, phrase: Sequence[int], source: Source
) -> AttentionMapRecord:
    """The decoder's shares. Its context is the sentence in the prompt, and any that it rewrote."""
    own, on_prompt = own[list(phrase)].mean(0), on_prompt[list(phrase)].mean(0)
    context = float(on_prompt[source.start : source.end].sum() + own[1 : phrase[0] + 1].sum())
    return _decoder_shares(context, float(own[phrase[0] + 1 :].sum()))


def _decoder_shares(context: float, within: float) -> AttentionMapRecord:
    in_phrase = within / (context + within) if context + within else None
    return {
        "decoder_context": None if in_phrase is None else 1 - in_phrase,
        "decoder_phrase": in_phrase,
        "decoder_left_out": 1 - context - within,
    }


def _map(
    filler: Filler, source: Source, written: list[int], target: str, top: int
) -> AttentionMapRecord:
    prompter, phrase = filler.prompter, filler.phrase(source, written)
    own, cross = filler.attention(source, written)
    mask = list(range(source.mask, source.mask + source.masks))
    context = [
        *_words(prompter, source.ids, source.start, source.mask),
        (MASK, mask),
        *_words(prompter, source.ids, source.mask + source.masks, source.end),
    ]
    words = _words(prompter, written, 0, len(written))
    by_word = torch.stack([cross[:, places].sum(1) for _, places in context], 1)
    row = AttentionMapRecord(prediction=phrase, correct=is_correct(target, phrase))
    if filler.is_cut_off(written):
        row["cut_off"] = True
    row |= cast(AttentionMapRecord, {**dict.fromkeys(SHARES), "top_words": []})
    if places := _phrase_places(prompter, source, written, phrase):
        if filler.has_encoder:
            row |= shares(own, cross, places, source, 1 + len(prompter.opening))
        else:
            row |= causal_shares(own, cross, places, source)
        ranked = (context[place] for place in by_word[places].mean(0).argsort(descending=True))
        named = (re.sub(r"^\W+|\W+$", "", word) for word, at in ranked if at != mask)
        row["top_words"] = [word for word in named if word][:top]
    return row | {
        "source_words": [word for word, _ in context],
        "output_words": [word for word, _ in words],
        "cross_attention": [[round(x, 4) for x in by_word[at].mean(0).tolist()] for _, at in words],
    }


def _words(prompter: Prompter, ids: list[int], start: int, end: int) -> list[Word]:
    groups: list[list[int]] = []
    for place in range(start, end):
        if ids[place] not in prompter.control:
            token = prompter.tokenizer.convert_ids_to_tokens(ids[place])
            if not groups or token[0] in _SPACES:
                groups.append([])
            # T5 spells "a" as a bare space and a letter, and that space soaks up attention.
            if token.strip(_SPACES):
                groups[-1].append(place)
    words = [(prompter.decode([ids[place] for place in at]).strip(), at) for at in groups]
    return [word for word in words if word[0]]


def _phrase_places(prompter: Prompter, source: Source, ids: list[int], phrase: str) -> list[int]:
    """The tokens that spell the phrase, where it stands nearest to the blank."""
    pattern = r"\s*".join(map(re.escape, phrase.split()))
    blank = len(prompter.decode(source.ids[source.start : source.mask]))
    matches = re.finditer(pattern, prompter.decode(ids)) if pattern else ()
    match = min(matches, key=lambda match: abs(match.start() - blank), default=None)
    if match is None:
        return []
    ends = [len(prompter.decode(ids[:count])) for count in range(len(ids) + 1)]
    return [t for t in range(len(ids)) if ends[t] < match.end() and ends[t + 1] > match.start()]


def _summaries(rows: Sequence[Mapping[str, Any]]) -> Iterator[AttentionSummaryRecord]:
    if silent := sum(row["decoder_left_out"] is None for row in rows):
        log.warning("%d of %d generations hold no phrase, and have no shares.", silent, len(rows))
    for generation, verdicts in {"correct": [True], "wrong": [False], "all": [True, False]}.items():
        group = [row for row in rows if row["correct"] in verdicts]
        values = {name: [row[name] for row in group if row[name] is not None] for name in SHARES}
        if not group:
            log.warning("No generation was %s, so those shares are null.", generation)
        means = {name: fmean(found) if found else None for name, found in values.items()}
        yield cast(AttentionSummaryRecord, {"generation": generation, "n": len(group), **means})
