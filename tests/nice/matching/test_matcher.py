import math
import random
import re

import pytest

from clonetk import find, mask, measure, mine_nice, substitute
from clonetk.core import DataError, UsageError
from clonetk.nice.expressions import checked_entries, expression_id, lexicon_forms
from clonetk.nice.matching import Matcher


@pytest.fixture
def search(tmp_path):
    def run(expression, text, **options):
        (tmp_path / "text.txt").write_text(text, encoding="utf-8")
        options = {"min_words": 0, "lines": "sentences", "language": "en"} | options
        try:
            return list(find([expression], tmp_path / "text.txt", **options))
        except DataError as error:
            assert "the corpus lacks" in str(error)
            return []

    return run


def check(search, expression, lines, **options):
    """Each «span» is found, and nothing else."""
    records = search(expression, re.sub("[«»]", "", "\n".join(lines)), **options)
    found = [record["sentence"][slice(*record["span"])] for record in records]
    assert found == re.findall("«(.*?)»", " ".join(lines))


@pytest.mark.parametrize(
    ("expression", "lines"),
    [
        ("from X to X", ["It spread «from town to town».", "I ran from Rome to Bari."]),
        ("X by X", ["It grew «bit by bit».", "A song by Ann."]),
        (
            "from * to *",
            ["I ran «from Rome to the sea» today.", "Where he is from, to us, is odd."],
        ),
        ("the less ... the less", ["«The less he slept, the less» he ate."]),
        ("as * as", ["It is as one two three four five as."]),
        ("as * as", ["As for him. As for her.", "It is «as good as» new."]),
        ("hit the hay/sack", ["We «hit the hay».", "I «hit the sack».", "Go hit the road."]),
        ("(to) be sure", ["It is, «to be sure», odd.", "Do «be sure» of it."]),
        ("give sb the slip", ["We «give both men the slip».", "I give, sir, the slip."]),
        ("give someone the slip", ["We give him the slip.", "To «give someone the slip»."]),
        ("and/or", ["Tea «and/or» milk and sugar."]),
        ("and / or", ["Tea «and / or» milk and sugar."]),
        ("x ray", ["An «X ray» and a sun ray."]),
        ("is 20/20", ["Hindsight «is 20/20» and he is 20."]),
    ],
)
def test_notation(search, expression, lines):
    check(search, expression, lines)


@pytest.mark.parametrize(
    ("expression", "lines"),
    [
        (
            "take sth for granted",
            ["We «took the old car for granted».", "It is taken for granted."],
        ),
        (
            "lose one's head",
            ["Jo «lost her head».", "He lost and his head fell.", "I lost a head."],
        ),
        ("try someone's patience", ["He «tried old Ann's patience»."]),
    ],
)
def test_inflected_slots(search, expression, lines):
    check(search, expression, lines, inflect=True)


@pytest.mark.parametrize(
    ("expression", "lines"),
    [
        ("bury the hatchet", ["We «buried the old hatchet».", "The «hatchet was buried» at last."]),
        (
            "bury the hatchet",
            ["They buried him, the hatchet too.", "We buried it. The hatchet fell."],
        ),
        ("bury the hatchet", ["He «buried a hatchet» and I «buried a hatchet»."]),
        ("hold at bay", ["She «held the dogs at bay».", "She held a very long dull party at bay."]),
        ("tongue in cheek", ["A «tongue-in-cheek» reply.", "A «tongue - in - cheek» one."]),
        ("to the letter", ["I obey «to the very letter».", "I want to write a letter."]),
        ("make someone's day", ["It «made Tom’s whole day».", "We made a day of it."]),
        ("on the cards", ["It lay on the card-table.", "It is «on the cards»."]),
        ("move the goalposts", ["They «moved the goal posts»."]),
        ("from * to *", ["Where he is from, to us, is odd."]),
    ],
)
def test_loose(search, expression, lines):
    check(search, expression, lines, loose=True)


