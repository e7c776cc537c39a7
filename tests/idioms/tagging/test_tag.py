"""`tag`, with a tiny random encoder, on sentences in which two idioms always stand out."""

import json
import math
import random
import shutil
from pathlib import Path

import pytest
import torch

import clonetk
from clonetk.idioms.formats.tagged import TaggedWord
from clonetk.idioms.tagging import learning, network
from clonetk.idioms.tagging.features import HashedLexicon, features_of
from clonetk.idioms.tagging.network import ScoredChain, calibrated, candidates
from clonetk.idioms.tagging.tagger import Tagger, encoded
from clonetk.models.span_encoder import WordEncoder
from frozen_models import FILLER, save_frozen_model

FIXTURES = Path(__file__).parents[2] / "fixtures"
ENCODER = str(FIXTURES / "head-1" / "encoder")
USES = ("took/1:VID root/1", "under/1:PP heavy/* fire/1", "the/* story/*")
STORY = "Then the idea took root here.\nSo the mayor is under heavy fire.\n"


def training_text(sentences=64):
    chance, text = random.Random(0), ""
    for _ in range(sentences):
        before, after = (chance.choices(FILLER, k=chance.randint(1, 3)) for _ in range(2))
        words = [*before, *chance.choice(USES).split(), *after, "."]
        for number, word in enumerate(words, 1):
            form, _, tag = word.partition("/")
            text += "\t".join([str(number), form, *"_" * 8, tag or "*"]) + "\n"
        text += "\n"
    return text


def learn(folder, steps, **options):
    (folder / "train.cupt").write_text(training_text())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network, "_LEAST_STEPS", steps)
        options = {"encoder": ENCODER, "language": "en", "lists": False} | options
        clonetk.tag(folder / "train.cupt", learn=True, out=folder / "head", **options)
    return folder / "head"


def words(text):
    return [TaggedWord(form, "", (0, 0)) for form in text.split()]


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    return learn(tmp_path_factory.mktemp("tagger"), steps=40)


def test_occurrences_have_gaps_lemmas_and_places_and_go_down_the_pipe(cli, head, saved):
    found = cli("tag", saved(STORY), "--model", head, "--language", "en").records
    fields = ("expression", "span", "gaps", "line", "mwe_category")
    assert [[record[name] for name in fields] for record in found] == [
        ["take root", [14, 23], [], 1, "VID"],
        ["under fire", [16, 32], [[22, 27]], 2, "PP"],
    ]
    assert all(0.5 < record["probability"] <= 1 for record in found)
    assert [each["target"] for each in clonetk.mask(found)] == ["took root", "under heavy fire"]
    assert not list(clonetk.tag(saved(STORY), model=head, language="en", threshold=1))


def test_an_occurrence_has_its_own_sentences_metadata(head, saved):
    sentences = training_text(6).split("\n\n")[:-1]
    text = "".join(f"# sent_id = s{at}\n{own}\n\n" for at, own in enumerate(sentences))
    found = clonetk.tag(saved(text), model=head, language="en", corpus_format="conllu")
    marked = [f"s{at}" for at, own in enumerate(sentences) if "1:" in own]
    assert [record["sent_id"] for record in found] == marked


def row(number, form, tag=None):
    return "\t".join([number, form, *"_" * 8, *([tag] if tag else [])])


@pytest.mark.parametrize("blank", ["_", "1:OLD", None])
def test_a_cupt_file_is_filled_line_for_line(cli, head, saved, blank):
    ids, forms = (
        ["1", "2-3", "2", "3", "3.1", "4", "5"],
        ["so", "ittook", "it", "took", "go", "root", "."],
    )

    def text(tags):
        return "\r\n".join(["# id = 7 ", *map(row, ids, forms, tags), "", "# the end"])

    filled = cli("tag", "--fill", saved(text([blank] * 7)), "--model", head, "--language", "en")
    assert filled.stdout.decode() == text(["*", "*", "*", "1:VID", "*", "1", "*"])


