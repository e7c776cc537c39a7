import json
import random
import unicodedata
from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.measure import ROOT
from clonetk import BadRows, DataError, UsageError, mask

SAMPLE = ROOT / "samples" / "vnc.csv"
ROW = {"idiom": "break the ice", "sentence": "Zoé broke the ice."}


def test_an_example(cli):
    rows = [{**ROW, "id": 7, "label": "I", "genre": "news"}, {**ROW, "label": "L"}]
    result = cli("mask", stdin=[*rows, {**ROW, "label": "?"}])
    assert result.records == [
        {
            "id": "7",
            "task": "break the ice",
            "split": "train",
            "sentence": "Zoé broke the ice.",
            "span": [4, 17],
            "target": "broke the ice",
            "input": "Zoé <mask>.",
            "figurative_uses": 1,
            "literal_uses": 1,
            "set_size": 1,
            "set_id": "s22b6c5ed848b",
            "genre": "news",
        }
    ]
    assert 'Left out: 1 literal, 1 labelled "?"' in result.stderr


def test_its_own_output_comes_back_unchanged(cli):
    once = cli("mask", SAMPLE)
    assert len(once.records) == 360
    assert cli("mask", "--seed", 5, stdin=once.stdout).stdout == once.stdout


def test_occurrences_keep_their_span_and_source():
    found = {"id": "a", "expression": "on and on", "sentence": "on and on and on", "source": "x:1"}
    (example,) = mask([{**found, "span": [7, 16]}])
    assert (example["task"], example["input"]) == ("on and on", "on and <mask>")
    assert example["source"] == "x:1"
    assert list(mask([example])) == [example]


@pytest.mark.parametrize("label", ["I", " idiomatic ", "Figuratively"])
def test_spellings_of_figurative(label):
    (example,) = mask([{**ROW, "label": label}, {**ROW, "label": "Literally"}])
    assert example["literal_uses"] == 1


def test_an_unknown_label_is_never_guessed():
    rows = [{**ROW, "id": label, "label": label} for label in ("0", "1", "F", "-1")]
    for row in rows[2:]:
        with pytest.raises(DataError, match="--figurative"):
            list(mask([row]))
    (example,) = mask(rows, figurative=["0"], literal=["1"])
    assert (example["id"], example["literal_uses"]) == ("0", 1)


def test_spellings_of_an_idiom_are_one_task():
    idioms = ["lose one's head", " Lose  one’s\u00a0head"]
    examples = mask({"idiom": idiom, "sentence": "I lost my head."} for idiom in idioms)
    assert [(e["task"], e["figurative_uses"]) for e in examples] == [("lose one's head", 2)] * 2


@pytest.mark.parametrize(
    "place",
    [
        {"span": "[4, 9]"},
        {"Span": "4-9"},
        {"start": "4", "end": 9.0},
        {"span": [3, 10]},
        {"offsets": [["6", "9"], [4.0, 5.0]]},
    ],
)
def test_a_given_position_is_used(place):
    assert next(mask([{**ROW, **place}]))["target"] == "broke"


@pytest.mark.parametrize(("saved", "counted"), [("NFD", "NFC"), ("NFC", "NFD"), ("NFD", "NFD")])
def test_offsets_outlive_a_change_of_unicode_form(saved, counted):
    start = len(unicodedata.normalize(counted, "Zoé "))
    sentence = unicodedata.normalize(saved, ROW["sentence"])
    (example,) = mask([{**ROW, "sentence": sentence, "span": [start, start + 13]}])
    assert example["target"] == "broke the ice"


def test_a_span_that_cuts_a_word_is_taken_only_when_asked(cli):
    row = {**ROW, "span": [4, 16]}
    refused = cli("mask", stdin=[row])
    assert refused.code == 1 and "--exact-spans" in refused.stderr
    examples = cli("mask", "--exact-spans", stdin=[row]).records
    assert examples[0]["target"] == "broke the ic" and list(mask(examples)) == examples


