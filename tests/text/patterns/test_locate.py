import csv
import json
import unicodedata

import nltk
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clonetk import DataError, UsageError
from clonetk.text.lemmas import lemmas
from clonetk.text.patterns.locate import _nltk_tools, locate, locate_with_nltk


def marked(sentence, idiom):
    span = locate(sentence, idiom)
    return span and f"{sentence[: span[0]]}«{sentence[slice(*span)]}»{sentence[span[1] :]}"


@pytest.mark.parametrize(
    ("idiom", "expected"),
    [
        ("spill_bean", "Who «spilt the beans»?"),
        ("spill the beans", "He's «spillin' all the juicy beans» again."),
        ("spill the beans", "By noon the «beans had been spilled»."),
        ("spill the beans", "The «beans that Ann spilled» were old news."),
        ("spill the beans", "Spill the tea first, then «spill the beans»."),
        ("spill the beans", "If you «spill the beans», I will spill the beans too."),
        ("spill the beans", "A <mask> «SPILLED THE BEANS» </s> [/bold]."),
        ("go_banana", "The crowd «went bananas»."),
        ("move_goalpost", "They «moved the goal posts»."),
        ("on board", "Is she «onboard» with it?"),
        ("curry favour", "He «curried favor» with them."),
        ("call_bluff", "At last «their bluff was called»."),
        ("pull someone's leg", "She’s «pulling Mr. Smith’s leg»."),
        ("break someone's heart", "Then «Ann's heart was broken»."),
        ("lose one's temper", "I never «lost my temper»."),
        ("hold your tongue", "Tom «held his tongue»."),
        ("take [someone] for a ride", "We «took our old boss for a ride»."),
        ("give (someone) the slip", "She «gave both guards the slip»."),
        ("give s.o. the creeps", "It «gives me the creeps»."),
        ("take X for granted", "He «took her for granted»."),
        ("keep an eye on sb/sth", "«Keep an eye on» the soup."),
        ("or something", "Sooner or later we saw a heron «or something»."),
        ("something like", "I like it, as it is «something like» a fox."),
        ("do something", "I did not wait, but «did something»."),
        ("one's own", "They own a van of «their own»."),
        ("give someone", "Al gave up, and «gave him» a hand."),
        ("give someone", "Al gave up, and «gave» Ann a hand."),
        ("pull the plug on something", "Al «pulled the plug on» the show."),
        ("pull oneself together", "Do «pull yourself together»."),
        ("hit the hay/sack", "Time to «hit the sack»."),
        ("let off steam", "Jo «let some steam off»."),
        ("put one's foot down", "Gran «put down her foot»."),
        ("be in hot water", "We were «in hot water»."),
        ("not give a fig", "I don't «give a fig»."),
        ("a piece of cake", "It was «a piece of cake»."),
        ("tongue in cheek", "A «tongue - in - cheek» reply."),
        ("beggars can't be choosers", "Well, «beggars ca n't be choosers» ."),
        ("नाक कटवा", "उसने अपनी «नाक कटवा» दी।"),
        ("画蛇添足", "他这是«画蛇添足»。"),
        ("poser un lapin à", unicodedata.normalize("NFD", "Éric va «poser un lapin à» Zoé.")),
        ("break the ice", "We «broke\u00a0the\nice»."),
        ("break the ice", "word " * 300 + "«broke the ice»"),
    ],
)
def test_locates(idiom, expected):
    assert marked(expected.replace("«", "").replace("»", ""), idiom) == expected


@pytest.mark.parametrize(
    ("idiom", "sentence"),
    [
        ("kick the bucket", "She kicked the ball. The bucket fell."),
        ("kick the bucket", "She kicked the door and filled a bucket."),
        ("kick the bucket", "A kickback from the buckets."),
        ("in the end", "We met in the park at the end."),
        ("on the ball", "He is off the ball."),
        ("or something", "Come sooner or later."),
        ("or sb", "Come sooner or later."),
        ("something like", "I like it."),
        ("do something", "I did not wait."),
        ("one's own", "They own a van."),
        ("give someone", "Never give up."),
        ("???", "What???"),
    ],
)
def test_does_not_invent_a_span(idiom, sentence):
    assert locate(sentence, idiom) is None


