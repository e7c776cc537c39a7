import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
import torch
import transformers

import clonetk
from clonetk.learning.finetune.trainee import Trainee
from clonetk.learning.schedule import Schedule, Stream
from clonetk.learning.training import BestEpoch
from frozen_models import save_frozen_model
from tiny_models import FINE_TUNING, QUICK, saved_tensors, tiny_stream


def accuracy(predictions):
    last = [p for p in predictions if p["step"] == p["total_steps"]]
    return sum(p["prediction"] == p["target"] for p in last) / len(last)


def train(stream, model, **options):
    return list(clonetk.train(stream, model=model, **{**QUICK, **options}))


def test_checkpoints_are_full_or_at_a_tasks_end(tiny):
    predictions = train(tiny_stream(), tiny("t5"), batch_size=4, checkpoints=2)
    # 33 examples make 9 batches: full after the 5th and 9th; tasks end at 11, 22 and 33.
    assert Counter(p["step"] for p in predictions) == {12: 3, 20: 9, 24: 3, 33: 9}
    assert {p["task"] for p in predictions if p["step"] == 24} == {"go public"}
    assert {
        (p["task"], p["task_position"], p["task_size"], p["task_end"]) for p in predictions
    } == {
        ("take root", 0, 11, 12),
        ("go public", 1, 11, 24),
        ("under fire", 2, 11, 33),
    }
    assert {(p["total_steps"], p["held_out"], p["split"]) for p in predictions} == {(33, 9, "test")}


def test_without_boundaries_a_task_ends_at_98_percent():
    template = tiny_stream("no-boundary")[0]
    tasks = "a" * 49 + "b" * 30 + "a"
    stream = Stream.read({**template, "id": n, "task": task} for n, task in enumerate(tasks))
    assert Schedule(stream, 4, 1, 5).task_fields("a")["task_end"] == 52


def test_one_checkpoint_writes_the_last_alone_and_changes_nothing(tiny):
    once, often = (train(tiny_stream(), tiny("t5", 0.1), checkpoints=n) for n in (1, 5))
    assert [p["step"] for p in once] == [33] * 9
    assert [p["prediction"] for p in once] == [p["prediction"] for p in often[-9:]]


def test_the_seed_decides_and_labels_tell_runs_apart(tiny, tmp_path):
    runs = [
        train(tiny_stream(), tiny("t5", 0.1), strategy="er", out=tmp_path / str(n), **options)
        for n, options in enumerate([{}, {}, {"seed": 1}, {"memory": 3}])
    ]
    weights = [
        saved_tensors(tmp_path / str(n))["model.safetensors/shared.weight"] for n in range(3)
    ]
    assert runs[0] == runs[1]
    assert torch.equal(weights[0], weights[1])
    assert not torch.equal(weights[0], weights[2])
    assert len({run[0]["run"] for run in runs}) == 3
    assert len({run[0]["setup"] for run in runs}) == 2


@pytest.mark.parametrize("kind", ["t5", "flan", "bart", "mbart"])
def test_each_family_learns_and_plain_transformers_loads_the_run(tiny, tmp_path, kind):
    stream = tiny_stream("offline", train=120, test=8, one_form=True)
    predictions = train(stream, tiny(kind), lr=0.005, epochs=2, checkpoints=1, out=tmp_path)
    assert accuracy(predictions) > 0.9

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    for p in predictions[:6]:
        mask = "<mask>" if "bart" in kind else "<extra_id_0>"
        inputs = tokenizer(p["sentence"].replace(" " + p["target"], mask), return_tensors="pt")
        written = model.generate(**inputs, max_new_tokens=10)[0]
        assert tokenizer.decode(written, skip_special_tokens=True).strip() == p["prediction"]


def test_vanilla_forgets_and_replay_does_not(tiny):
    stream = tiny_stream(train=160, test=8, one_form=True)
    vanilla, er = (
        train(stream, tiny("flan"), strategy=strategy, lr=0.005, checkpoints=1)
        for strategy in ("vanilla", "er")
    )
    assert accuracy(vanilla) < 0.5
    assert accuracy(er) > 0.8


@pytest.mark.parametrize("strategy", FINE_TUNING)
@pytest.mark.parametrize(
    "options",
    [
        {"lora": 2, "gradient_checkpointing": True, "precision": "bf16", "optimizer": "sgd"},
        {"optimizer": "adafactor", "micro_batch": 3},
    ],
)
def test_memory_savers_work_with_every_strategy(tiny, tmp_path, strategy, options):
    stream, model = tiny_stream(train=6, test=1), tiny("flan", 0.1)
    train(stream, model, strategy=strategy, checkpoints=1, out=tmp_path, **options)
    before, after = saved_tensors(Path(model)), saved_tensors(tmp_path)
    assert before.keys() == after.keys()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert any("encoder.block.0.layer.1.DenseReluDense.wi_0" in name for name in changed)
    assert ("model.safetensors/shared.weight" in changed) == ("lora" not in options)