def test_only_occurrences_are_bounded_in_length_unless_asked():
    def lengths(fields, **bounds):
        rows = [{"sentence": "Go" + " on" * n, "span": [0, 2], **fields} for n in (0, 2, 3, 79, 80)]
        return [len(example["sentence"].split()) for example in mask(rows, **bounds)]

    found = {"expression": "go", "source": "a.txt"}
    assert lengths(found) == lengths({**found, "predicted_usage": "figurative"}) == [4, 80]
    assert lengths(found, min_words=0, max_words=0) == [1, 3, 4, 80, 81]
    assert lengths({"idiom": "go"}) == lengths({**found, "label": "I"}) == [1, 3, 4, 80, 81]
    assert lengths({"idiom": "go"}, min_words=1, max_words=4) == [3, 4]
    assert lengths(found, min_words=81) == [81]
    assert len(list(mask([{**found, "sentence": "他今天终于对我说了实话", "span": [7, 11]}]))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "idiom,label,sentence\nhit the road,I,We hit the road.\nhit the road,L,It hit the road.\n",
        '{"id": 1, "idiom": "hit the road", "sentence": "We hit the road."}\n',
        "We\tO\nhit\tB\nthe\tI\nroad\tI\n\n",
    ],
)
def test_a_file_that_arrives_twice_counts_once(cli, text):
    once = cli("mask", stdin=text)
    assert len(once.records) == 1 and cli("mask", stdin=text * 2).stdout == once.stdout
    assert cli("mask", stdin=once.stdout * 2).stdout == once.stdout
    assert cli("stream", stdin=once.stdout * 2).stdout == cli("stream", stdin=once.stdout).stdout


def test_rows_that_differ_in_their_id_are_no_repeats():
    assert len(list(mask([{**ROW, "id": 1}, {**ROW, "id": 2}]))) == 2


@pytest.mark.parametrize(("named", "column"), [({"id": 1}, "who"), ({}, "WorkerId")])
def test_a_row_for_each_annotator_is_one_use(named, column):
    rows = [ROW | named | {column: name, "label": "I"} for name in "abc"]
    assert [(e["set_size"], e["figurative_uses"]) for e in mask(rows)] == [(1, 1)]


def test_two_users_who_post_one_sentence_are_no_annotators():
    rows = [ROW | {"user": name, "label": label} for name, label in ("aI", "bI", "cL")]
    assert [(e["figurative_uses"], e["literal_uses"]) for e in mask(rows)] == [(2, 1)] * 2


@pytest.mark.parametrize("named", [{"id": 1}, {}])
def test_a_use_on_which_annotators_disagree_is_refused(named):
    rows = [ROW | named | {"annotator": name, "label": label} for name, label in ("aL", "bI")]
    with pytest.raises(UsageError, match="figurative here, and literal in an earlier row"):
        list(mask(rows, bad=BadRows(skip=True)))


def test_a_loose_match_draws_a_warning(cli):
    loose = {**ROW, "sentence": "We broke six big old green glass jugs of ice."}
    assert "many words" in cli("mask", stdin=[loose]).stderr


def test_a_column_named_like_a_field_is_kept():
    (example,) = mask([{**ROW, "target": "fr"}])
    assert (example["target"], example["original_target"]) == ("broke the ice", "fr")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sentence": "No idiom here."}, "was not found"),
        ({"offsets": [[4, 9], [-1, 3]]}, "not in a sentence"),
        ({"sentence": None}, "must be a string"),
        ({"idiom": " "}, "the idiom is empty"),
        ({"label": ""}, "the label is empty"),
        ({"span": [4, 99]}, "not in a sentence of 18"),
        ({"span": "somewhere"}, "not two offsets"),
        ({"split": "fold1"}, "not train, dev or test"),
    ],
)
def test_a_bad_row_is_an_error_or_is_kept_with_its_reason(cli, tmp_path, change, cause):
    rows = [ROW, {**ROW, **change}]
    refused = cli("mask", stdin=rows)
    assert (refused.code, refused.stdout) == (1, b"")
    assert "line 2" in refused.stderr and cause in refused.stderr
    (example,) = cli("mask", "--rejects", tmp_path / "bad.jsonl", stdin=rows).records
    assert example["figurative_uses"] == 1
    reject = json.loads((tmp_path / "bad.jsonl").read_bytes())
    assert reject["row"] == rows[1] and cause in reject["reason"]


def test_rejects_never_overwrite_the_input(cli, tmp_path):
    (path := tmp_path / "rows.jsonl").write_text(json.dumps(ROW))
    assert cli("mask", path, "--rejects", path).code == 2
    assert json.loads(path.read_text()) == ROW


def test_wrong_pipes(cli):
    mined = {"expression": "on and on", "rank": 1, "example": "It went on and on."}
    assert "clonetk find" in cli("mask", stdin=[mined]).stderr
    assert "order of the pipe" in cli("mask", stdin=[{"accuracy": 1}]).stderr
    assert "no figurative use" in cli("mask", stdin=[{**ROW, "label": "L"}]).stderr


