import gzip

import pytest

from clonetk import DataError, mask, select, stream
from clonetk.idioms.sets import kept_leaks, missing_examples


def masked(idiom="break the ice", size=10, **options):
    rows = [{"idiom": idiom, "sentence": f"We {idiom} on day {n}."} for n in range(size)]
    return list(mask(rows, **options))


def sets(records):
    return {(record["set_id"], record["set_size"]) for record in records}


def test_a_set_carries_its_size_through_a_stream():
    examples = masked()
    [(_, size)] = sets(examples)
    assert size == 10 and sets(stream(examples)) == sets(examples)
    assert sets(masked(seed=1)) != sets(examples)


def test_the_name_of_a_set_depends_only_on_its_examples(cli, tmp_path):
    text = "idiom,sentence\nbreak the ice,A café may break the ice.\nhit the road,Hit the road!\n"
    files = {"a.csv": text.encode(), "b.txt": text.encode("utf-16")}
    files["c.csv.gz"] = gzip.compress(text.encode("cp1252"))
    found = set()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        found |= sets(cli("mask", tmp_path / name).records)
    assert len(found) == 1


def test_joined_sets_are_counted_apart():
    first, second = masked(), masked("hit the road")
    assert missing_examples(first + second) == missing_examples(first + first) == 0
    assert missing_examples(first + second[:3]) == 7
    assert missing_examples(first[:5] + second[:5]) == 10


@pytest.mark.parametrize(("size", "missing"), [(3.0, 2), ("large", 0), (None, 0), ([3], 0)])
def test_sizes_that_other_tools_rewrote(size, missing):
    assert missing_examples([{"set_id": "s1", "set_size": size}, {"task": "a"}]) == missing


def test_each_step_warns_of_a_short_set(cli):
    selected = cli("select", "--max-train", 2, stdin=masked()[:6])
    assert "lacks 4 of its 10 examples" in selected.stderr
    assert "lacks 4 of its" in cli("stream", stdin=selected.records).stderr


def test_selecting_and_masking_again_make_a_whole_new_set():
    examples = masked()
    for renewed in (select(examples, max_train=2), list(mask(examples[:4]))):
        [(name, size)] = sets(renewed)
        assert size == len(renewed) == 4 and name != examples[0]["set_id"]
    assert list(mask(examples)) == select(examples) == examples


@pytest.mark.parametrize("name", ["set_size", "set_id", "stream_seed", "setting_lr"])
def test_a_users_column_is_not_taken_for_ours(name):
    [example] = mask([{"idiom": "go", "sentence": "We go.", name: "mine"}])
    assert example[f"original_{name}"] == "mine" and example.get(name) != "mine"


PUBLISHED = [
    {"id": name, "idiom": idiom, "split": split, "sentence": sentence}
    for name, idiom, split, sentence in [
        ("a", "hit the road", "train", "We won't hit the road, or call it a day."),
        ("b", "hit the road", "train", "They hit the road."),
        ("c", "call it a day", "test", "‘we wo n’t  HIT the road or call it a day!’"),
        ("d", "hit the road", "dev", "Zoé hit the road."),
        ("e", "hit the road", "test", "Zoe\u0301 hit the road"),
        ("f", "hit the road", "test", "Hit the road, Jack, hit the road."),
        ("g", "hit the road", "dev", "I hit the road."),
        ("h", "hit the road", "train", "I hit the road!"),
    ]
]
LEAKS = {"a": "sentence", "d": "sentence", "f": "answer", "h": "sentence"}


def marks(examples):
    return {e["id"]: e["kept_leak"] for e in examples if "kept_leak" in e}


def test_mask_and_stream_drop_the_same_leaks_and_leave_a_whole_set(cli):
    result = cli("mask", stdin=PUBLISHED)
    assert [(e["id"], e["set_size"]) for e in result.records] == [(name, 4) for name in "bceg"]
    assert "3 examples whose sentence" in result.stderr
    assert "1 example whose input" in result.stderr
    unmarked = [
        {k: v for k, v in example.items() if k != "kept_leak"}
        for example in mask(PUBLISHED, keep_leaks=True)
    ]
    assert stream(unmarked) == stream(result.records)
    assert {size for _, size in sets(stream(unmarked[:-2]))} == {3 + 2}
    assert marks(cli("stream", "--keep-leaks", stdin=unmarked).records) == LEAKS
    assert kept_leaks(result.records) == 0
    with pytest.raises(DataError, match="--keep-leaks"):
        kept_leaks(unmarked)


def test_leaks_that_were_kept_stay_until_the_set_is_masked_again(cli):
    kept = cli("mask", "--keep-leaks", stdin=PUBLISHED).records
    streamed = stream(select(kept))
    assert marks(kept) == marks(streamed) == LEAKS
    assert len(streamed) == 8 and sets(streamed) == sets(kept) and kept_leaks(streamed) == 4
    assert list(mask(kept)) == list(mask(PUBLISHED))


def test_a_leak_between_joined_sets_is_dropped_though_one_keeps_its_own():
    more = [{"id": "new", "idiom": "hit the road", "sentence": "Zoé hit the road."}]
    joined = [*mask(PUBLISHED, keep_leaks=True), *mask(more, split="train")]
    assert sorted(example["id"] for example in stream(joined)) == list("abcdefgh")


def test_a_literal_use_yields_to_a_figurative_one_in_another_split():
    rows = [PUBLISHED[0] | {"label": "I"}, PUBLISHED[2] | {"label": "L"}]
    assert [example["id"] for example in mask(rows, keep_literal=True)] == ["a"]