def test_the_best_epoch_on_dev_is_kept(tiny, tmp_path, monkeypatch):
    verdicts = iter([False] * 6 + [True] * 6 + [False] * 6)
    stream = tiny_stream("offline")
    train([r for r in stream if r["split"] != "dev"], tiny("t5"), epochs=2, out=tmp_path / "two")
    monkeypatch.setattr(f"{BestEpoch.__module__}.is_correct", lambda *_: next(verdicts))
    predictions = train(stream, tiny("t5"), epochs=3, checkpoints=1, out=tmp_path / "three")
    assert {(p["best_epoch"], p["step"]) for p in predictions} == {(2, 99)}
    torch.testing.assert_close(saved_tensors(tmp_path / "three"), saved_tensors(tmp_path / "two"))


def test_a_saved_run_learns_more_and_remembers_by_its_memory(tiny, tmp_path):
    stream = tiny_stream(train=160, test=8, one_form=True)
    late = [r for r in stream if r["task"] == "under fire" or r["split"] == "test"]
    early = [r for r in stream if r["task"] != "under fire"]
    train(early, tiny("flan"), strategy="er", lr=0.005, checkpoints=1, out=tmp_path)
    predictions = list(clonetk.train(late, from_run=tmp_path, checkpoints=1))
    assert accuracy(predictions) > 0.8
    assert (predictions[0]["strategy"], predictions[0]["task_end"]) == ("er", None)
    with pytest.raises(clonetk.UsageError, match="cannot go on as analytic"):
        list(clonetk.train(late, from_run=tmp_path, strategy="analytic"))


STREAM = tiny_stream()


@pytest.mark.parametrize(
    ("records", "flags", "code", "message"),
    [
        ([{k: v for k, v in STREAM[0].items() if k != "stream"}], [], 1, "`clonetk stream`"),
        ([{"idiom": "take root"}], [], 1, "`clonetk mask | clonetk stream`"),
        (STREAM[:33], [], 1, "holds out no test examples"),
        (STREAM[:39], [], 1, "--eval-split dev"),
        (STREAM[33:], [], 1, "no training examples"),
        (STREAM * 2, [], 1, "line 49: the example"),
        ([{**STREAM[0], "span": [5, 500]}], [], 1, "line 1: the span"),
        (STREAM, ["--epochs", 2], 2, "stream --offline"),
        (STREAM, ["--strategy", "gem"], 2, "vanilla, er"),
        (STREAM, ["--lr", "nan"], 2, "--lr cannot be nan"),
        (STREAM, ["--resume"], 2, "--out"),
        (STREAM, ["--lr", 1e30, "--optimizer", "sgd", "--checkpoints", 1], 1, "--lr"),
    ],
)
def test_refusals_name_the_fix(cli, tiny, records, flags, code, message):
    result = cli("train", "--model", tiny("bart"), *flags, stdin=records)
    assert (result.code, result.stdout) == (code, b"")
    assert message in result.stderr


def test_warnings(cli, tiny):
    flags = ["--strategy", "er-mir", "--memory", 10, "--alpha", 1, "--checkpoints", 1]
    result = cli("train", "--model", tiny("t5"), *flags, stdin=STREAM)
    assert result.code == 0
    for message in ("8 of only 10 candidates", "no use of --alpha"):
        assert message in result.stderr


@pytest.mark.parametrize(
    ("split", "others", "flags", "code"),
    [
        ("train", 11, [], 1),
        ("test", 40, [], 1),
        ("test", 11, ["--keep-unwritable"], 0),
        ("train", 40, [], 0),
    ],
)
def test_a_model_that_cannot_write_over_1_percent_of_the_targets_is_refused(
    cli, tiny, split, others, flags, code
):
    odd = {**STREAM[0], "id": "odd", "sentence": "so naïve", "span": [3, 8], "split": split}
    flags = ["--model", tiny("t5"), "--checkpoints", 1, "--batch-size", 64, *flags]
    result = cli("train", *flags, stdin=[odd, *tiny_stream(train=others)])
    assert result.code == code
    assert "naïve" in result.stderr
    assert ("--keep-unwritable" in result.stderr) == bool(code)


def test_a_held_out_sentence_that_is_trained_on_is_refused_unless_it_is_kept(cli, tiny):
    leaky = [*STREAM, {**STREAM[0], "id": "leak", "split": "test"}]
    command = ["train", "--model", tiny("t5"), "--checkpoints", 1, "--batch-size", 64]
    refused = cli(*command, stdin=leaky)
    assert (refused.code, refused.stdout) == (1, b"")
    assert "line 1" in refused.stderr and "--keep-leaks" in refused.stderr
    kept, mended = (clonetk.stream(leaky, keep_leaks=keep) for keep in (True, False))
    runs = [cli(*command, stdin=mended), cli(*command, stdin=kept)]
    runs.append(cli(*command, "--keep-leaks", stdin=leaky))
    found = [(run.records[0]["total_steps"], run.records[0].get("leaks")) for run in runs]
    assert found == [(32, None), (33, 1), (33, 1)]


