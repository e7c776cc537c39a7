import itertools
import json
import random
import shutil
from pathlib import Path

import pytest

import clonetk
from frozen_models import KINDS, cued_examples, save_frozen_model

FIXTURE = Path(__file__).parents[2] / "fixtures" / "head-1"


def uses(each, seed):
    """One idiom is always literal, so that even a random encoder can tell."""
    records = []
    for example in cued_examples(each, seed):
        left, phrase = f"it the {example.blank.left}", example.phrase
        usage = "literal" if example.task == "take root" else "figurative"
        span = [len(left), len(left) + len(phrase)]
        records.append(
            {"sentence": left + phrase + example.blank.right, "span": span, "usage": usage}
        )
    return records


def use(marked, **fields):
    before, phrase, after = marked.split("|")
    span = [len(before), len(before) + len(phrase)]
    return {"sentence": before + phrase + after, "span": span, **fields}


TRAIN, TEST = uses(20, 0), uses(5, 1)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_frozen_model("roberta", tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def head(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("heads") / "mine"
    clonetk.detect(TRAIN, learn=True, out=folder, encoder=encoder)
    return folder


def stored(folder):
    return [(folder / f"{name}.safetensors").read_bytes() for name in ("head", "sums")]


def learnt(folder):
    manifest = json.loads((folder / "clonetk.json").read_text())
    return manifest["figurative_uses"] + manifest["literal_uses"]


def test_a_shared_head_holds_no_local_path(cli, head, encoder, tmp_path):
    ignored = (head / ".gitignore").read_text().splitlines()
    copy = shutil.copytree(head, tmp_path / head.name, ignore=shutil.ignore_patterns(*ignored))
    assert not [p for p in copy.iterdir() if bytes(Path(encoder).parent) in p.read_bytes()]
    refused = cli("detect", "--model", copy, stdin=TEST)
    assert refused.code == 1 and "--encoder" in refused.stderr
    named = cli("detect", "--model", copy, "--encoder", encoder, stdin=TEST)
    assert named.records == cli("detect", "--model", head, stdin=TEST).records != []


@pytest.mark.parametrize("kind", [*KINDS, "gpt2"])
def test_any_encoder_learns(kind, tmp_path, tiny):
    encoder = tiny(kind) if kind == "gpt2" else save_frozen_model(kind, tmp_path / "encoder")
    clonetk.detect(TRAIN, learn=True, out=tmp_path / "head", encoder=encoder)
    [score] = clonetk.evaluate(clonetk.detect(TEST, model=tmp_path / "head"))
    assert score["macro_f1"] == 1


def test_records_keep_their_order_and_fields_and_only_filters(cli, head):
    given = [record | {"id": number, "mine": number} for number, record in enumerate(TEST * 3)]
    found = cli("detect", "--model", head, stdin=given).records
    assert [{key: record[key] for key in given[0]} for record in found] == given
    for record in found:
        assert (record["figurative_probability"] >= 0.5) == (record["usage"] == "figurative")
    only = cli("detect", "--model", head, "--only", "literal", stdin=given)
    assert [r["mine"] for r in only.records] == [
        r["mine"] for r in given if r["usage"] == "literal"
    ]
    assert "30 figurative, 15 literal" in only.stderr
    assert {record["detected_only"] for record in only.records} == {"literal"}
    for records in (only.records, list(clonetk.detect(only.records, model=head))):
        refused = cli("evaluate", stdin=records)
        assert refused.code and "--only" in refused.stderr
    others = [r | {"detection_signature": "head:0123456789ab|only:literal"} for r in only.records]
    assert [score["n"] for score in clonetk.evaluate(clonetk.detect(others, model=head))] == [15]


def test_it_streams(head):
    endless = clonetk.detect(itertools.cycle(TEST), model=head)
    assert next(endless)["sentence"] == TEST[0]["sentence"]


def test_any_order_in_any_instalments_gives_the_same_head(cli, head, encoder, tmp_path):
    shuffled = random.Random(0).sample(TRAIN, len(TRAIN))
    first = cli("detect", "--learn", "--out", tmp_path, "--encoder", encoder, stdin=shuffled[:25])
    assert first.records == [] and stored(tmp_path) != stored(head)
    for more in (shuffled[25:26], shuffled[26:]):
        assert (
            cli("detect", "--learn", "--model", tmp_path, "--out", tmp_path, stdin=more).code == 0
        )
    assert stored(tmp_path) == stored(head)


def test_sums_from_a_fit_that_was_killed_while_saving_are_refused(cli, head, encoder, tmp_path):
    clonetk.detect(TRAIN[::2], learn=True, out=tmp_path, encoder=encoder)
    shutil.copy(head / "sums.safetensors", tmp_path)
    result = cli("detect", "--learn", "--model", tmp_path, "--out", tmp_path, stdin=TRAIN[1::2])
    assert result.code == 1
    assert "sums.safetensors: the file is damaged or edited" in result.stderr


def test_a_head_without_sums_is_a_starting_point(head, tmp_path):
    from clonetk.idioms.usage.head import Head

    Head.load(head).save(tmp_path / "small", sums=None)
    two = [TRAIN[0], TRAIN[-1]]
    clonetk.detect(two, learn=True, model=tmp_path / "small", out=tmp_path / "adjusted")
    clonetk.detect(TRAIN[20:21], learn=True, model=tmp_path / "adjusted", out=tmp_path / "more")
    assert Head.load(tmp_path / "more").start.tolist() == Head.load(head).fit.weights.tolist()
    assert learnt(tmp_path / "more") == 3


def test_far_text_and_line_breaks_change_nothing(head):
    near = "so it " * 10 + "|took root| " + "the idea " * 10
    texts = [near, near.replace(" ", " \n"), "the firm " * 5000 + near + "the bank " * 5000]
    found = clonetk.detect(map(use, texts), model=head)
    assert len({record["figurative_probability"] for record in found}) == 1


def test_a_control_token_in_the_text_is_text(encoder):
    from clonetk.models.span_encoder import SpanEncoder

    ids, start, end = SpanEncoder(encoder).window("so </s> ", "took root", " <mask>")
    assert (ids[0], ids[-1], end - start) == (0, 2, 2) and not {0, 2, 4} & set(ids[1:-1])


def test_dev_and_test_uses_are_learnt_only_when_named(cli, encoder, tmp_path):
    def learn(records, *flags):
        options = ["--out", tmp_path, "--force", "--encoder", encoder, *flags]
        result = cli("detect", "--learn", *options, stdin=records)
        return result.stderr, None if result.code else learnt(tmp_path)

    test = [record | {"split": "test"} for record in TEST]
    mixed = [*TRAIN, *test, TRAIN[0] | {"usage": None}]
    said, size = learn(mixed)
    assert size == 60 and "Held out 15 uses" in said and 'Left out 1 record with no "usage"' in said
    assert learn(mixed, "--split", "all")[1] == 75
    for held_out in (test, [*TRAIN, TEST[0] | {"split": "unseen"}]):
        said, size = learn(held_out)
        assert size is None and "--split all" in said
    assert learn(test, "--split", "test")[1] == 15
    copied = [*TRAIN, TRAIN[0] | {"split": "dev", "sentence": TRAIN[0]["sentence"].upper()}]
    assert (learn(copied)[1], learn(copied, "--keep-leaks")[1]) == (59, 60)


@pytest.mark.parametrize("split", [None, "test", "holdout"])
def test_a_head_is_not_tested_on_a_sentence_that_it_has_learnt(head, split):
    def scored(records, **options):
        [score] = clonetk.evaluate(clonetk.detect(records, model=head, **options))
        return score["n"]

    test = [record | {"split": split} for record in (TRAIN[0], *TEST)]
    detections = list(clonetk.detect(test, model=head))
    assert [record.get("sentence_learnt") for record in detections] == [True] + [None] * 15
    assert scored(test) == 15
    assert scored(test, keep_leaks=True) == scored(detections, keep_leaks=True) == 16
    assert scored([record | {"split": "train"} for record in test]) == 16
    with pytest.raises(clonetk.DataError, match="--keep-leaks"):
        scored(test[:1])


def test_unlabelled_examples_that_only_chose_are_never_held_out(head):
    found = [
        {"expression": "it", "expression_id": "e", "sentence": r["sentence"], "span": r["span"]}
        for r in TEST
    ]
    for keep_literal in (False, True):
        examples = list(clonetk.mask(found, keep_literal=keep_literal, test_share=0.5))
        for only, splits in ((None, {"train", "dev", "test"}), ("figurative", {"train"})):
            stream = clonetk.stream(clonetk.detect(examples, model=head, only=only))
            assert {example["split"] for example in stream} == splits


def test_a_use_that_is_given_again_counts_once(head, tmp_path):
    clonetk.detect(TRAIN * 2, learn=True, model=head, out=tmp_path)
    assert stored(tmp_path) == stored(head)


def test_a_predicted_label_is_not_learnt(cli, head, encoder, tmp_path):
    found = [{"expression": "it", "sentence": r["sentence"], "span": r["span"]} for r in TEST]
    harvested = list(clonetk.mask(clonetk.detect(found, model=head), keep_literal=True))
    released = [{k: v for k, v in e.items() if k != "label_predicted"} for e in harvested]
    for records in (harvested, released, list(clonetk.detect(released, model=head))):
        result = cli("detect", "--learn", "--out", tmp_path, "--encoder", encoder, stdin=records)
        assert result.code == 1 and "earlier prediction" in result.stderr
    clonetk.detect(TRAIN + harvested, learn=True, out=tmp_path, encoder=encoder)
    assert stored(tmp_path) == stored(head)


def in_french(size):
    text = "Il nous a encore |posé un lapin| hier soir, devant la porte numéro {}."
    return [use(text.format(n), usage=("literal", "figurative")[n % 2]) for n in range(size)]


def test_a_head_refuses_another_language_than_its_own(cli, head, tmp_path):
    english = [use("They said that the plant |took root| in the garden.")] * 96
    spoken = [use(f"They said that plant {n} |took root| in the garden.") for n in range(27)]
    assert len(list(clonetk.detect(spoken + in_french(1), model=head))) == 28
    for flags, records in (
        ([], in_french(1)),
        (["--model", head], english + in_french(40) + english),
        (["--model", head], spoken + in_french(5)),
        (["--model", head, "--language", "French"], english),
        (["--learn", "--model", "english", "--out", tmp_path / "new"], in_french(4)),
    ):
        result = cli("detect", *flags, stdin=records)
        assert result.code == 1 and "is in fr" in result.stderr and "--learn" in result.stderr
    assert len(cli("detect", "--model", head, "--language", "en", stdin=in_french(4)).records) == 4


@pytest.mark.parametrize(
    ("records", "name", "language"),
    [
        (TRAIN, "roberta-base", "en"),
        (in_french(4), "xlm-roberta-base", "fr"),
        (TRAIN + in_french(40), "xlm-roberta-base", None),
    ],
)
def test_the_default_encoder_suits_the_language(
    monkeypatch, encoder, tmp_path, records, name, language
):
    from clonetk.models import span_encoder

    tiny = span_encoder.SpanEncoder(encoder)
    monkeypatch.setattr(span_encoder, "SpanEncoder", lambda *_: tiny)
    clonetk.detect(records, learn=True, out=tmp_path)
    manifest = json.loads((tmp_path / "clonetk.json").read_text())
    assert (manifest["encoder"], manifest["language"]) == (f"FacebookAI/{name}", language)


def test_bad_records_are_named_or_skipped(cli, head):
    given = [TEST[0], TEST[1] | {"span": [5, 999]}, {"expression": "take root"}]
    assert "line 2" in cli("detect", "--model", head, stdin=given).stderr
    assert "clonetk find" in cli("detect", "--model", head, stdin=given[2:]).stderr
    skipped = cli("detect", "--model", head, "--skip-bad", stdin=given)
    assert len(skipped.records) == 1 and "Skipped 2 rows" in skipped.stderr


def test_refusals(cli, head, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    new, before = tmp_path / "new", stored(head)
    damaged = shutil.copytree(head, tmp_path / "damaged")
    (damaged / "head.safetensors").write_bytes(before[0][:200])
    for flags, records, message in (
        (["--learn"], TRAIN, "needs --out"),
        (["--out", new], TRAIN, "for --learn"),
        (["--learn", "--out", head], TRAIN, "already holds a head"),
        (["--learn", "--out", tmp_path, "--force"], TRAIN, "is not a head"),
        (["--learn", "--out", new], TRAIN[:5], "no use is figurative"),
        (["--learn", "--out", new], [use("a |b| c")], "--keep-literal"),
        (["--learn", "--out", new], [use("a |b| c", usage=1)], "figurative or literal"),
        (["--model", new], TEST, "no such folder"),
        (["--model", damaged], TEST, "damaged"),
        (["--model", head, "--encoder", FIXTURE / "encoder"], TEST, "not the encoder"),
        (["--model", head, "--split", "dev"], [TEST[0] | {"split": "test"}], "no records"),
    ):
        result = cli("detect", *flags, stdin=records)
        assert result.code and message in " ".join(result.stderr.split()), flags
    assert stored(head) == before and not new.exists()


@pytest.mark.parametrize("folder", [FIXTURE / "head", FIXTURE.with_name("head-2")])
def test_a_stored_head_opens_and_goes_on_learning(tmp_path, folder):
    expected = list(clonetk.read_records(FIXTURE / "detected.jsonl"))
    options = {"model": folder, "encoder": str(FIXTURE / "encoder")}
    for old, new in zip(expected, clonetk.detect(expected, **options), strict=True):
        assert new["figurative_probability"] == pytest.approx(
            old["figurative_probability"], abs=1e-3
        )
    clonetk.detect(TEST, learn=True, out=tmp_path, **options)
    assert learnt(tmp_path) == learnt(folder) + len(TEST)


@pytest.mark.pretrained
def test_the_shipped_head_tells_plain_cases_apart():
    pairs = [
        ("A joke |broke the ice| at the meeting.", "The ship |broke the ice| on the frozen river."),
        (
            "He was left to |face the music| alone.",
            "She put the kettle |on the back burner| to boil.",
        ),
    ]
    found = clonetk.detect(use(text) for pair in pairs for text in pair)
    assert [record["predicted_usage"] for record in found] == ["figurative", "literal"] * 2