@pytest.mark.parametrize(
    ("given", "filled"),
    [("{}\tO", "{}\t{}"), ("{}", "{}\t{}"), ("{}\t_", "{}\t{}"), ("{} x  O", "{} x  {}")],
)
def test_a_bio_file_is_filled_line_for_line(head, saved, given, filled):
    forms, tags = ["so", "under", "heavy", "fire", "."], ["O", "B-PP", "o", "I-PP", "O"]
    path = saved("\n".join(map(given.format, forms)) + "\n\n")
    expected = "\n".join(map(filled.format, forms, tags)) + "\n\n"
    assert clonetk.fill_tags(path, model=head, language="en") == expected


def test_a_learnt_file_is_filled_only_with_keep_leaks(cli, head):
    train = head.parent / "train.cupt"
    arguments = ["tag", "--fill", train, "--model", head, "--language", "en"]
    refused = cli(*arguments)
    assert refused.code and not refused.stdout and "--keep-leaks" in refused.stderr
    filled = cli(*arguments, "--keep-leaks")
    assert cli("evaluate", "--gold", train, stdin=filled.stdout).records[0]["mwe_f1"] == 1


@pytest.mark.parametrize(("learnt", "repeats", "new"), [(1, 30, 2), (6, 1, 8), (20, 1, 200)])
def test_a_few_learnt_sentences_stop_nobody(head, saved, learnt, repeats, new):
    fresh = ([row(str(at), f"w{n}", "_") for at in range(1, 9)] for n in range(new))
    text = training_text(learnt) * repeats + "".join("\n".join(own) + "\n\n" for own in fresh)
    assert clonetk.fill_tags(saved(text), model=head, language="en").count("\n") == text.count("\n")


def test_filling_clears_the_names_of_exported_expressions(head, saved):
    text = "\n".join(["# expression_1 = so be it", row("1", "so", "1:X"), ""])
    filled = clonetk.fill_tags(saved(text), model=head, language="en")
    assert filled == "\n".join(["# expression_1 =", row("1", "so", "*"), ""])


def test_the_seed_decides_the_head(tmp_path):
    heads = [Tagger.load(learn(tmp_path, 1, seed=seed, force=True)).digest for seed in (0, 0, 1)]
    assert heads[0] == heads[1] != heads[2]


@pytest.mark.parametrize(("few", "size"), [(1000, 3), (0, 1)])
def test_few_expressions_are_calibrated_on_a_mean_of_networks_that_lack_them(
    tmp_path, monkeypatch, few, size
):
    taught, judged = {}, []

    def trained(sentences, *arguments):
        fitted = network.trained(sentences, *arguments)
        taught[fitted] = set(map(id, sentences))
        return fitted

    def calibrate(tagger, held_out, real=learning._calibrate):
        judged.extend(held_out)
        real(tagger, held_out)

    monkeypatch.setattr(learning, "_FEW_EXPRESSIONS", few)
    monkeypatch.setattr(learning, "trained", trained)
    monkeypatch.setattr(learning, "_calibrate", calibrate)
    assert len(Tagger.load(learn(tmp_path, 1)).networks) == 4
    assert [(len(networks), len(part)) for networks, part in judged] == [(size, 16)] * 4
    for networks, part in judged:
        assert not any(id(words) in taught[each] for each in networks for words, _ in part)


def test_sentences_in_one_batch_do_not_affect_each_other(head):
    tagger, encoder = Tagger.load(head), WordEncoder(ENCODER)
    sentences = [words("so it took"), words("root under"), words("fire took root")]
    inputs = [
        tagger.inputs(own, tagger.scaled(states), "en", tagger.learnt)
        for own, states in zip(sentences, encoded(sentences, encoder), strict=True)
    ]
    alone = torch.cat([torch.cat(tagger.networks[0](each), 1) for each in inputs])
    together = torch.cat(tagger.networks[0](network.Words.joined(inputs)), 1)
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-4)
    assert (1, 2) in [each.words for each in candidates(tagger.networks, inputs)[2]]


def test_annotations_that_a_head_never_learnt_change_nothing(head):
    bare = words("so it took root")
    parsed = [word._replace(tag="VERB", head=2, relation="obj") for word in bare]
    first, second = Tagger.load(head).hits([bare, parsed], WordEncoder(ENCODER), "en", 0)
    assert first and first == second


