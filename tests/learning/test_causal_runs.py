"""Whole runs with causal models. This file is also the program that two processes run."""

import json
import os
import shutil
import signal
import subprocess
import sys
from itertools import cycle
from pathlib import Path

import pytest
import torch
import transformers

import clonetk
from clonetk.learning.attention import causal_shares
from clonetk.learning.strategies import STRATEGIES
from clonetk.models.blanks import PROMPT, Blank, Example, answer_fields
from clonetk.models.families import load_filler
from clonetk.models.prompts import Source
from tiny_models import QUICK, saved_tensors, tiny_stream

OFFLINE = tiny_stream("offline", train=120, test=4, one_form=True)
SHORT = tiny_stream(train=4, test=1, dev=1)
USUAL = {"prompt": "", "optimizer": "sgd", "lr": 0.1, "batch_size": 5, "checkpoints": 1}
CASES = {
    "gpt2": {**USUAL, "strategy": "der++", "micro_batch": 2},
    "llama": {**USUAL, "strategy": "agem", "lora": 2, "gradient_checkpointing": True},
}
LAUNCHES = [(mode, kind) for mode in ("parallel", "fsdp") for kind in CASES]


@pytest.fixture(scope="module", params=["gpt2", "llama"])
def run(request, tiny, tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("run"), {**QUICK, "lr": 0.005, "epochs": 3}
    model = tiny(request.param)
    return folder, list(clonetk.train(OFFLINE, model=model, out=folder, checkpoints=1, **options))


def test_a_causal_model_learns_and_its_saved_run_answers_alike(cli, run, capsys):
    folder, trained = run
    predicted = cli("predict", "--model", folder, "--top-k", 2, stdin=OFFLINE).records
    assert [p["prediction"] for p in predicted] == [p["prediction"] for p in trained]
    assert sum(p["prediction"] == p["target"] for p in predicted) >= 11
    assert all(len(p["alternatives"]) == 2 for p in predicted)
    line = "After years of talk, the idea finally <mask>."
    (alone,) = cli("predict", "--model", folder, stdin=line).records
    exec(load_filler(str(folder), "", "phrase").usage_example(str(folder)), {})
    assert capsys.readouterr().out == alone["prediction"] + "\n"


def with_unknown_end_of_turn(model, folder, declares_it):
    """A base model with a chat template: its head cannot tell the template's tokens apart."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    model = transformers.AutoModelForCausalLM.from_pretrained(model)
    start, end = tokenizer.convert_tokens_to_ids(["<|im_start|>", "<|im_end|>"])
    model.lm_head.weight.data *= 5
    model.lm_head.weight.data[[start, end]] = 0
    model.generation_config.eos_token_id = [end, 0] if declares_it else 0
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def test_a_base_model_with_a_chat_template_learns_to_stop_under_lora(tiny, tmp_path):
    model, out = with_unknown_end_of_turn(tiny("llama"), tmp_path / "base", False), tmp_path / "run"
    options = {**QUICK, "lora": 8, "epochs": 2, "checkpoints": 1}
    trained = list(clonetk.train(OFFLINE, model=model, out=out, **options))
    assert sum(p["prediction"] == p["target"] for p in trained) >= 10
    assert not any("cut_off" in p for p in trained)
    predicted = clonetk.predict(OFFLINE, str(out), device="cpu")
    assert [p["prediction"] for p in predicted] == [p["prediction"] for p in trained]
    assert load_filler(str(out), "", "phrase").ends[0] == 0


def test_an_end_of_turn_is_taught_only_if_the_model_declares_it_and_knows_it(tiny, tmp_path):
    def taught(model):
        filler = load_filler(str(model), "", "phrase")
        filler.save(tmp_path / "saved")
        assert load_filler(str(tmp_path / "saved"), "", "phrase").ends == filler.ends
        return filler.prompter.tokenizer.convert_ids_to_tokens(filler.ends)

    undeclared = shutil.copytree(tiny("llama"), tmp_path / "undeclared")
    (undeclared / "generation_config.json").unlink()
    unknown = with_unknown_end_of_turn(tiny("llama"), tmp_path / "unknown", True)
    assert taught(tiny("llama")) == ["<|im_end|>", "<|endoftext|>"]
    assert taught(undeclared) == taught(unknown) == ["<|endoftext|>", "<|im_end|>"]


def test_an_answer_that_never_ends_is_marked(tiny, tmp_path):
    model = with_unknown_end_of_turn(tiny("llama"), tmp_path, False)
    filler = load_filler(model, "", "phrase")
    filler.model.lm_head.weight.data[0] = 0
    ((guess,),) = filler.generate([Blank("so ", " .")], 1)
    assert answer_fields([guess], 1)["cut_off"] is True


def test_attention_gives_the_decoders_shares_alone(cli, run, tmp_path):
    records = cli("attention", "--model", run[0], "--beams", 2, stdin=OFFLINE).records
    for row in records[:-3]:
        assert row["decoder_context"] + row["decoder_phrase"] == pytest.approx(1)
        assert 0 < row["decoder_left_out"] < 1
        assert row["cross_context"] is row["cross_mask"] is row["cross_left_out"] is None
        assert " ".join(row["source_words"]) == row["sentence"].replace(row["target"], "<mask>")
        assert row["output_words"] == row["prediction"].split()
    assert (records[-1]["n"], records[-1]["cross_mask"]) == (12, None)
    assert cli("table", stdin=records).code == 0
    assert cli("plot", "--out", tmp_path / "map.png", stdin=records).code == 0


def test_causal_shares_by_hand():
    # The prompt is "instruction word <mask> cue", and the model wrote "context phrase phrase".
    on_prompt = torch.tensor([[1, 0, 0, 0], [0.3, 0.2, 0.1, 0.2], [0.2, 0.1, 0.1, 0.1]])
    own = torch.tensor([[0, 0, 0], [0.2, 0.2, 0], [0.1, 0.2, 0.3]])
    assert causal_shares(own, on_prompt, [1, 2], Source([0] * 4, 1, 2, 3)) == pytest.approx(
        {"decoder_context": 0.75, "decoder_phrase": 0.25, "decoder_left_out": 0.4}
    )


def test_an_untuned_base_model_fills_and_an_untuned_chat_model_chats(cli, tiny):
    (base,) = cli("predict", "--model", tiny("gpt2"), "--beams", 2, stdin="so <mask> .").records
    (chat,) = cli("predict", "--model", tiny("llama"), "--max-tokens", 4, stdin="<mask>").records
    assert base["strategy"] == chat["strategy"] == "zero-shot"
    assert ("reply" in base, "reply" in chat) == (False, True)


@pytest.mark.parametrize(("strategy", "kind"), list(zip(STRATEGIES, cycle(CASES))))
def test_every_strategy_runs_and_goes_on_from_its_run(tiny, tmp_path, strategy, kind):
    model, options = tiny(kind), {"checkpoints": 1}
    if strategy != "analytic":
        options |= {**QUICK, "batch_size": 4, "lora": 2}
    first, second = tmp_path / "first", tmp_path / "second"
    trained = list(clonetk.train(SHORT, model=model, strategy=strategy, out=first, **options))
    predicted = list(clonetk.predict(SHORT, str(first), device="cpu"))
    assert [p["prediction"] for p in predicted] == [p["prediction"] for p in trained[-3:]]
    more = list(clonetk.train(SHORT, from_run=first, out=second, checkpoints=1))
    assert more[-1]["strategy"] == strategy
    before, after = saved_tensors(first), saved_tensors(second)
    assert any(not torch.equal(before[name], after[name]) for name in before)


@pytest.mark.parametrize(("kind", "layer"), [("mamba", "in_proj"), ("mixtral", "q_proj")])
def test_adapters_train_a_mamba_and_a_mixture_of_experts(tiny, tmp_path, kind, layer):
    options = {**QUICK, "strategy": "o-lora", "lora": 2, "checkpoints": 1}
    list(clonetk.train(SHORT[:5], model=tiny(kind), out=tmp_path, **options))
    before, after = saved_tensors(Path(tiny(kind))), saved_tensors(tmp_path)
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert any(layer in name for name in changed)
    assert not any("experts" in name for name in changed)


def test_a_killed_run_resumes_to_the_same_end(tiny, tmp_path):
    options = {"model": tiny("gpt2", 0.1), "strategy": "er", **QUICK, "batch_size": 2}
    options |= {"checkpoints": 3}
    unbroken = list(clonetk.train(SHORT, out=tmp_path / "unbroken", **options))
    command = [sys.executable, __file__, "die", json.dumps(options), tmp_path / "killed"]
    assert subprocess.run(command, env=environment()).returncode == -signal.SIGKILL
    assert list((tmp_path / "killed").glob("clonetk-state/checkpoint-*"))
    resumed = list(clonetk.train(SHORT, out=tmp_path / "killed", resume=True, **options))
    assert resumed == unbroken
    torch.testing.assert_close(*(saved_tensors(tmp_path / n) for n in ("killed", "unbroken")))


def test_two_processes_match_one(tiny, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    launch += ["--local-addr=127.0.0.1", __file__, "together", tmp_path, *map(tiny, CASES)]
    subprocess.run(launch, env=environment(), check=True, timeout=300)
    for kind, options in CASES.items():
        out = tmp_path / kind
        alone = list(clonetk.train(SHORT, model=tiny(kind), out=out, device="cpu", **options))
        for mode in ("parallel", "fsdp"):
            assert json.loads((tmp_path / f"{mode}-{kind}.json").read_text()) == alone
            ends = saved_tensors(tmp_path / f"{mode}-{kind}"), saved_tensors(out)
            torch.testing.assert_close(*ends, rtol=1e-4, atol=2e-5)


@pytest.mark.pretrained
def test_a_real_chat_model_is_taught_its_own_template_and_loss():
    filler = load_filler("HuggingFaceTB/SmolLM2-135M-Instruct", PROMPT, "phrase")
    tokenizer, model = filler.prompter.tokenizer, filler.model
    assert isinstance(model, transformers.LlamaForCausalLM) and filler.packing_width
    blanks = [Blank("At dinner she ", "."), Blank("", ", he told the press everything")]
    sources, labels = zip(
        *(filler.encode(Example(b, "let it slip", "")) for b in blanks), strict=True
    )
    with torch.no_grad():
        ours = filler.label_logits(sources, labels).split(len(labels[0]))
        for blank, source, label, logits in zip(blanks, sources, labels, ours, strict=True):
            question = PROMPT.format(sentence=f"{blank.left}<mask>{blank.right}")
            turns = [{"role": "user", "content": question}]
            turns.append({"role": "assistant", "content": "let it slip"})
            # The template adds a line break after the token that ends the turn.
            assert source + label == tokenizer.apply_chat_template(turns)["input_ids"][:-1]
            taught = torch.tensor([[-100] * len(source) + label])
            theirs = model(torch.tensor([source + label]), labels=taught).loss
            loss = torch.nn.functional.cross_entropy(logits, torch.tensor(label))
            torch.testing.assert_close(loss, theirs, rtol=1e-4, atol=1e-4)


def environment():
    tests = Path(__file__).parents[1]
    return {**os.environ, "PYTHONPATH": f"{tests}:{tests.parent}", "OMP_NUM_THREADS": "1"}


def die(options, out):
    for prediction in clonetk.train(SHORT, out=out, **json.loads(options)):
        if prediction["step"] >= 8:
            os.kill(os.getpid(), signal.SIGKILL)


def together(folder, *models):
    torch.distributed.init_process_group("gloo")
    for mode, kind in LAUNCHES:
        os.environ["ACCELERATE_USE_FSDP"] = str(mode == "fsdp").lower()
        out, model = Path(folder, f"{mode}-{kind}"), models[list(CASES).index(kind)]
        written = list(clonetk.train(SHORT, model=model, out=out, device="cpu", **CASES[kind]))
        if written:
            out.with_suffix(".json").write_text(json.dumps(written))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    {"die": die, "together": together}[sys.argv[1]](*sys.argv[2:])