def test_limits():
    with pytest.raises(DataError, match="limit of 10,000 words"):
        locate("broke the ice " * 3400, "break_ice")
    with pytest.raises(DataError, match="limit of 40 words"):
        locate("word", "word " * 41)


FILLER = st.lists(
    st.sampled_from(["Zoé", "e\u0301te\u0301", "🙂", "<mask>", "snake_case", "नाक", ","])
)


@given(FILLER, st.sampled_from(["break", "broke", "Breaking", "BROKEN"]), FILLER)
def test_the_span_is_right_whatever_surrounds_it(before, verb, after):
    left, phrase = " ".join([*before, ""]), f"{verb} the ice"
    span = locate(" ".join([left + phrase, *after]), "break_ice")
    assert span == (len(left), len(left) + len(phrase))


@given(*[st.text("ab '’s()[]/_.-nthe", max_size=24)] * 2)
def test_any_span_lies_in_its_sentence(sentence, idiom):
    span = locate(sentence, idiom)
    assert span is None or 0 <= span[0] < span[1] <= len(sentence)


def test_lemmas_give_every_reading_and_guess_at_unknown_words():
    assert lemmas("Lay") == {"lay", "lie"}
    assert lemmas("goalposts") == {"goalposts", "goalpost"}
    assert lemmas("Straße") == {"straße"}


def test_spans_of_real_verb_noun_idioms(shared):
    with open(shared / "vnc.gold.jsonl", encoding="utf-8") as file:
        gold = {record["id"]: tuple(record["span"]) for record in map(json.loads, file)}
    with open(shared / "vnc.csv", encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["id"] in gold]
    spans = {row["id"]: locate(row["sentence"], row["idiom"]) for row in rows}
    assert None not in spans.values()
    assert sum(spans[name] == gold[name] for name in gold) / len(gold) >= 0.995


@pytest.mark.parametrize(
    ("idiom", "language", "expected"),
    [
        ("fly off the handle", None, "He «ﬂew oﬀ the handle»."),
        ("ılık su", None, "«Ilık su» içti."),
        ("ipe un sermek", "tr", "«İpe un serdi» yine."),
        ("give them hell", None, "Go and «give 'em hell»."),
        ("jeter l'éponge", "fr", "Elle a «jeté l’éponge» hier."),
        ("den Faden verlieren", "de", "Er «verlor den Faden» sofort."),
        ("estirar la pata", "es", "Ayer «estiró la pata»."),
        ("สีซอให้ควายฟัง", None, "เขาชอบ«สีซอให้ควายฟัง»อยู่เสมอ"),
    ],
)
def test_other_spellings_and_languages(idiom, language, expected):
    sentence = expected.replace("«", "").replace("»", "")
    assert locate(sentence, idiom, language) == (expected.index("«"), expected.index("»") - 1)


def test_repeated_words_and_accents_are_answered_or_refused():
    assert locate("run " * 500, "run " * 40) == (0, 159)
    with pytest.raises(DataError, match="50,000 places"):
        locate("run " * 9000, "run " * 40)
    assert locate("Break the ice a" + "\u0301\u0323" * 100_000, "break the ice") == (0, 13)


class Tagger:
    def tag(self, words):
        return [(word, {"broke": "VBD", "ice": "NN"}.get(word, "JJ")) for word in words]


def test_with_nltk_a_tagged_pair_beats_a_nearer_one(monkeypatch):
    def lemmatise(word, part):
        return {"broke": "break"}.get(word, word)

    monkeypatch.setattr("clonetk.text.patterns.locate._nltk_tools", lambda: (Tagger(), lemmatise))
    assert locate_with_nltk("We broke the ice break", "break_ice") == (3, 16)
    assert locate_with_nltk("We broke the cup", "break_ice") is None


def test_nltk_finds_only_verb_noun_idioms():
    with pytest.raises(DataError, match="--locator rules"):
        locate_with_nltk("At the end of the day", "at the end of the day")


def test_missing_nltk_data_names_the_download(monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [])
    _nltk_tools.cache_clear()
    with pytest.raises(UsageError, match=r"nltk\.downloader"):
        locate_with_nltk("We broke the ice", "break_ice")