def test_a_sentence_longer_than_the_encoder_reads_is_read_in_pieces():
    long, half = encoded([words("took root " * 30), words("took root " * 15)], WordEncoder(ENCODER))
    torch.testing.assert_close(long, torch.cat([half, half]), atol=1e-5, rtol=1e-5)


def test_a_word_is_the_mean_of_its_tokens_and_an_empty_one_is_zero():
    spans = [(0, 4), (5, 9), (0, 9), (9, 9)]
    [(took, root, both, empty)] = WordEncoder(ENCODER).encode([("took root", spans)])
    torch.testing.assert_close(both, (took + root) / 2)
    assert took.any() and not empty.any()


def test_calibration_recovers_the_true_odds():
    chance = random.Random(0)
    found = [
        ScoredChain((0, 1), chance.uniform(-6, 6), 0, chance.choice([0, 2])) for _ in range(5000)
    ]
    odds = [math.exp(each.score / 2 - 1 + each.listed) for each in found]
    is_right = [chance.random() < own / (1 + own) for own in odds]
    weights = calibrated(list(zip(found, is_right, strict=True)))
    assert weights == pytest.approx((0.5, -1, 0, 2, 0), abs=0.2)


def test_a_listed_phrase_has_its_owner_in_a_gap():
    listed = HashedLexicon.of_phrases([["pull", "one's", "leg"]])
    assert features_of(words("She pulled my legs"), "en", listed, HashedLexicon()).phrases == {
        (1, 3): 3
    }


def test_a_lexicon_matches_with_gaps_within_reach():
    lexicon = HashedLexicon.of_phrases([["take", "root"], ["take", "a", "walk"]])
    keys = ["take", "a", "long", "walk", "root", *["so"] * 4, "root"]
    assert sorted(chain for chain, _ in lexicon.matches(keys)) == [(0, 1, 3), (0, 4)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--learn"], "needs --out"),
        (["--out", "x"], "--out does nothing on a corpus"),
        (["--learn", "--out", "HEAD"], "already holds a head"),
        (["--learn", "--out", "NEW"], "not a tagged file"),
        (["--model", "HEAD", "--language", "fr"], "the head is for en"),
        (["--model", FIXTURES / "head-2"], "a clonetk tagger is needed"),
        (["--fill", "x"], "Name no corpus"),
    ],
)
def test_refusals(cli, head, saved, tmp_path, arguments, message):
    arguments = [{"HEAD": head, "NEW": tmp_path / "new"}.get(each, each) for each in arguments]
    result = cli("tag", saved(STORY), *arguments)
    assert result.code and message in " ".join(result.stderr.split())
    assert not (tmp_path / "new").exists()


def test_another_encoder_and_a_damaged_head_are_refused(head, saved, tmp_path):
    other = save_frozen_model("roberta", tmp_path / "other")
    with pytest.raises(clonetk.DataError, match="not the encoder"):
        list(clonetk.tag(saved(STORY), model=head, encoder=other, language="en"))
    numbers = shutil.copytree(head, tmp_path / "copy") / "tagger.safetensors"
    numbers.write_bytes(numbers.read_bytes()[:-1] + b"x")
    with pytest.raises(clonetk.DataError, match="damaged"):
        clonetk.tag(saved(STORY), model=numbers.parent)


def test_a_head_of_format_1_tags_as_when_it_was_stored(saved):
    folder = FIXTURES / "tagger-1"
    found = clonetk.tag(saved(STORY), model=folder / "head", encoder=ENCODER, language="en")
    stored = map(json.loads, (folder / "tagged.jsonl").read_text().splitlines())
    for new, old in zip(found, stored, strict=True):
        assert (new["span"], new["gaps"]) == (old["span"], old["gaps"])
        assert new["probability"] == pytest.approx(old["probability"], abs=1e-3)


@pytest.mark.pretrained
def test_the_shipped_head_finds_expressions_and_no_names(saved):
    text = "Mr. John Smith made up his mind at last. He spilled the beans at the railway station."
    found = {record["expression"] for record in clonetk.tag(saved(text))}
    assert found == {"make up mind", "at last", "spill the bean"}
