import json
import shutil
from contextlib import nullcontext

import pytest
import torch
import transformers

import clonetk
from clonetk.learning.attention import shares
from clonetk.learning.schedule import check_span
from clonetk.models.filler import Filler
from clonetk.models.prompts import Source
from clonetk.records.runs import data_digest
from tiny_models import QUICK, tiny_stream

STREAM = tiny_stream("offline", train=120, test=4, one_form=True)


def saved_run(model, folder, **options):
    options = {**QUICK, "lr": 0.005, "epochs": 2, "checkpoints": 1, **options}
    return folder, list(clonetk.train(STREAM, model=model, out=folder, **options))


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    return saved_run(tiny("flan"), tmp_path_factory.mktemp("run"), lora=8)


@pytest.fixture(scope="module")
def sentence_run(tiny, tmp_path_factory):
    return saved_run(tiny("bart"), tmp_path_factory.mktemp("run"), target="sentence", epochs=3)


def test_a_saved_run_answers_as_it_did_in_training(cli, run):
    folder, trained = run
    predicted = cli("predict", "--model", folder, stdin=STREAM).records
    assert [p["prediction"] for p in predicted] == [p["prediction"] for p in trained]
    (score,) = cli("evaluate", stdin=predicted).records
    assert (score["n"], score["setup"]) == (12, trained[0]["setup"])
    assert score["accuracy"] > 0.9
    assert len(cli("predict", "--model", folder, "--split", "dev", stdin=STREAM).records) == 6


def test_held_out_examples_that_the_run_has_learned_are_refused(cli, run, tiny, tmp_path):
    learned = STREAM[0] | {"split": "test", "sentence": STREAM[0]["sentence"].upper()}
    resplit = [STREAM[-1], learned]
    list(clonetk.train(STREAM[1:2], from_run=run[0], out=tmp_path))
    for folder in (run[0], tmp_path):
        refused = cli("predict", "--model", folder, stdin=resplit)
        assert refused.code == 1 and "line 2: the run was trained on" in refused.stderr
    assert cli("predict", "--model", run[0], "--keep-leaks", stdin=resplit).records[0]["leaks"] == 1
    for model, records in ((run[0], STREAM[:1]), (tiny("flan"), resplit)):
        [first, *_] = cli("predict", "--model", model, "--split", "all", stdin=records).records
        assert not first.get("leaks")


def test_targets_that_the_model_cannot_spell_need_a_flag(cli, run):
    french = [{"input": "Il <mask> .", "target": "a posé un lapin"}]
    assert "--keep-unwritable" in cli("predict", "--model", run[0], stdin=french).stderr
    assert len(cli("predict", "--model", run[0], "--keep-unwritable", stdin=french).records) == 1