def test_a_later_run_is_not_tested_on_what_the_earlier_one_learned(tiny, tmp_path):
    train(STREAM, tiny("t5"), checkpoints=1, batch_size=64, out=tmp_path)
    resplit = [*STREAM[1:], {**STREAM[0], "split": "test"}]
    for start in ({"from_run": tmp_path}, {"model": str(tmp_path)}):
        with pytest.raises(clonetk.DataError, match="sentence of 1 held-out"):
            next(clonetk.train(resplit, **start))
    assert next(clonetk.train(resplit, from_run=tmp_path, keep_leaks=True))["leaks"] == 1


def french_stream():
    sentences = {
        "train": [
            "Hier soir, il m'a posé un lapin devant le cinéma.",
            "Elle a posé un lapin à son frère.",
        ],
        "test": ["Tu lui as encore posé un lapin la semaine dernière."],
    }
    return [
        {**STREAM[0], "id": text, "split": split, "sentence": text, "target": "posé un lapin"}
        | {"span": [text.index("posé"), text.index("lapin") + 5]}
        for split in sentences
        for text in sentences[split]
    ]


def test_the_english_default_is_not_fine_tuned_on_french(cli, tiny):
    refused = cli("train", stdin=french_stream())
    assert refused.code == 2
    assert "--model google/mt5-small" in refused.stderr
    assert cli("train", "--model", tiny("bart"), stdin=french_stream()).records


def test_analytic_reads_french_with_xlm_roberta_and_keeps_to_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = save_frozen_model("roberta", "FacebookAI/xlm-roberta-base")
    for _ in ("begun", "resumed"):
        flags = ["--strategy", "analytic", "--out", "run", "--resume"]
        assert cli("train", *flags, stdin=french_stream()).records[0]["setting_model"] == model
    assert cli("train", "--from", "run", stdin=STREAM).records[0]["model"] == model


def test_examples_that_are_scored_choose_no_epoch(tiny, monkeypatch):
    monkeypatch.delattr(BestEpoch, "end_of")
    options = {"epochs": 2, "checkpoints": 1, "eval_split": "dev"}
    predictions = train(tiny_stream("offline", train=3), tiny("t5"), **options)
    assert {(p["step"], p.get("best_epoch")) for p in predictions} == {(18, None)}


def test_ids_may_restart_in_each_split(cli, tiny):
    stream = [{**r, "id": "1"} if r is STREAM[0] or r is STREAM[39] else r for r in STREAM]
    assert len(cli("train", "--model", tiny("t5"), "--checkpoints", 1, stdin=stream).records) == 9


def test_an_incomplete_model_folder_is_refused_and_never_replaced(cli, tiny, tmp_path):
    folder = shutil.copytree(tiny("t5"), tmp_path / "model")
    command = ["train", "--model", folder]
    assert "starts from" in cli(*command, "--out", folder, "--force", stdin=STREAM).stderr
    for file in folder.glob("tokenizer*"):
        file.unlink()
    assert "no tokenizer files" in cli(*command, stdin=STREAM).stderr
    os.truncate(folder / "model.safetensors", 5000)
    assert "weights are damaged" in cli(*command, stdin=STREAM).stderr


def test_runs_from_different_bases_are_told_apart_and_share_a_setup(tiny, tmp_path):
    children = []
    for seed in (0, 1):
        base = tmp_path / str(seed)
        train(STREAM, tiny("t5"), strategy="er", seed=seed, run="base", checkpoints=1, out=base)
        children.append(next(clonetk.train(STREAM, from_run=base, seed=0, checkpoints=1)))
    assert children[0]["run"] != children[1]["run"]
    assert children[0]["setup"] == children[1]["setup"]


def test_running_out_of_memory_names_the_flags_that_help(cli, tiny, monkeypatch):
    monkeypatch.setattr(Trainee, "step", lambda self: torch.empty(2**50))
    result = cli("train", "--model", tiny("t5"), stdin=STREAM)
    assert result.code == 1
    assert "--micro-batch" in result.stderr


def test_each_setting_is_a_field_with_the_value_that_was_used(tiny):
    prediction = next(clonetk.train(STREAM, model=tiny("bart"), strategy="er-mir", batch_size=4))
    assert prediction["setup"] == "tiny-bart er-mir batch_size=4 memory=50"
    assert prediction["changed_settings"] == "batch_size=4"
    names = ("lr", "replay_size", "candidates")
    assert [prediction[f"setting_{name}"] for name in names] == [5e-5, 4, 16]
    assert not {"setting_alpha", "setting_micro_batch"} & prediction.keys()