@pytest.mark.parametrize("how", ["inflect", "loose"])
def test_a_slot_at_an_edge_is_not_any_word(indexed, how):
    cases = {
        "or something": ["Come sooner or later.", "A heron «or something», or rather something."],
        "or sth": ["A heron «or something» big, or the like."],
        "or something like that": ["Ten «or something like that», or more like that."],
        "or someone": ["Ask Jo «or somebody», or her aunt, or him."],
        "something like": ["I like it, and it is «something like» a fox."],
        "do something": ["Do not wait, as we did the rest: Al «did something»."],
        "up to something": ["Go up to London, for Al is «up to something»."],
        "give someone": ["Al gave way, «gave him» a hand and will give up."],
        "one's own": ["They own a van of «their own», and it's own brand."],
        "one's socks off": ["Take socks off, and work «your socks off»."],
        "count on someone": ["We «count on Will», so count on and on, and count on to ten."],
        "go after someone": ["We «went after all» of them, and will go after we eat."],
        "enjoy sth": ["We «enjoyed the film» more than they enjoy or say."],
        "pull the plug on something": ["Al «pulled the plug on the show»."],
    }
    for expression, lines in cases.items():
        index = indexed(re.sub("[«»]", "", " ".join(lines)), language="en")
        found = Matcher(index, how).matches(checked_entries([expression])[0])
        uses = map(index.occurrence, found.first.tolist(), (found.last - found.first + 1).tolist())
        written = [use.sentence[slice(*use.span)] for use in uses]
        assert written == re.findall("«(.*?)»", " ".join(lines)), expression


def test_an_idiom_is_found_loosely_without_the_slot_at_its_edge(search):
    lines = ["The show that they «pulled the plug on» was mine.", "The «plug was pulled on» it."]
    check(search, "pull the plug on something", lines, loose=True)


def test_fillers_are_as_written(search):
    [record] = search("from * to *", "I ran from New York to Bari.")
    assert record["fillers"] == ["New York", "Bari"]
    records = search(
        "take sth for granted", "I took Jo for granted.\nIt was taken for granted.", loose=True
    )
    assert [record["fillers"] for record in records] == [["Jo"], [""]]
    assert "fillers" not in search("ran from", "I ran from it.")[0]


def test_other_languages_inflect(search):
    check(search, "casser sa pipe", ["Il a «cassé sa pipe» hier."], inflect=True, language="fr")
    check(search, "den Faden verlieren", ["Er «verlor den Faden»."], loose=True, language="de")


def test_slots_agree_with_a_regular_expression(indexed):
    rng = random.Random(0)
    lines = [" ".join(rng.choices(["aa", "bb", "cc", "dd"], k=12)) for _ in range(200)]
    matcher = Matcher(indexed("".join(f"{line.capitalize()}.\n" for line in lines)))
    for pattern, reference in [
        ("aa bb/cc dd", r"aa(?= (?:bb|cc) dd)"),
        ("aa X bb X cc", r"aa(?= ((?:\w+ ){1,4})bb \1cc)"),
    ]:
        expected = sum(len(re.findall(reference, line)) for line in lines)
        assert len(matcher.matches(checked_entries([pattern])[0])) == expected > 0


def test_ids_of_plain_expressions_stay_and_patterns_differ():
    listed = [
        "lose one's head",
        "well, well",
        "from X to X",
        "from * to *",
        "from x to x",
        "from to",
    ]
    entries = checked_entries([*listed, "From ... to *"])
    assert [entry.record["expression"] for entry in entries] == listed
    assert len({entry.record["id"] for entry in entries}) == len(listed)
    assert entries[0].record["id"] == expression_id(["lose", "one's", "head"])
    assert entries[1].record["id"] == expression_id(["well", "|", "well"])


