"""A run and the model under it, on a hub that is a cache kept offline."""

import shutil
from pathlib import Path

import pytest
from huggingface_hub.utils import filter_repo_objects
from safetensors.torch import load_file, save_file

import clonetk
from clonetk.learning.training import Stopped
from clonetk.models import loading
from tiny_models import QUICK, tiny_stream

STREAM = tiny_stream(train=3, test=1, dev=0)
LORA, ANALYTIC = QUICK | {"lora": 2}, {"strategy": "analytic", "precision": "fp32"}


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def publish(folder, letter, name="me/model"):
    """Make a copy of the folder the newest revision of a hub model."""
    repository, commit = Path("hub", f"models--{name.replace('/', '--')}"), letter * 40
    unshared = shutil.ignore_patterns("clonetk-*")
    snapshot = shutil.copytree(folder, repository / "snapshots" / commit, ignore=unshared)
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs/main").write_text(commit)
    return snapshot


def change_weights(folder):
    path = Path(folder, "model.safetensors")
    save_file({k: v.flip(0) for k, v in load_file(path).items()}, path, {"format": "pt"})


def train(**options):
    return list(clonetk.train(STREAM, batch_size=3, checkpoints=1, top_k=2, **options))


def stop(**options):
    with pytest.raises(Stopped):
        train(should_stop=lambda: True, **options)


def scores(predictions):
    return [(one["prediction"], one["alternative_scores"]) for one in predictions]


def nearly(predictions):
    """Merging an adapter into the weights may move a score's last digit."""
    return [(answer, pytest.approx(own, abs=1e-3)) for answer, own in scores(predictions)]


@pytest.mark.parametrize("options", [LORA, ANALYTIC], ids=["lora", "analytic"])
def test_a_run_keeps_to_the_revision_that_it_began_with(tiny, options):
    options = options | {"model": "me/model"}
    publish(tiny("t5"), "a")
    unbroken = train(**options)
    stop(out="run", **options)
    change_weights(publish(tiny("t5"), "b"))
    assert train(out="run", resume=True, **options) == unbroken
    assert scores(train(out="run", force=True, **options)) != nearly(unbroken)


@pytest.mark.parametrize("options", [LORA, ANALYTIC], ids=["lora", "analytic"])
def test_a_finished_run_needs_nothing_from_the_hub(tiny, options):
    options = options | {"model": "me/model", "out": "run"}
    publish(tiny("t5"), "a")
    trained, later = train(**options), train(from_run="run")
    shutil.rmtree("hub")
    assert scores(clonetk.predict(STREAM, "run", top_k=2, precision="fp32")) == nearly(trained)
    assert train(from_run="run") == later
    assert train(resume=True, **options) == trained


def test_a_revision_that_is_gone_is_named(tiny):
    first = publish(tiny("t5"), "a")
    stop(model="me/model", out="run", **LORA)
    publish(tiny("t5"), "b")
    shutil.rmtree(first)
    with pytest.raises(clonetk.DataError, match=r"at the run's revision a{40}"):
        train(model="me/model", out="run", resume=True, **LORA)


def test_a_folder_is_refused_if_its_model_has_changed_and_only_then(tiny):
    options = LORA | {"model": shutil.copytree(tiny("t5"), "model"), "out": "run", "resume": True}
    stop(**options)
    Path("model/scores.json").write_text("{}")
    stop(**options)
    change_weights("model")
    with pytest.raises(clonetk.DataError, match="model: the model has changed"):
        train(**options)


def test_a_base_run_that_was_made_again_on_other_weights_is_refused(tiny):
    train(model=shutil.copytree(tiny("t5"), "model"), out="base", **LORA)
    stop(from_run="base", out="run")
    change_weights("model")
    train(model="model", out="base", force=True, **LORA)
    with pytest.raises(clonetk.DataError, match="base: the model has changed"):
        train(from_run="base", out="run", resume=True)


@pytest.mark.parametrize("options", [LORA, ANALYTIC], ids=["lora", "analytic"])
def test_a_run_that_is_shared_on_the_hub_is_still_a_run(tiny, options):
    trained = train(model=tiny("t5"), out="run", **options)
    publish("run", "a", "me/idioms")
    predicted = list(clonetk.predict(STREAM, "me/idioms", top_k=2, precision="fp32"))
    assert scores(predicted) == nearly(trained)
    assert predicted[0]["strategy"] == trained[0]["strategy"]
    resplit = [*STREAM[1:], STREAM[0] | {"split": "test"}]
    for command in (clonetk.predict, clonetk.train):
        with pytest.raises(clonetk.DataError, match="trained on the sentence of 1 held-out"):
            next(command(resplit, model="me/idioms"))


def test_only_what_predicts_is_downloaded_of_a_shared_run(tiny, monkeypatch):
    trained = train(model=tiny("t5"), out="run", strategy="ewc", **LORA)
    names = [path.relative_to("run").as_posix() for path in Path("run").rglob("*.*")]

    def download(name, revision, ignore_patterns):
        for file in filter_repo_objects(names, ignore_patterns=ignore_patterns):
            shutil.copy(Path("run", file), "fetched")
        return "fetched"

    Path("fetched").mkdir()
    monkeypatch.setattr(loading.hub, "file_exists", lambda *_, **__: True)
    monkeypatch.setattr(loading.hub, "snapshot_download", download)
    predicted = clonetk.predict(STREAM, "me/idioms", top_k=2, precision="fp32")
    assert scores(predicted) == nearly(trained)
    assert [path.name for path in Path("fetched").glob("*.safetensors")] == ["model.safetensors"]


def test_a_model_s_files_are_read_once_until_they_change(tiny, monkeypatch):
    folder, read, checksum = shutil.copytree(tiny("t5"), "model"), [], loading.checksum
    monkeypatch.setattr(loading, "checksum", lambda path: read.append(path.name) or checksum(path))
    first = loading.model_version(folder)
    assert (loading.model_version(folder), read.count("model.safetensors")) == (first, 1)
    Path("model/spm.model").write_text("a tokenizer")
    second = loading.model_version(folder)
    change_weights(folder)
    assert len({first, second, loading.model_version(folder)}) == 3


def test_a_run_that_has_begun_is_not_refused_for_its_spans(tiny, monkeypatch):
    stream = [STREAM[0] | {"sentence": "so so " + STREAM[0]["sentence"]}, *STREAM[1:]]
    options = QUICK | {"model": tiny("t5"), "out": "run", "resume": True, "checkpoints": 1}
    with monkeypatch.context() as unchecked, pytest.raises(Stopped):
        unchecked.setattr("clonetk.learning.run_plan.check_span", lambda example: None)
        list(clonetk.train(stream, should_stop=lambda: True, **options))
    assert list(clonetk.train(stream, **options))[-1]["step"] == 9
    with pytest.raises(clonetk.DataError, match="the target stands elsewhere"):
        next(clonetk.train(stream, **options | {"out": "another"}))
