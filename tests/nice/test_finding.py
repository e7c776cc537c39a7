import json
import random
import re
import shutil
import subprocess
import sys
import unicodedata
from collections import Counter

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clonetk import UsageError, find, measure, read_expressions, reading_as
from clonetk.core.errors import DataError
from clonetk.nice.expressions import checked_entries
from clonetk.text.lemmas import other_forms
from clonetk.text.tokens import PUNCTUATION, phrase_forms, tokenise

DECOMPOSED = unicodedata.normalize("NFD", "Déjà vu")
TEXT = f"""At last the rain stopped, and at\u00a0last we left.
It was over at, last of all, noon. At last!
“Café or not, it’s {DECOMPOSED} again,” she said of the <mask> in it.
He kicked the bucket in the spring. They will kick the buckets to the wall.
She made up her mind to go. Well, well, that is the end of it.
वह अपनी माँ की आँखों का तारा है।
"""


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts" / "a.txt").write_text("Nothing is in the first file of the two.")
    (tmp_path / "texts" / "b.txt").write_text(TEXT)
    return tmp_path / "texts"


def marked(records):
    return [record["sentence"][slice(*record["span"])] for record in records]


def test_spans_keep_the_text_as_written(corpus):
    listed = ["at last", "It's déjà vu", "आँखों का तारा", "well, well"]
    records = list(find(listed, corpus))
    assert marked(records) == [
        "At last",
        "at last",
        "At last",
        f"it’s {DECOMPOSED}",
        "आँखों का तारा",
        "Well, well",
    ]
    assert records[0]["sentence"] == "At last the rain stopped, and at last we left."
    assert {record["source"] for record in records} == {str(corpus / "b.txt")}
    assert len({record["id"] for record in records}) == len(records)


def test_sentences_are_passed_over_for_their_length_only_on_request(cli, corpus):
    assert len(cli("find", corpus, stdin="at last\n").records) == 3
    bounded = cli("find", corpus, "--min-words", 4, stdin="at last\n")
    assert (len(bounded.records), "Passed over 1 occurrence" in bounded.stderr) == (2, True)
    with pytest.raises(DataError, match="too short or too long"):
        list(find(["at last"], corpus, min_words=4, max_words=5))


def test_a_sentence_of_only_the_expression_is_judged_by_its_length(saved):
    corpus = saved("Better late than never. Well, better late than never.\n")
    found = [list(find(["better late than never"], corpus, min_words=n)) for n in (4, 5)]
    assert list(map(len, found)) == [2, 1]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("how", [{}, {"inflect": True}, {"loose": True}])
def test_find_writes_as_many_as_measure_counts(tmp_path, seed, how):
    rng = random.Random(seed)
    words = ["feed", "fed", "the", "goat", "goats", "old", "goat,"]
    # The longest is run-on text, which the index cuts into pieces.
    lines = [rng.choices(words, k=length) for length in [1, 2, 3, 9, 90, 300] * 4 + [1500]]
    text = "".join(" ".join(line).capitalize().rstrip(",") + ".\n" for line in lines)
    (tmp_path / "a.txt").write_text(text)
    listed = ["goat", "old goat", "feed the goat", "feed * goats", "the the"]
    options = {"corpus": tmp_path / "a.txt", "language": "en", **how}
    found = list(find(listed, **options))
    counts = {record["expression"]: record["count"] for record in measure(listed, **options)}
    assert Counter(record["expression"] for record in found) == counts
    assert len({record["id"] for record in found}) == len(found)
    if not how:
        assert marked(found).count("old goat") == len(re.findall(r"old goat\b", text))
        assert counts["old goat"] == len(re.findall(r"(?i)old goat\b", text))


def test_inflect(corpus):
    listed = ["kick the bucket", "make up one's mind"]
    with pytest.raises(DataError, match="--inflect"):
        list(find(listed, corpus))
    found = marked(find(listed, corpus, inflect=True))
    assert found == ["kicked the bucket", "kick the buckets", "made up her mind"]


def test_a_sample_depends_on_the_seed_and_not_on_the_rest_of_the_list(story):
    def sample(listed, seed):
        records = find(listed, story, per_expression=7, seed=seed)
        return [record["id"] for record in records if record["expression"] == "as it were"]

    assert len(sample(["as it were"], 0)) == 7
    assert sample(["as it were"], 0) == sample(["old box", "as it were"], 0)
    assert sample(["as it were"], 0) != sample(["as it were"], 1)


