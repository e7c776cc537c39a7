"""What a saved run holds for other people: the adapter and the card, and nothing private."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
import transformers
import yaml
from markdown_it import MarkdownIt
from peft import PeftConfig, PeftModel

import clonetk
from benchmarks.measure import ROOT
from clonetk.learning.training import Stopped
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
    train("first", model=tiny(kind), strategy=strategy, lora=2, batch_size=4)
    train("second", from_run="first")
    auto = transformers.AutoModelForSeq2SeqLM
    if kind == "gpt2":
        auto = transformers.AutoModelForCausalLM
    ids = torch.tensor([[5, 9, 7, 12]])
    for run, base in [("first", tiny(kind)), ("second", "first")]:
        config = PeftConfig.from_pretrained(f"{run}/adapter")
        assert (config.base_model_name_or_path, config.r) == (Path(base).name, rank)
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


def test_edits_to_the_card_survive_force(tiny):
    train("run", model=tiny("t5"))
    for seed, name in enumerate(["README.md", "clonetk-README.md"], 1):
        Path("run", name).write_text(edited := Path("run", name).read_text() + "Licence: mine")
        train("run", model=tiny("t5"), force=True, seed=seed)
        assert Path("run", name).read_text() == edited
    assert "seed:2" in Path("run/clonetk-README-2.md").read_text()


@pytest.mark.parametrize("name", ["tokenizer.json", "generation_config.json", "vocab.txt"])
@pytest.mark.parametrize("force", [False, True])
def test_a_model_file_of_the_users_is_never_replaced(tiny, name, force):
    Path("run").mkdir()
    Path("run", name).write_text("mine")
    with pytest.raises(clonetk.UsageError, match=f"{name}: clonetk did not write"):
        train("run", model=tiny("t5"), force=force)
    assert Path("run", name).read_text() == "mine"


def test_a_file_that_comes_during_training_is_not_replaced_either(tiny):
    def add_a_file():
        Path("run/tokenizer.json").write_text("mine")
        return False

    with pytest.raises(clonetk.UsageError, match="did not write"):
        train("run", model=tiny("t5"), should_stop=add_a_file)
    assert Path("run/tokenizer.json").read_text() == "mine"


def shared_copy(folder):
    """Copy what `git add` takes to "shared". Gives all its bytes."""
    for command in (["init", "-q"], ["add", "."], ["checkout-index", "-a", "--prefix=../shared/"]):
        subprocess.run(["git", "-C", folder, *command], check=True)
    return b"".join(path.read_bytes() for path in Path("shared").rglob("*") if path.is_file())


def answers(model):
    predictions = clonetk.predict(STREAM, model, device="cpu", top_k=2)
    return [(one["prediction"], one["alternative_scores"]) for one in predictions]


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "er", "lora": 2},
        {"strategy": "analytic", "prompt": None, "lr": None},
        {"strategy": f"{ROOT}/samples/hardest.py:Hardest"},
    ],
    ids=["lora", "analytic", "plug-in"],
)
def test_git_takes_no_sentence_and_no_path_and_the_rest_predicts(tiny, tmp_path, options):
    Path("run").mkdir()
    Path("run/.gitignore").write_text("notes.txt")
    Path("run/notes.txt").write_text("private")
    options = {k: v for k, v in (QUICK | options).items() if v is not None}
    options |= {"model": tiny("t5"), "out": tmp_path / "run", "checkpoints": 1}
    trained = list(clonetk.train(STREAM, **options))
    content = shared_copy("run")
    sides = [r["sentence"][: r["span"][0]] for r in STREAM if r["span"][0] > 10]
    for private in (*sides, str(tmp_path.parent), str(ROOT), "private"):
        assert private.encode() not in content
    assert answers("shared") == answers("run")
    assert next(clonetk.predict(STREAM, "shared"))["model"] == "…/tiny-t5"
    assert next(clonetk.predict(STREAM, "run"))["model"] == tiny("t5")
    assert list(clonetk.train(STREAM, resume=True, **options)) == trained


def test_git_takes_no_checkpoint(tiny):
    with pytest.raises(Stopped):
        train("run", model=tiny("t5"), strategy="er", should_stop=lambda: True)
    assert tiny("t5").encode() not in shared_copy("run")
    assert sorted(path.name for path in Path("shared").iterdir()) == [".gitignore", "clonetk.json"]


def test_a_shared_run_does_not_go_on_with_an_empty_memory(tiny):
    train("run", model=tiny("t5"), strategy="er")
    shared_copy("run")
    with pytest.raises(clonetk.DataError, match=r"memory.json: the file is missing.*--model"):
        train("next", from_run="shared")
    assert train("next", model="shared", strategy="er")[0]["strategy"] == "er"


def test_resuming_a_finished_run_of_format_1_makes_it_safe_to_share(tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/runs-1", ".", dirs_exist_ok=True)
    manifest, model = Path("analytic/clonetk.json"), str(tmp_path / "model")
    old = json.loads(manifest.read_text())
    old["settings"]["model"] = old["fields"]["model"] = model
    manifest.write_text(json.dumps(old))
    before = answers("analytic")
    options = {"model": model, "strategy": "analytic", "checkpoints": 1, "resume": True}
    list(clonetk.train(clonetk.read_records("stream.jsonl"), out="analytic", **options))
    assert model.encode() not in shared_copy("analytic")
    assert not Path("shared/clonetk-state").exists() and answers("shared") == before