def test_a_mined_expression_is_text(search):
    mined = {"id": expression_id(["said", "sb"]), "expression": "said sb", "ranking": "paper"}
    assert len(search(mined, "He said sb and I said no.")) == 1


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("X (and) Y", "no word that must"), ("go " + "a/b " * 9, "256 variants")],
)
def test_a_pattern_that_cannot_be_searched_says_why(pattern, message):
    with pytest.raises(DataError, match=message):
        checked_entries([pattern])


def test_a_lexicon_spells_out_its_choices():
    assert lexicon_forms(["hit the hay/sack", "give sb a hand", "or sth"]) == {
        ("or", "something"),
        ("hit", "the", "hay"),
        ("hit", "the", "sack"),
        ("give", "*", "a", "hand"),
    }


def test_known_idioms_may_have_slots(story):
    records = mine_nice(story, idioms=["as * were"], keep_all=True, top=0, epochs=1)
    assert {r["expression"]: r["category"] for r in records}["as it were"] == "idiom"


@pytest.fixture
def posts(tmp_path):
    rows = [
        "author,label,note,text",
        "Ann,x,n1,Well of course it is.",
        "Bo,y,n2,No of course it is not.",
    ]
    (tmp_path / "posts.csv").write_text("\n".join(rows))
    return tmp_path / "posts.csv"


def test_metadata_never_overwrites_a_field(posts):
    first, second = find([{"expression": "of course", "note": "mine"}], posts)
    assert (first["author"], second["author"]) == ("Ann", "Bo")
    assert (first["note"], first["document_note"], first["document_label"]) == ("mine", "n1", "x")
    assert "label" not in first


def test_where_picks_from_a_stored_index(posts, tmp_path):
    list(find(["of course"], posts))
    [folder] = (path for path in (tmp_path / "cache" / "indexes").iterdir() if path.is_dir())
    assert [r["author"] for r in find(["of course"], index=folder, where="author=bo")] == ["Bo"]
    with pytest.raises(UsageError, match="Name the corpus"):
        list(find(["of course"], index=folder, text_column="note"))


def test_substitute_measures_a_pattern_by_its_commonest_form(mined):
    listed = ["as it were", "as * were", "as * zebra"]
    plain, pattern, absent = substitute(listed, index=mined[0]["index"], semantic=False)
    assert pattern["measured_form"] == "as it were"
    assert (pattern["count"], pattern["naturalness"]) == (plain["count"], plain["naturalness"])
    assert (absent["count"], absent["measured_form"]) == (0, None)


def test_substitute_drops_the_signals_of_another_corpus(story, mined, tmp_path):
    other = tmp_path / "other.txt"
    other.write_text(story.read_text() + " One more sentence.")
    signals = {"pmi", "dispersion", "example", "score"}
    assert signals <= substitute(mined[:1], corpus=story, semantic=False)[0].keys()
    assert not signals & substitute(mined[:1], corpus=other, semantic=False)[0].keys()


def test_a_corpus_lends_its_own_lemmas(tmp_path):
    sentences = ["zarbit:zorb ixen:ix", "zurb:zorb ja:ja ixa:ix", "zarbo:zarbo ixen:ix"]
    lines = [
        "".join(
            "\t".join([str(number), *word.split(":"), *"_______"]) + "\n"
            for number, word in enumerate(sentence.split(), 1)
        )
        for sentence in sentences
    ]
    (tmp_path / "a.conllu").write_text("\n".join(lines))

    def found(**options):
        records = find(["zorb ixen"], tmp_path / "a.conllu", min_words=0, language="eu", **options)
        return [record["sentence"][slice(*record["span"])] for record in records]

    assert found(inflect=True) == ["zarbit ixen"]
    assert found(loose=True) == ["zarbit ixen", "zurb ja ixa"]


def test_a_french_reflexive_verb_is_found_in_any_person(search):
    lines = ["Je «me rends compte» de tout.", "Il «s'est rendu compte».", "Il lui rend compte."]
    check(search, "se rendre compte", lines, loose=True, language="fr")