def test_mined_records_use_their_index_and_feed_mask(cli, story, mined, tmp_path):
    moved = shutil.copy(story, tmp_path / "moved.txt")
    result = cli("find", moved, "--per-expression", 10, stdin=[mined[0] | {"note": "kept"}])
    assert f"Using the index in {mined[0]['index']}" in result.stderr
    assert {(record["source"], record["note"]) for record in result.records} == {
        (str(moved), "kept")
    }
    examples = cli("mask", stdin=result.records).records
    assert [example["target"].lower() for example in examples] == [mined[0]["expression"]] * 10


@pytest.mark.parametrize(
    "own",
    [
        {"translation": "en gros"},
        {"language": "en"},
        {"accuracy": "high"},
        {"translation": None, "language": 7, "accuracy": 0.9},
    ],
)
def test_a_users_own_fields_pass_down_the_whole_pipe(cli, mined, own):
    measured = cli("substitute", "--no-semantic", stdin=[mined[0] | own]).records
    found = cli("find", "--per-expression", 10, stdin=measured).records
    masked = cli("mask", stdin=found)
    assert all(own.items() <= record.items() for record in measured + found)
    assert not {"ranking", "naturalness", "pmi"} & found[0].keys()
    assert "unlabelled" not in masked.stderr
    # `evaluate` writes an `accuracy`, so `mask` keeps the user's under another name.
    kept = {name.replace("accuracy", "original_accuracy"): value for name, value in own.items()}
    streamed = cli("stream", stdin=masked.records).records
    assert [kept.items() <= example.items() for example in streamed] == [True] * 10
    for command in ("mask", "select", "stream"):
        examples = cli(command, stdin=[example | own for example in masked.records]).records
        assert [own.items() <= example.items() for example in examples] == [True] * 10


def test_reading_a_list_does_not_import_numba():
    code = "import sys, clonetk.nice.expressions; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_another_corpus_is_not_served_from_the_records_index(corpus, mined):
    found = find([mined[0] | {"expression": "at last"}], corpus)
    assert marked(found) == ["At last", "at last", "At last"]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*"ab AB  .,“’-_\n", "é", "e\u0301", "İ", "\u200d"]), max_size=60))
def test_every_word_is_found_where_it_stands(indexed, letters):
    text = "a " + "".join(letters)
    index = indexed(text)
    found = [index.occurrence(at, 1) for at, token in enumerate(index.tokens[:]) if token > 1]
    written = [text[t.start : t.end] for t in tokenise(text) if t.form != PUNCTUATION]
    assert [sentence[slice(*span)] for sentence, span, *_ in found] == written


LIST = ["At last", "déjà vu", "well, well"]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LIST).encode(),
        "\r\n\r\n".join(f" {text} " for text in LIST).encode("utf-16"),
        "\n".join(LIST).replace(" ", "\u00a0").encode(),
        unicodedata.normalize("NFD", "\n".join(["# Mine", *LIST, "at last"])).encode("utf-8-sig"),
        "".join(f'"{text}"\n' for text in LIST).encode(),
        ("My list\n Idiom ;note\n" + "".join(f"{text};x\n" for text in LIST)).encode(),
        json.dumps([{"idiom": text} for text in LIST]).encode(),
    ],
)
def test_every_form_of_a_list_reads_alike(tmp_path, content):
    (tmp_path / "list").write_bytes(content)
    found = checked_entries(read_expressions(tmp_path / "list"))
    assert [item.record["expression"] for item in found] == LIST
    assert [item.forms for item in found] == [phrase_forms(text) for text in LIST]


def test_a_list_too_short_to_show_its_code_page_is_read_in_the_one_named(tmp_path):
    (tmp_path / "list").write_bytes("\n".join(LIST).replace(" ", "\u00a0").encode("cp1252"))
    with reading_as("cp1252"):
        found = checked_entries(read_expressions(tmp_path / "list"))
    assert [item.record["expression"] for item in found] == LIST