def use(task, number, **fields):
    return {
        "id": f"{task}{number}",
        "idiom": task,
        "sentence": f"x {number}",
        "span": [0, 1],
    } | fields


def test_the_split_is_within_each_task_and_ignores_the_order_of_rows():
    rows = [use(task, n + size) for task, size in (("a", 100), ("b", 20)) for n in range(size)]
    rows += [use("c", 1), use("d", 2), use("d", 3)]

    def splits(seed):
        return {(e["task"], e["id"]): e["split"] for e in mask(rows, seed=seed)}

    first = splits(0)
    assert Counter(f"{task} {split}" for (task, _), split in first.items()) == {
        "a train": 80,
        "a dev": 10,
        "a test": 10,
        "b train": 16,
        "b dev": 2,
        "b test": 2,
        "c train": 1,
        "d train": 1,
        "d test": 1,
    }
    random.Random(0).shuffle(rows)
    assert splits(0) == first != splits(1)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 15), st.booleans()), min_size=1))
def test_no_sentence_is_on_both_sides(uses):
    rows = [use(task, n, sentence=f"X  {n}!" if loud else f"x {n}") for task, n, loud in uses]
    rows.append(use("z", 3, split="dev"))
    sides = defaultdict(set)
    for example in mask(rows, test_share=0.3):
        sides[example["id"][1:]].add(example["split"])
    assert all(len(splits) == 1 for splits in sides.values())


def test_published_splits_are_kept_unless_asked_otherwise():
    rows = [use("a", n, split="Validation") for n in range(10)]
    assert {e["split"] for e in mask(rows, split="test")} == {"dev"}
    assert {e["split"] for e in mask(rows, resplit=True)} == {"train", "dev", "test"}
    assert {e["split"] for e in mask(rows, resplit=True, split="test")} == {"test"}


def test_a_third_file_does_not_undo_the_splits_that_two_are_named_for(cli, tmp_path):
    paths = [tmp_path / f"{name}.csv" for name in ("train", "test", "more")]
    for path in paths:
        path.write_text(f"idiom,sentence\nhit the road,Ann hit the road in {path.name}.\n")
    examples = cli("mask", *paths, "--split", "train").records
    assert [example["split"] for example in examples] == ["train", "test", "train"]


def test_a_users_column_never_passes_for_a_later_commands_field(cli):
    result = cli(
        "mask", stdin="expression,sentence,accuracy,model\nhit the road,We hit the road.,1,m\n"
    )
    (example,) = cli("stream", stdin=result.stdout).records
    assert (example["original_accuracy"], example["original_model"]) == ("1", "m")
    assert "label" in result.stderr


@pytest.mark.parametrize(
    ("sentence", "leaks"),
    [
        ("On ice, they said, so we put it on ice.", True),
        ("It was on ice, upon icebergs, and on ice.", True),
        ("It was on ice, ON\u00a0 ICE.", True),
        ("It was on ice, upon ice and on icebergs.", False),
    ],
)
def test_an_input_that_still_holds_its_answer_is_dropped(cli, sentence, leaks):
    result = cli("mask", stdin=[ROW, {"idiom": "on ice", "sentence": sentence}])
    assert len(result.records) == result.records[0]["set_size"] == (1 if leaks else 2)
    assert ("1 example whose input holds the answer" in result.stderr) is leaks


def test_a_renamed_column_overwrites_no_other():
    (example,) = mask([{**ROW, "task_size": 1, "original_task_size": 2}])
    assert (example["original_original_task_size"], example["original_task_size"]) == (1, 2)


def test_the_language_comes_from_the_flag_or_the_row(cli):
    row = {"idiom": "pagar o pato", "sentence": "Ele pagou o pato."}
    for flags, fields in (
        (["--language", "Portuguese"], {}),
        ([], {"Language": "PT"}),
        (["--language", "pt"], {"language": "de"}),
    ):
        assert cli("mask", *flags, stdin=[row | fields]).records[0]["target"] == "pagou o pato"
    assert cli("mask", "--language", "no such tongue", stdin=[row]).code == 2


@pytest.mark.parametrize("language", ["en", "hi", "L2 learner", "", None, 3])
def test_a_language_column_never_loses_an_english_row(language):
    assert next(mask([{**ROW, "language": language}]))["target"] == "broke the ice"
