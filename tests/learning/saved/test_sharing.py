"""What a saved run holds for other people: the adapter, and the model card."""

import re
from pathlib import Path

import pytest
import torch
import transformers
import yaml
from markdown_it import MarkdownIt
from peft import PeftConfig, PeftModel

import clonetk
from clonetk.models.filler import SAMPLE_BLANK
from tiny_models import QUICK, tiny_stream

STREAM = tiny_stream(train=4, test=1)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(out, **options):
    return list(clonetk.train(STREAM, out=out, **{**QUICK, "checkpoints": 1, **options}))


def blocks(card):
    tokens = MarkdownIt().parse(card.split("---\n", 2)[2])
    assert not any(token.type == "html_block" for token in tokens)
    return {token.content.rstrip("\n"): token.info for token in tokens if token.type == "fence"}


@pytest.mark.parametrize(
    ("kind", "strategy", "rank"), [("flan", "er", 2), ("bart", "o-lora", 6), ("gpt2", "o-lora", 6)]
)
def test_peft_puts_the_adapter_on_its_base(tiny, kind, strategy, rank):
    train("first", model=tiny(kind), strategy=strategy, lora=2)
    train("second", from_run="first")
    auto = transformers.AutoModelForSeq2SeqLM
    if kind == "gpt2":
        auto = transformers.AutoModelForCausalLM
    ids = torch.tensor([[5, 9, 7, 12]])
    for run, base in [("first", tiny(kind)), ("second", "first")]:
        config = PeftConfig.from_pretrained(f"{run}/adapter")
        assert (config.base_model_name_or_path, config.r) == (base, rank)
        assert Path(base).name in blocks(Path(run, "README.md").read_text())
        adapted = PeftModel.from_pretrained(auto.from_pretrained(base), f"{run}/adapter")
        merged, plain = auto.from_pretrained(run), auto.from_pretrained(base)
        wanted, got, before = (
            m(input_ids=ids, labels=ids).logits for m in (merged, adapted, plain)
        )
        torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4)
        assert (before - wanted).abs().max() > 0.01


@pytest.mark.parametrize("kind", ["t5", "llama"])
def test_the_cards_code_runs_and_the_prompt_stays_text(tiny, capsys, kind):
    prompt = "```\n<img src=x>\n# '''{x}\" {sentence}"
    train("my run", model=tiny(kind), strategy="er", prompt=prompt)
    card = Path("my run/README.md").read_text()
    front = yaml.safe_load(card.split("---\n")[1])
    assert front == {"library_name": "transformers", "tags": ["clonetk", "idioms"]}
    assert str(Path(tiny(kind)).parent) not in card
    found = blocks(card)
    assert prompt in found
    assert ("<extra_id_0>" if kind == "t5" else "<mask>") in found

    (code,) = (text for text, language in found.items() if language == "python")
    capsys.readouterr()
    exec(code, {})
    printed = capsys.readouterr().out
    blank = {"input": f"{SAMPLE_BLANK.left}<mask>{SAMPLE_BLANK.right}"}
    assert printed.strip() == next(clonetk.predict([blank], "my run"))["prediction"]


@pytest.mark.parametrize("strategy", ["vanilla", "er", "analytic"])
def test_the_card_names_exactly_the_files_that_hold_sentences(tiny, strategy):
    train("run", model=tiny("t5"), strategy=strategy)
    sides = [r["sentence"][: r["span"][0]].encode() for r in STREAM if r["span"][0] > 10]
    files = [path for path in Path("run").rglob("*") if path.is_file()]
    holding = {
        f.relative_to("run").as_posix() for f in files if any(s in f.read_bytes() for s in sides)
    }
    assert set(re.findall(r"^- `(.*?)`", Path("run/README.md").read_text(), re.M)) == holding


def test_a_readme_of_the_users_is_kept(tiny):
    Path("run").mkdir()
    Path("run/README.md").write_text("My notes")
    for _ in range(2):
        train("run", model=tiny("t5"), force=True)
        assert Path("run/README.md").read_text() == "My notes"
        assert "<extra_id_0>" in Path("run/clonetk-README.md").read_text()


def test_a_replaced_run_leaves_no_card_or_adapter_behind(tiny):
    train("run", model=tiny("t5"), lora=2)
    train("run", model=tiny("t5"), force=True)
    assert "adapter" not in Path("run/README.md").read_text()
    assert not Path("run/adapter").exists()
    assert not Path("run/clonetk-README.md").exists()