def test_a_list_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for text in ["Expression", *LIST]:
        book.active.append([text])
    book.save(tmp_path / "list.xlsx")
    assert [row["expression"] for row in read_expressions(tmp_path / "list.xlsx")] == LIST


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ("at last\t12\n", "line 1: .* several columns"),
        ("at last\n?!\n", "line 2: .* has no words"),
        ("word " * 60, "limit of 50 words"),
        ('{"task": "x", "prediction": "y"}\n', "these are predictions"),
    ],
)
def test_a_list_that_cannot_be_used_says_why(tmp_path, listed, message):
    (tmp_path / "list").write_text(listed)
    with pytest.raises(DataError, match=message):
        checked_entries(read_expressions(tmp_path / "list"))


def test_a_stray_capital_does_not_join_the_lines_of_a_lower_cased_corpus(indexed):
    lines = [f"omega {'word ' * (n % 9)}alpha\n" for n in range(60)]
    index = indexed("".join(lines) + "acme inc. rose N points\n")
    assert index.counts([index.encode(["alpha", "omega"])]).tolist() == [0]


def test_a_data_sets_labels_stay_behind_and_a_lists_columns_come_along(cli, story):
    rows = [
        {"idiom": "as it were", "label": "l", "split": "test", "context": ["x"]},
        {"expression": "by and large", "category": "mine"},
    ]
    first, second = cli("find", story, "--per-expression", 1, stdin=rows).records
    assert not {"label", "split", "context"} & first.keys()
    assert second["category"] == "mine"


@pytest.mark.parametrize(
    ("expression", "use", "other"),
    [
        ("dare say", "dared say", "darer say"),
        ("leap to mind", "leaped to mind", "leaper to mind"),
        ("lie low", "lain low", "lie lower"),
        ("chicken out", "chickened out", "chicken outer"),
        ("tar and feather", "tarred and feathered", "tares and feathers"),
        ("home county", "home counties", "home count"),
        ("can of worms", "cans of worms", "canning of worms"),
        ("hard by", "hard by", "Harding by"),
        ("be on", "was on", "Bing on"),
        ("could be", "can be", "cans are"),
        ("until now", "until now", "untilled now"),
    ],
)
def test_inflection_finds_forms_that_the_tables_lack(saved, expression, use, other):
    corpus = saved(f"Well, {use}. Well, {other}.\n")
    assert marked(find([expression], corpus, inflect=True, language="en")) == [use]


def test_an_owner_may_end_in_an_apostrophe(saved):
    corpus = saved(
        "He pulled the boys' legs. She pulls James’ leg. We pulled the ropes, legs and all. "
        "They pulled at the boys' legs. 'I pulled the ropes', legs said. Legs, legs, legs.\n"
    )
    found = list(find(["pull one's leg"], corpus, inflect=True, language="en"))
    assert marked(found) == ["pulled the boys' legs", "pulls James’ leg"]
    assert [use["fillers"] for use in found] == [["the boys"], ["James"]]
    assert marked(find(["sb's legs"], corpus, language="en")) == ["boys' legs"] * 2


def test_a_closing_quote_makes_no_owner(saved):
    corpus = saved(
        "It was the ‘last orders’ time. 'Business' time was over. I said 'yes' time and again. "
        "'In three days' time he will be here.'\n"
    )
    assert marked(find(["sb's time"], corpus, language="en")) == ["days' time"]


def test_inflection_leaves_degree_alone():
    assert not {"good", "better", "well"} & other_forms("best")


def test_a_reused_index_names_files_as_they_are_now_and_clearing_spares_others(
    cli, story, tmp_path
):
    for name in ("old.txt", "new.txt"):
        (tmp_path / name).write_bytes(story.read_bytes())
        mined = cli("mine-nice", tmp_path / name, "--top", 1, "--epochs", 1)
    assert "Reusing" in mined.stderr
    assert cli("find", stdin=mined.stdout).records[0]["source"].endswith("new.txt")
    notes = tmp_path / "cache" / "indexes" / "notes"
    notes.mkdir()
    cli("mine-nice", "--clear-cache")
    assert list(notes.parent.iterdir()) == [notes]


def test_other_forms_need_a_language_that_can_be_told(cli, tmp_path):
    (corpus := tmp_path / "a.txt").write_text("go 1\nwent 2\n")
    refused = cli("find", corpus, "--inflect", stdin="go")
    assert refused.code == 2 and "--language" in refused.stderr
    assert len(cli("find", corpus, "--inflect", "--language", "en", stdin="go").records) == 2