@pytest.mark.parametrize(
    ("expression", "lines"),
    [
        ("for keeps", ["I hid, for I kept goats.", "It is «for keeps»."]),
        ("see the light", ["I saw that the light was on.", "She «saw the true light»."]),
        ("to the letter", ["Ann sent to us a letter.", "Obey it «to the very letter»."]),
        ("get the better of", ["We got a good view of it.", "Fear «got the better of» me."]),
        ("look to", ["I look forward to it.", "We «looked to» Jo."]),
        ("say what", ["What did you say?", "You «said what»?"]),
        ("for the time being", ["For a time it was calm.", "Stay «for the time being»."]),
    ],
)
def test_words_of_other_phrases_make_no_loose_match(search, expression, lines):
    check(search, expression, lines, loose=True)


@pytest.mark.parametrize(
    "pattern",
    [
        *("*.ness", "walk.*", r"\w+ly", "colou?r", "?at", "(a|b) c"),
        *("[Hh]and", "[a-z] b", "so+ good", "^the end", "the end$", "a [] b", "very{2} good"),
        *("[pos=ADJ] eye", '[lemma!="go"] on', "[ADJ] eye", "_JJ eye", "eye_NN1", "eye/NN"),
        *("[v*] up", 'go" "on', "<s> well", "(very)? good", "a ((b) c)", "look + ing", "a [b c"),
    ],
)
def test_the_notation_of_other_tools_is_refused(pattern):
    with pytest.raises(DataError, match="patterns do not allow"):
        checked_entries([pattern])
    with pytest.raises(DataError, match="patterns do not allow"):
        lexicon_forms([pattern])
    with pytest.raises(DataError, match="patterns do not allow"):
        list(mask([{"idiom": pattern, "sentence": "A good eye."}]))


def test_ordinary_punctuation_is_not_taken_for_it():
    listed = [
        "what gives?",
        "C++ code",
        "$5 bill",
        "*'s fault",
        "越*越",
        "either...or",
        "TAKE_PART",
    ]
    listed += ["ask [sb] out", "<thing>'s end", "sich (Dat.) Mühe geben", "100% sure", 'say "no"']
    assert len(checked_entries(listed)) == len(listed)


def test_letters_may_be_optional(search):
    check(search, "off colo(u)r", ["It is «off colour» or «off color».", "It is off colo u r."])
    check(search, "bean(s)", ["One «bean», two «beans»."])