def test_plain_lines_with_ranked_alternatives(cli, run):
    lines = "the firm bank <mask> so shares .\n\nthe idea habit <mask> so custom .\n"
    first, second = cli("predict", "--model", run[0], "--top-k", 3, stdin=lines).records
    assert (first["prediction"], second["prediction"]) == ("go public", "take root")
    assert first["alternatives"][0] == "go public"
    assert len(set(first["alternatives"])) == 3
    assert first["alternative_scores"] == sorted(first["alternative_scores"], reverse=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(run[0])
    inputs = tokenizer(
        "the firm bank<extra_id_0> so shares .", text_target="go public", return_tensors="pt"
    )
    loss = transformers.AutoModelForSeq2SeqLM.from_pretrained(run[0])(**inputs).loss.item()
    assert first["alternative_scores"][0] == pytest.approx(-3 * loss, abs=1e-3)


@pytest.mark.parametrize(
    ("stdin", "message"),
    [
        ("a <mask> b\nno blank\n", "line 2: the text holds <mask> 0 times"),
        ("<mask> and <mask>\n", "2 times"),
        (STREAM[:5], "only 5 train"),
        ([{"expression": "take root"}], "clonetk find CORPUS | clonetk mask"),
    ],
)
def test_what_has_no_single_blank_is_refused(cli, run, stdin, message):
    result = cli("predict", "--model", run[0], stdin=stdin)
    assert result.code == 1
    assert message in result.stderr


@pytest.mark.pretrained
def test_a_real_model_learns_an_idiom_and_survives_saving(cli, tmp_path):
    def example(number, person, split):
        left = f"{person} could not keep the secret, and so at dinner "
        sentence, span = f"{left}spilled the beans.", [len(left), len(left) + 17]
        fields = {"task": "spill the beans", "split": split, "stream": "offline"}
        return {"id": number, "sentence": sentence, "span": span, **fields}

    stream = [example(n, f"Guest {n}", "train") for n in range(12)] + [example(99, "She", "test")]
    (untuned,) = cli("predict", "--model", "google/flan-t5-small", stdin=stream).records
    assert (untuned["strategy"], untuned["step"]) == ("zero-shot", 0)
    assert untuned["prediction"] != "spilled the beans"
    flags = ["--batch-size", 2, "--checkpoints", 1, "--out", tmp_path]
    (trained,) = cli("train", *flags, stdin=stream).records
    (reloaded,) = cli("predict", "--model", tmp_path, stdin=stream).records
    assert trained["prediction"] == reloaded["prediction"] == "spilled the beans"


def test_attention_shares_by_hand():
    # The decoder wrote "context phrase phrase"; the source is "prompt word <mask> </s>".
    own = torch.tensor([[1, 0, 0], [0.6, 0.4, 0], [0.4, 0.2, 0.4]])
    cross = torch.tensor([[1, 0, 0, 0], [0.1, 0.5, 0.1, 0.3], [0.1, 0.4, 0.2, 0.3]])
    assert shares(own, cross, [1, 2], Source([0] * 4, 1, 2, 3), skip=1) == pytest.approx(
        {
            "decoder_context": 0.6,
            "decoder_phrase": 0.4,
            "cross_context": 0.75,
            "cross_mask": 0.25,
            "decoder_left_out": 0.5,
            "cross_left_out": 0.4,
        }
    )


def test_attention_reports_each_example_and_the_three_groups(cli, sentence_run):
    *rows, correct, wrong, everything = cli(
        "attention", "--model", sentence_run[0], stdin=STREAM
    ).records
    assert [row["id"] for row in rows] == [p["id"] for p in sentence_run[1]]
    assert correct["n"] + wrong["n"] == everything["n"] == 12
    assert correct["n"] == sum(row["prediction"] == row["target"] for row in rows) > 0
    scored = [row for row in rows if row["cross_mask"] is not None]
    assert everything["cross_mask"] == pytest.approx(
        sum(r["cross_mask"] for r in scored) / len(scored)
    )
    for row in scored:
        assert " ".join(row["source_words"]) == row["sentence"].replace(row["target"], "<mask>")
        assert set(row["top_words"]) <= set(row["source_words"]) - {"<mask>", "."}
        shape = (len(row["output_words"]), len(row["source_words"]))
        assert torch.tensor(row["cross_attention"]).shape == shape


def test_attention_keeps_literal_uses_apart_and_refuses_what_was_learned(cli, sentence_run):
    flags = ["attention", "--model", sentence_run[0], "--summary", "--beams", 1]
    means = cli(*flags, stdin=[*STREAM[-3:-1], STREAM[-1] | {"usage": "literal"}]).records
    assert [(mean["usage"], mean["n"]) for mean in means[2::3]] == [
        ("figurative", 2),
        ("literal", 1),
    ]
    assert "--keep-leaks" in cli(*flags, stdin=[STREAM[0] | {"split": "test"}]).stderr


def test_attention_needs_a_run_that_writes_sentences(cli, run):
    assert "--target sentence" in cli("attention", "--model", run[0], stdin=STREAM).stderr


def test_bf16_loads_the_weights_in_bf16_and_builds_no_optimiser(cli, run, monkeypatch):
    types, generate = set(), Filler.generate

    def watched(filler, *arguments, **options):
        types.update(weight.dtype for weight in filler.parameters())
        assert not torch.is_autocast_enabled("cpu")
        return generate(filler, *arguments, **options)

    monkeypatch.setattr(Filler, "generate", watched)
    monkeypatch.delattr(torch.optim.Optimizer, "add_param_group")
    result = cli("predict", "--model", run[0], "--precision", "bf16", stdin=STREAM)
    assert [p["prediction"] for p in result.records] == [p["prediction"] for p in run[1]]
    assert types == {torch.bfloat16}
    assert "packed" not in result.stderr


@pytest.mark.parametrize("command", ["predict", "attention"])
def test_a_run_is_used_without_its_strategy(cli, sentence_run, tmp_path, command):
    folder, plug_in = shutil.copytree(sentence_run[0], tmp_path / "run"), tmp_path / "mine.py"
    plug_in.write_text("raise SystemExit('it was imported')")
    manifest = json.loads((folder / "clonetk.json").read_text())
    manifest["settings"] |= {"strategy": f"{plug_in}:Mine", "strength": 3}
    del manifest["manifest_checksum"]
    (folder / "clonetk.json").write_text(json.dumps(manifest | {"format_version": 1}))
    ours, theirs = (
        cli(command, "--model", model, "--beams", 1, stdin=STREAM).records[:12]
        for model in (folder, sentence_run[0])
    )
    assert [p["prediction"] for p in ours] == [p["prediction"] for p in theirs]


@pytest.mark.parametrize("command", ["predict", "attention"])
def test_running_out_of_memory_gives_advice(cli, sentence_run, monkeypatch, command):
    def fail(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Filler, "write", fail)
    result = cli(command, "--model", sentence_run[0], stdin=STREAM)
    assert result.code == 1
    assert "fewer --beams" in result.stderr


def test_predictions_identify_their_data_and_say_when_it_is_short(cli, run):
    whole = [{**record, "set_id": "s1", "set_size": len(STREAM)} for record in STREAM]
    dev = cli("predict", "--model", run[0], "--split", "dev", stdin=whole).records
    assert dev[0]["test_data"] == data_digest(r for r in STREAM if r["split"] == "dev")
    assert not dev[0].get("missing_examples")
    short = cli("predict", "--model", run[0], stdin=whole[:-2])
    assert short.records[0]["missing_examples"] == 2
    assert "lacks 2 of" in short.stderr


def test_a_span_that_an_edit_has_moved_off_its_target_is_refused(run):
    example = STREAM[-1]
    moved = example | {"sentence": "so so " + example["sentence"]}
    for command, records in ((clonetk.predict, [moved]), (clonetk.train, [STREAM[0], moved])):
        with pytest.raises(clonetk.DataError, match="the target stands elsewhere"):
            next(command(records, model=run[0]))
    for target in (example["target"].upper(), "took root here", example["sentence"][:2]):
        assert next(clonetk.predict([example | {"target": target}], run[0]))["target"] == target


@pytest.mark.parametrize(
    ("sentence", "phrase", "target", "is_refused"),
    [
        ("so it took root.", "took root", "took root.", False),
        ("so it took root.", "took root", " took root", False),
        ("so it took root.", "took root", "It took root", False),
        ("so don’t ask, so", "don’t ask", "don't ask", False),
        ("so it took root.", "ook root", "took root", True),
        ("it mistook roots, so it took root.", "so it too", "took root", True),
        ("so, so don’t ask", "so don’t", "don't ask", True),
    ],
)
def test_a_span_may_differ_from_its_target_but_not_miss_it(sentence, phrase, target, is_refused):
    start = sentence.index(phrase)
    example = {"sentence": sentence, "span": [start, start + len(phrase)], "target": target}
    with pytest.raises(clonetk.DataError) if is_refused else nullcontext():
        check_span(example)


def test_leaks_are_found_in_records_that_have_only_an_input(run):
    shown = {"input": "so take root <mask> .", "target": "take root"}
    for record in (shown, shown | {"sentence": "so take root take root ."}):
        with pytest.raises(clonetk.DataError, match="input holds the answer"):
            next(clonetk.predict([record], run[0]))
    assert next(clonetk.predict([shown], run[0], keep_leaks=True))["leaks"] == 1
    sentence, target = STREAM[0]["sentence"], STREAM[0]["target"]
    learned = {"input": sentence.replace(target, "<mask>"), "target": [target, "so"]}
    with pytest.raises(clonetk.DataError, match="trained on the sentence"):
        next(clonetk.predict([learned], run[0]))