def test_other_forms_are_refused_in_an_inflected_language_without_lemmas(cli, saved):
    corpus = saved("Azkenean etxera iritsi ginen, eta afaria prest zegoen.\n")
    refused = cli("find", corpus, "--inflect", "--language", "eu", stdin="etxera iritsi\n")
    assert refused.code == 2 and "no lemmas for 'eu'" in refused.stderr
    assert len(cli("find", corpus, "--language", "eu", stdin="etxera iritsi\n").records) == 1


def test_other_forms_are_refused_in_a_corpus_that_is_said_not_to_be_english(saved):
    corpus = saved("He went to the house, and it was there that he said he would go with her.\n")
    assert len(list(find(["go"], corpus, inflect=True, language="en"))) == 2
    with pytest.raises(UsageError, match=r"--no-english turns off.*--language"):
        list(find(["go"], corpus, inflect=True, english=False, language="en"))


def test_a_column_that_only_repeats_the_words_gives_no_lemmas(saved):
    def found(*lemmas):
        words = enumerate(zip(["etxe", "etxera"], lemmas, strict=True), 1)
        corpus = saved(
            "".join(f"{n}\t{form}\t{lemma}" + "\t_" * 7 + "\n" for n, (form, lemma) in words)
        )
        return list(find(["etxe"], corpus, inflect=True, language="eu"))

    assert len(found("etxe", "etxe")) == 2
    with pytest.raises(UsageError, match="no lemmas for 'eu'"):
        found("etxe", "etxera")


FORMS = {"forms": ["kicked the bucket", "kick the buckets"], "form_counts": [1, 1]}


@pytest.mark.parametrize(
    "name", ["the bucket, to kick", "kick sb's bucket", "kick X", "at last", "kick|boot", "X"]
)
@pytest.mark.parametrize("more", [{"id": "0"}, {"original_expression": "kick the bucket"}])
def test_an_entry_keeps_its_occurrences_under_any_name(corpus, name, more):
    entry = {"expression": name, **FORMS, **more, "signature": "clonetk:0.5.0|corpus:another"}
    assert marked(find([entry], corpus)) == FORMS["forms"]
    assert set(FORMS["forms"]) <= set(marked(find([entry], corpus, inflect=True)))
    [measured] = measure([entry], corpus)
    assert (measured["count"], "form_counts" in measured) == (2, False)
    assert marked(find([measured], corpus)) == FORMS["forms"]


def test_corrections_of_frames_of_bounds_and_to_one_name(corpus):
    def found(*entries):
        return marked(find(entries, corpus))

    frame = {"original_expression": "make up X mind", "forms": ["made up his mind"]}
    assert found({"expression": "decide"} | frame) == ["made up her mind"]
    assert found({"expression": "stop", "original_expression": "stopped"}) == ["stopped"]
    assert found({"expression": "in the spring", "original_expression": "in"}) == ["in the spring"]
    pattern = {"expression": "make up X mind", "original_expression": "made up X mind"}
    assert found(pattern) == ["made up her mind"]
    with pytest.raises(DataError, match="the corpus lacks"):
        found(pattern | {"expression": "to have made up X mind"})
    halves = ({"expression": "die", "forms": [f], "form_counts": [1]} for f in FORMS["forms"])
    assert found(*halves) == FORMS["forms"]
    reordered = {"expression": "end", "forms": ["end of it", "it was over"], "form_counts": [1, 1]}
    [measured] = measure([reordered], corpus)
    assert (measured["count"], measured["mi"]) == (2, None)


@pytest.mark.parametrize(
    ("language", "text", "old", "new"),
    [
        ("fr", "D'une part, il prend une part du gâteau.", "une part", "d'une part"),
        ("fr", "D'autre part, il prend une part du gâteau.", "une part", "d'autre part"),
        ("fr", "Il part parce qu'il pleut.", "parce qu'il", "parce qu'"),
        ("zh", "他一举两得。这是一举成名。", "一举", "一举两得"),
    ],
)
def test_a_correction_may_add_or_drop_a_word_that_has_no_space(tmp_path, language, text, old, new):
    (tmp_path / "corpus.txt").write_text(text)
    entry = {"expression": new, "original_expression": old}
    found = marked(find([entry], tmp_path / "corpus.txt", language=language))
    assert [use.lower() for use in found] == [new]