@pytest.mark.parametrize(
    ("language", "how", "expressions", "lines"),
    [
        (
            "de",
            "loose",
            [
                "jemanden hinters Licht führen",
                "jdn. hinters Licht führen",
                "j-n hinters Licht führen",
            ],
            ["Er «führte uns hinters Licht».", "Man will Anna «hinters Licht führen»."],
        ),
        (
            "de",
            "inflect",
            ["jemandem helfen", "jdm. helfen", "jmdm. [Dat.] helfen"],
            [
                "Ich will dir nicht «helfen».",
                "Er hat dem Kind «geholfen».",
                "Das wird bald helfen.",
            ],
        ),
        (
            "de",
            "inflect",
            ["in jemandes Namen", "in jds. Namen"],
            ["Er kam «in meinem Namen» und «in Annas Namen».", "Es liegt in dem Namen."],
        ),
        ("de", "inflect", ["an etw. zweifeln"], ["Wir haben «am Plan gezweifelt»."]),
        ("de", "inflect", ["seinen Hut nehmen"], ["Ich habe «meinen Hut genommen»."]),
        ("de", "loose", ["so etwas"], ["Wer tut «so etwas»?", "Sie ist so klug."]),
        ("de", "loose", ["etwas später"], ["Er kam «etwas später», Tage später."]),
        ("de", "inflect", ["ins Gras beißen"], ["Er hat «ins Gras gebissen»."]),
        ("de", "inflect", ["zur Feder greifen"], ["Als sie «zur Feder griff», war es Nacht."]),
        (
            "fr",
            "loose",
            ["tendre un piège à quelqu’un", "tendre un piège à qn", "tendre un piège à qqn/qch"],
            ["Il «tend un piège au» roi.", "On lui a «tendu un piège» hier."],
        ),
        ("fr", "loose", ["avoir honte de qch"], ["Il en «a honte».", "Elle a honte, et pleure."]),
        ("es", "loose", ["tomar el pelo a algn"], ["Quiere «tomarle el pelo».", "Toma el pelo."]),
        ("fr", "inflect", ["aider qn"], ["Il «aide» son frère, et aide à tout."]),
        (
            "fr",
            "loose",
            ["quelque chose comme"],
            ["C'est «quelque chose comme» lui, fort comme lui."],
        ),
        (
            "es",
            "loose",
            ["dar la lata a alguien", "dar la lata a algn"],
            ["Siempre «da la lata al» vecino.", "Me «dio la lata».", "Va a «darle la lata»."],
        ),
        ("es", "loose", ["o algo así"], ["Diez «o algo así», o dicho así."]),
        ("es", "inflect", ["darse prisa"], ["«Se dio prisa», y debo «darme prisa».", "Da prisa."]),
        (
            "pt",
            "inflect",
            ["dar-se conta de algo"],
            ["Ele «deu-se conta do» erro e «se deu conta de» tudo."],
        ),
        ("pt", "inflect", ["deixar alguém na mão"], ["Ele «deixou o amigo na mão»."]),
        (
            "it",
            "inflect",
            ["prendere qualcuno in giro", "prendere qcn. in giro"],
            ["Ha «preso suo fratello in giro»."],
        ),
        (
            "nl",
            "loose",
            ["iemand in de maling nemen", "iem. in de maling nemen"],
            ["Zij «nam hem in de maling».", "Hij wil ons «in de maling nemen»."],
        ),
        ("nl", "loose", ["iets anders"], ["Dat is «iets anders», heel anders."]),
        ("en", "loose", ["algo trading"], ["It is «algo trading», or day trading."]),
        ("en", "loose", ["qc check"], ["Run a «QC check», or a spot check."]),
    ],
)
def test_each_language_has_its_placeholders(search, language, how, expressions, lines):
    for expression in expressions:
        check(search, expression, lines, language=language, **{how: True})


@pytest.mark.parametrize(
    ("language", "expression", "lines"),
    [
        (
            "de",
            "jemanden hinters Licht führen",
            [
                "Da «führte der alte Wirt seine Gäste wieder einmal hinters Licht».",
                "Er «führte uns, wie immer, hinters Licht».",
                "Er «führt Freund und Feind hinters Licht» und lacht.",
                "Es ist leicht, ihn «hinters Licht zu führen».",
                "Er führte das Pferd fort und trat dann leise hinters Licht.",
                "Er führte das Pferd fort, sie trat hinters Licht.",
            ],
        ),
        ("de", "Mut haben", ["Sie «hatte an dem Tag keinen Mut».", "Sie hat es mit Mut getan."]),
        ("de", "sich aus dem Staub machen", ["Weil er «sich noch vor Tag aus dem Staub machte»."]),
        (
            "de",
            "den Ton angeben",
            ["Sie «gab dort den Ton an».", "Sie gab den Ton an ihn weiter.", "Er gab den Ton."],
        ),
        ("de", "von Herzen", ["Es kam «von Herzen».", "Die Herzen von Tausenden schlugen."]),
        ("de", "Recht behalten", ["Er hat «recht behalten» und «behält Recht»."]),
        ("de", "ins Wort fallen", ["Er «fiel ihr in's Wort».", "Er ist ihr «in’s Wort gefallen»."]),
        ("de", "jemand(en) zur Rede stellen", ["Er «stellte ihn zur Rede»."]),
        ("de", "jn. zur Rede stellen", ["Er «stellte ihn zur Rede»."]),
        (
            "es",
            "echar de menos a alguien",
            ["La «echaba mucho de menos».", "Va a «echarlo de menos»."],
        ),
        ("es", "dar la razón a alguien", ["Le «dio la razón».", "Eso da la razón del caso."]),
        ("nl", "de draad oppakken", ["Hij «pakte de volgende dag de draad op»."]),
        ("it", "prendere qcn. in giro", ["«Prese Maria in giro»."]),
        ("fr", "prendre la fuite", ["Pourquoi «prirent-ils la fuite»?"]),
        ("pt", "dar uma mão a alguém", ["«Deu-lhe uma mão»."]),
        ("en", "give sb. the slip", ["We «gave him the slip»."]),
    ],
)
def test_an_idiom_is_found_in_its_language_s_clauses(search, language, expression, lines):
    check(search, expression, lines, language=language, loose=True)


