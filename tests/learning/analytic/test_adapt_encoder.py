"""samples/adapt_encoder.py, on a tiny model of four layers."""

import json
import runpy
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import clonetk
from clonetk.models.encoder import MaskEncoder
from frozen_models import cued_examples, save_frozen_model

SCRIPT = Path(__file__).parents[3] / "samples" / "adapt_encoder.py"
EXAMPLES = cued_examples(40, 0)


def occurrence(example):
    left, right = example.blank.left, example.blank.right
    span = [len(left), len(left + example.phrase)]
    return {"expression": example.task, "sentence": left + example.phrase + right, "span": span}


@pytest.fixture
def adapted(tmp_path):
    main = runpy.run_path(str(SCRIPT))["main"]
    model = save_frozen_model("roberta", tmp_path / "plain")

    def adapt(name, examples, without=("Nothing like them.",)):
        uses, known = tmp_path / "uses.jsonl", tmp_path / "known.jsonl"
        uses.write_text("\n".join(json.dumps(occurrence(example)) for example in examples))
        known.write_text("\n".join(json.dumps({"sentence": sentence}) for sentence in without))
        flags = ["--without", known, "--out", tmp_path / name, "--model", model, "--device", "cpu"]
        main([str(part) for part in (uses, *flags)])
        return load_file(tmp_path / name / "model.safetensors")

    return adapt


def test_only_the_top_layers_learn_and_they_favour_the_masked_expression(adapted, tmp_path):
    after, before = adapted("new", EXAMPLES), load_file(tmp_path / "plain" / "model.safetensors")
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert {name.split(".")[3] for name in changed} == {"1", "2", "3"}

    def loss(folder):
        encoder = MaskEncoder(str(tmp_path / folder), torch.device("cpu"))
        new, tasks = cued_examples(40, 1), ["take root", "go public", "under fire"]
        heads = encoder.encode([example.blank for example in new])[:, encoder.width :].chunk(3, 1)
        rows = torch.stack([encoder.output_vectors(task) for task in tasks])
        logits = heads[0] @ rows[:, 0].T + heads[2] @ rows[:, 1].T
        return torch.nn.functional.cross_entropy(logits, torch.arange(3).repeat_interleave(40))

    assert loss("new") < loss("plain")


def test_a_sentence_of_the_data_set_is_not_learnt_however_it_is_typed(adapted):
    extra = cued_examples(1, 5)
    retyped = [f"‘{occurrence(example)['sentence'].upper()}’" for example in extra]
    expected = adapted("a", EXAMPLES)
    torch.testing.assert_close(adapted("b", extra + EXAMPLES, retyped), expected, rtol=0, atol=0)
    with_extra = adapted("c", extra + EXAMPLES)
    assert not all(torch.equal(with_extra[name], expected[name]) for name in expected)


def test_one_expression_or_a_folder_in_use_is_refused(adapted):
    with pytest.raises(clonetk.DataError, match="fewer than two expressions"):
        adapted("new", EXAMPLES[:40])
    with pytest.raises(clonetk.UsageError, match="exists"):
        adapted("plain", EXAMPLES)
