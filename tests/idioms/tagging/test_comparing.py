"""PARSEME's measures, on sets and on files, against values computed by hand."""

import pytest

import clonetk
from clonetk.idioms.tagging.comparing import MatchCounts

WORDS = "1 She she|2 took take|3 a a|4 walk walk|5 and and|6 a a|7 bath bath"
FRENCH = "1 Il il|2 fait faire|3-4 du _|3 de de|4 le le|5 sport sport"


def cupt(*sentences):
    """Each sentence is its words, as `ID FORM LEMMA` with bars between, and their tags."""
    text = ""
    for words, tags in sentences:
        for word, tag in zip(words.split("|"), tags.split(), strict=True):
            text += "\t".join([*word.split(), *"_" * 7, tag]) + "\n"
        text += "\n"
    return text


@pytest.fixture
def files(tmp_path):
    def write(**texts):
        for name, text in texts.items():
            (tmp_path / name).write_text(text)
        return [tmp_path / name for name in texts]

    return write


def test_tokens_are_paired_for_the_most_overlap_and_not_greedily():
    # Pairing the two largest shares 3 words, and leaves none. Across, they share 2 and 2.
    gold = {frozenset({0, 1, 2, 3, 4}), frozenset({5, 6})}
    predicted = {frozenset({0, 1, 2, 5, 6}), frozenset({3, 4})}
    agreement = MatchCounts()
    agreement.add_tokens(gold, predicted)
    assert agreement == MatchCounts(gold=7, predicted=7, shared=4)


def test_gaps_overlaps_and_multiword_tokens(cli, files):
    paths = files(
        gold=cupt((WORDS, "* 1:LVC;2:LVC * 1 * * 2"), (FRENCH, "* 1:LVC * 1 * 1")),
        predicted=cupt((WORDS, "* 1:VID * 1 * * *"), (FRENCH, "* 1:LVC * 1 1 1")),
        seen=cupt(("1 Walks walk|2 taken take", "1:LVC 1")),
    )
    [scores] = cli("evaluate", paths[1], "--gold", paths[0], "--seen", paths[2]).records
    del scores["signature"], scores["file"]
    assert scores == pytest.approx(
        {"mwe_precision": 1 / 2, "mwe_recall": 1 / 3, "mwe_f1": 2 / 5}
        | {"token_precision": 5 / 6, "token_recall": 5 / 7, "token_f1": 10 / 13}
        | {"unseen_precision": 0, "unseen_recall": 0, "unseen_f1": 0, "unseen_expressions": 2}
        | {"gold_expressions": 3, "predicted_expressions": 2, "sentences": 2}
    )


def test_a_score_of_nothing_is_null(files):
    gold, empty = files(gold=cupt((WORDS, "* 1:V * 1 * * *")), empty=cupt((WORDS, "* " * 7)))
    scores = clonetk.evaluate_tags(empty, gold, seen=gold)
    assert [scores[name] for name in ("mwe_precision", "mwe_f1", "unseen_f1")] == [None, 0, None]
    with pytest.raises(clonetk.DataError, match="marks no expression"):
        clonetk.evaluate_tags(gold, empty)


def test_bio_is_seen_in_any_form_and_a_literal_use_is_no_expression(files):
    gold, predicted, seen = files(
        gold="took\tB-X\nroot\tI-X\nat\tB-X\nlast\tI-X\nin\tB-LITERAL\nsoil\tI-LITERAL\n",
        predicted="took\tB-X\nroot\tI-X\nat\tO\nlast\tO\nin\tO\nsoil\tO\n",
        seen="It\tO\ntakes\tB-X\nroot\tI-X\n",
    )
    scores = clonetk.evaluate_tags(predicted, gold, seen=seen, language="en")
    assert (scores["mwe_recall"], scores["unseen_expressions"], scores["unseen_f1"]) == (0.5, 1, 0)


def test_the_case_of_a_lemma_counts(files):
    gold, seen = files(
        gold=cupt((WORDS, "* 1:V * 1 * * *")), seen=cupt(("1 take take|2 Walk Walk", "1:V 1"))
    )
    assert clonetk.evaluate_tags(gold, gold, seen=seen)["unseen_expressions"] == 1


def test_files_with_and_without_lemmas_are_compared_by_the_dictionarys(files):
    bio, marked = files(
        bio="lost\tB-X\nher\tI-X\nhead\tI-X\n",
        marked=cupt(("1 loses lose|2 his he|3 head head", "1:V 1 1")),
    )
    for gold, seen in [(bio, marked), (marked, bio)]:
        scores = clonetk.evaluate_tags(gold, gold, seen=seen, language="en")
        assert scores["unseen_expressions"] == 0


def test_a_sentence_that_nobody_annotated_is_not_scored(files):
    marked, none, blank = (WORDS, "* 1:V * 1 * * *"), (WORDS, "* " * 7), (WORDS, "_ " * 7)
    gold, predicted = files(gold=cupt(marked, none, blank), predicted=cupt(*[marked] * 3))
    scores = clonetk.evaluate_tags(predicted, gold)
    assert (scores["sentences"], scores["mwe_precision"]) == (2, 0.5)


@pytest.mark.parametrize(
    ("tags", "sentences", "precision"),
    [
        (["* 1:V * 1 * * *", "_ " * 7], 1, 1),
        (["_ 1:V _ 1 _ _ _", "_ " * 7], 2, 1 / 2),
        (["_ 1:V _ 1 _ _ _", "_ " * 7, "_ 1:NotMWE _ 1 _ _ _"], 3, 1 / 3),
    ],
)
def test_only_a_star_shows_that_an_underscore_is_no_annotation(files, tags, sentences, precision):
    gold, predicted = files(
        gold=cupt(*[(WORDS, own) for own in tags]),
        predicted=cupt(*[(WORDS, "* 1:V * 1 * * *")] * len(tags)),
    )
    scores = clonetk.evaluate_tags(predicted, gold)
    assert (scores["sentences"], scores["mwe_precision"]) == (sentences, precision)


def test_a_blind_file_is_no_prediction(files):
    gold, blind = files(gold=cupt((WORDS, "* 1:V * 1 * * *")), blind=cupt((WORDS, "_ " * 7)))
    with pytest.raises(clonetk.DataError, match="blind file"):
        clonetk.evaluate_tags(blind, gold)


def test_a_column_of_tags_is_named(cli, files):
    [gold] = files(gold="took\tB-X\tO\nroot\tI-X\tO\nhere\tO\tO\n")
    assert cli("evaluate", gold, "--gold", gold, "--tags-column", "2").records[0]["mwe_f1"] == 1


@pytest.mark.parametrize(
    ("sentences", "message"),
    [
        (
            [WORDS, WORDS.replace("4 walk", "4 stroll")],
            'predicted, line 12.*"stroll".*gold, line 12',
        ),
        ([WORDS, WORDS + "|8 . ."], "predicted, line 16.*gold, line 15 has the sentence's end"),
        ([WORDS], "gold, line 9.*predicted file ends"),
        ([WORDS] * 3, "predicted, line 17.*gold file ends"),
    ],
)
def test_files_that_differ_are_refused_at_the_first_place(files, sentences, message):
    gold, predicted = files(
        gold=cupt(*[(WORDS, "* 1:V * 1 * * *")] * 2),
        predicted=cupt(*[(words, "* " * len(words.split("|"))) for words in sentences]),
    )
    with pytest.raises(clonetk.DataError, match=message):
        clonetk.evaluate_tags(predicted, gold)