def test_association_leaves_out_words_that_only_look_like_the_expression_s(tmp_path):
    def measured(verb):
        lines = ["Wir wollen Fragen stellen.", "Er hat Fragen gestellt.", "Sie hat viele Fragen."]
        lines += [f"Wer will {verb} stellen wir fest.", f"Sie {verb} ihn."]
        (path := tmp_path / f"{verb}.txt").write_text("\n".join(lines), encoding="utf-8")
        [record] = measure(["Fragen stellen"], path, language="de", inflect=True)
        return record["count"], record["mi"], record["log_likelihood"]

    # There are 21 words, with "Fragen" three times and a form of "stellen" three times.
    assert measured("fragen")[:2] == (2, pytest.approx(math.log2(2 * 21 / (3 * 3))))
    assert measured("fragen") == measured("singen")


def test_association_counts_a_possessive_of_any_person(tmp_path):
    (path := tmp_path / "text.txt").write_text("Ich will meinen Hut nehmen.", encoding="utf-8")
    [record] = measure(["seinen Hut nehmen"], path, language="de", inflect=True)
    assert record["mi"] == pytest.approx(math.log2(5 * 5))


def test_a_word_that_is_a_placeholder_in_another_language_has_association(tmp_path):
    (path := tmp_path / "text.txt").write_text("We ran a qc check.", encoding="utf-8")
    [record] = measure(["qc check"], path, language="en")
    assert record["mi"] == pytest.approx(math.log2(5))


def test_a_placeholder_in_full_is_a_word_in_an_exact_search(search):
    lines = ["Man soll «jemanden fragen».", "Man soll ihn fragen."]
    check(search, "jemanden fragen", lines, language="de")
    check(
        search,
        "jdn. fragen",
        ["Man soll jemanden «fragen».", "Man soll ihn «fragen»."],
        language="de",
    )


def test_mask_reads_placeholders():
    uses = {
        ("de", "jdn. hinters Licht führen"): "Er «führte uns hinters Licht».",
        ("fr", "prendre quelqu'un au mot"): "Il l'a «pris au mot» hier.",
        ("es", "darse prisa"): "Ana «se dio prisa» ayer.",
        (None, "ZU FUSS"): "Wir gehen «zu Fuß» heim.",
        ("el", "στο τέλος"): "ΗΡΘΕ «ΣΤΟ ΤΕΛΟΣ» ΧΘΕΣ.",
    }
    for (language, idiom), marked in uses.items():
        row = {"idiom": idiom, "sentence": re.sub("[«»]", "", marked)}
        [example] = mask([row], language=language)
        assert f"«{example['target']}»" in marked


@pytest.mark.parametrize(
    ("expression", "lines"),
    [
        ("Fragen stellen", ["Wir wollen «Fragen stellen».", "Sie fragen und stellen sich an."]),
        ("auf dem Weg bleiben", ["Sie «blieb auf dem Weg».", "Er blieb auf dem Fest weg."]),
        ("Fragen stellen", ["wir wollen «fragen stellen».", "WIR WOLLEN «FRAGEN STELLEN»."]),
        ("Kalte Füße bekommen", ["Er hat «kalte Füße bekommen»."]),
        ("im Regen stehen", ["Als er «im Regen stand».", "Er baute im Regen Stand und Zelt auf."]),
    ],
)
def test_capitals_tell_german_nouns(search, expression, lines):
    check(search, expression, lines, loose=True, language="de")


@pytest.mark.parametrize("how", ["inflect", "loose"])
def test_lemmas_and_tags_count_where_they_stand(tmp_path, how):
    def found(expression, language, *sentences):
        lines = [
            "".join(
                "\t".join([str(number), *word.split(":"), *"______"]) + "\n"
                for number, word in enumerate(sentence.split(), 1)
            )
            for sentence in sentences
        ]
        (path := tmp_path / f"{language}.conllu").write_text("\n".join(lines), encoding="utf-8")
        return [r["sentence"] for r in find([expression], path, language=language, **{how: True})]

    assert found(
        "Fragen stellen",
        "de",
        "Fragen:fragen:VERB stellt:stellen:VERB bloß:bloß:ADV",
        "wer:wer:PRON fragen:Frage:NOUN stellt:stellen:VERB",
    ) == ["wer fragen stellt"]
    assert found(
        "den Ton angeben",
        "de",
        "Er:er:PRON gab:geben:VERB den:der:DET Ton:Ton:NOUN an:an:ADP",
        "Sie:sie:PRON gab:angeben:VERB den:der:DET Ton:Ton:NOUN an:an:ADP",
        "den:der:DET Ton:Ton:NOUN angegeben:angeben:VERB",
    )[:-1] == (["Er gab den Ton an", "Sie gab den Ton an"] if how == "loose" else [])
    assert found(
        "leave the room",
        "en",
        "We:we:PRON left:leave:VERB the:the:DET room:room:NOUN",
        "Among:among:ADP leaves:leaf:NOUN the:the:DET room:room:NOUN",
        "On:on:ADP leaves:leave:NOUN the:the:DET room:room:NOUN",
    ) == ["We left the room"]


def test_a_graded_quantity_counts_as_little_more_than_a_word(search):
    lines = ["We «pulled far too many strings».", "I «pull so few strings»."]
    check(search, "pull strings", [*lines, "I pulled very hard old red strings."], loose=True)


@pytest.mark.parametrize(
    ("expression", "sentence"),
    [
        ("bury the hatchet", "We buried the «rusty» hatchet."),
        ("bury the hatchet", "We buried a «dull» hatchet."),
        ("bury the hatchet", "The hatchet «was» buried."),
        ("rock the boat", "They rocked «all» the «“small”» boats."),
        ("give sb the slip", "We gave «the men» the slip."),
        ("give sb the slip", "We gave «the men» the «final» slip."),
        ("try someone's patience", "He tried «Ann's» patience."),
        ("try someone's patience", "He tried my patience."),
        ("try someone's patience", "He tried my «great» patience."),
        ("tongue in cheek", "A tongue-in-cheek reply."),
        ("from * to *", "I ran from Rome to Bari."),
    ],
)
def test_gaps_are_the_words_that_are_not_the_expressions(search, expression, sentence):
    [record] = search(expression, re.sub("[«»]", "", sentence), loose=True)
    gaps = [record["sentence"][slice(*gap)] for gap in record.get("gaps", ())]
    assert gaps == re.findall("«(.*?)»", sentence)


@pytest.mark.parametrize(
    ("given", "advice"), [({}, "try --inflect"), ({"inflect": True}, "try --loose")]
)
def test_no_error_advises_a_flag_that_was_given(posts, given, advice):
    with pytest.raises(DataError, match=advice):
        list(find(["at sea"], posts, language="en", **given))
    with pytest.raises(DataError, match=r"Check the list\."):
        list(find(["at sea"], posts, language="en", loose=True, **given))
