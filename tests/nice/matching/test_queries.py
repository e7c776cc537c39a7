import random
from fnmatch import fnmatch

import pytest

from clonetk import find, mask, measure, substitute
from clonetk.core.errors import DataError, UsageError
from clonetk.corpus.index import Index
from clonetk.nice.expressions import checked_entries, lexicon_forms
from clonetk.nice.mining.filters import Filters
from clonetk.text.patterns.locate import locate

WORDS = [
    ("hand", "hand", "NOUN", "NN"),
    ("hands", "hand", "NOUN", "NNS"),
    ("hands", "hand", "VERB", "VBZ"),
    ("handsome", "handsome", "ADJ", "JJ"),
    ("left", "left", "ADJ", "JJ"),
    ("left", "leave", "VERB", "VBD"),
    ("leaves", "leaf", "NOUN", "NNS"),
    ("leaves", "leave", "VERB", "VBZ"),
    ("kindness", "kindness", "NOUN", "NN"),
    ("the", "the", "DET", "DT"),
]
TESTS = {
    "hand*": lambda word, lemma, upos: fnmatch(word, "hand*"),
    "*NESS": lambda word, lemma, upos: word.endswith("ness"),
    "l*s/the": lambda word, lemma, upos: word in ("leaves", "the"),
    "left": lambda word, lemma, upos: word == "left",
    '[word="h.*s|the"]': lambda word, lemma, upos: word in ("hands", "the"),
    "[lemma=hand]": lambda word, lemma, upos: lemma == "hand",
    '[ lemma = "leave" ]': lambda word, lemma, upos: lemma == "leave",
    "[lemma='lea.*']": lambda word, lemma, upos: lemma.startswith("lea"),
    "[upos=ADJ]": lambda word, lemma, upos: upos == "ADJ",
    '[upos="NOUN|DET"]': lambda word, lemma, upos: upos in ("NOUN", "DET"),
    "[lemma=hand & upos=noun]": lambda word, lemma, upos: (lemma, upos) == ("hand", "NOUN"),
}
PLAIN = """She left the room and took his cold hand.
The leaves fell on the left side of the road.
He leaves his hands in his pockets, and hands me a handsome box.
They had a hand in it, and had taken the final plunge.
We don't shake dirty hands.
"""


def conllu(path, sentences, tag=2):
    lines = (
        "".join(f"{n}\t{w[0]}\t{w[1]}\t{w[tag]}\t_\t_\t_\t_\t_\t_\n" for n, w in enumerate(own, 1))
        for own in sentences
    )
    (path / "a.conllu").write_text("\n".join(lines) + "\n")
    return path / "a.conllu"


def marked(pattern, corpus, **how):
    return [r["sentence"][slice(*r["span"])] for r in find([pattern], corpus, **how)]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "a.txt"
    path.write_text(PLAIN)
    return path


@pytest.mark.parametrize(("seed", "tag"), [(0, 2), (1, 2), (2, 3)])
def test_a_tagged_corpus_gives_what_brute_force_does(tmp_path, seed, tag):
    rng = random.Random(seed)
    sentences = [rng.choices(WORDS, k=rng.randint(1, 9)) for _ in range(80)]
    patterns = {(name,) for name in TESTS if "/" not in name}
    patterns |= {tuple(rng.choices(list(TESTS), k=rng.randint(2, 3))) for _ in range(40)}
    expected = {
        " ".join(pattern): [
            (" ".join(w[0] for w in own), sum(len(w[0]) + 1 for w in own[:at]))
            for own in sentences
            for at in range(len(own) - len(pattern) + 1)
            if all(TESTS[name](*w[:3]) for name, w in zip(pattern, own[at:], strict=False))
        ]
        for pattern in sorted(patterns)
    }
    corpus, found = conllu(tmp_path, sentences, tag), {pattern: [] for pattern in expected}
    for record in find(expected, corpus, language="en"):
        found[record["expression"]].append((record["sentence"], record["span"][0]))
    assert found == expected
    counts = {r["expression"]: r["count"] for r in measure(expected, corpus, language="en")}
    assert counts == {pattern: len(uses) for pattern, uses in expected.items()}


def test_association_is_that_of_the_words_that_fit(tmp_path):
    left, hand, hands, the = WORDS[4], WORDS[0], WORDS[1], WORDS[-1]
    corpus = conllu(tmp_path, [[left, hand], [left, hands], [the, hands], [WORDS[5], hand]])
    [record] = measure(["[upos=ADJ] [lemma=hand]"], corpus, language="en")
    # Two pairs, two adjectives and four hands in eight words: log2(2 * 8 / (2 * 4)).
    assert (record["count"], record["mi"]) == (2, pytest.approx(1))


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("hands*", ["hands", "hands", "handsome", "hands"]),
        ("[lemma=leave] *", ["left the room", "leaves his hands"]),
        ("[lemma=leave] X", ["left the room", "leaves his hands"]),
        ("[lemma=leaf]", ["leaves"]),
        ("[upos=ADJ] [lemma=hand]", ["cold hand", "dirty hands"]),
        ('[upos="ADJ"] "hand"', ["cold hand"]),
        ("[upos=ADJ]", ["cold", "left", "handsome", "final", "dirty"]),
        ("[lemma=hand & upos=VERB] me", ["hands me"]),
        ("[lemma=have & upos=VERB] *", ["had a hand"]),
        ("[upos=AUX] [upos=VERB]", ["had taken", "don't shake"]),
        ("his ([upos=ADJ]) hand*", ["his cold hand", "his hands"]),
        ("pock*/plun*", ["pockets", "plunge"]),
    ],
)
def test_plain_text_is_tagged(plain, pattern, expected):
    assert marked(pattern, plain) == expected


def test_fillers_keep_their_columns_and_loose_uses_are_found(plain):
    fillers = [r["fillers"] for r in find(["his ([upos=ADJ]) hand*"], plain)]
    assert fillers == [["cold", "hand"], ["", "hands"]]
    assert marked("[lemma=take] the plunge", plain, loose=True) == ["taken the final plunge"]
    [use] = find(["shake hand*"], plain, loose=True)
    assert (use["fillers"], use["gaps"]) == (["hands"], [[15, 20]])


def test_german_and_french(tmp_path):
    german, french = tmp_path / "de.txt", tmp_path / "fr.txt"
    german.write_text("Er hielt lange Reden. Wir reden von kalten Händen und großen Füßen.")
    french.write_text("Il prit les mains de l'homme, et la main d'une femme.")
    assert marked("[upos=ADJ] [lemma=Hand]", german, language="de") == ["kalten Händen"]
    assert marked("[lemma=Rede]", german, language="de") == ["Reden"]
    assert marked("Füss*", german, language="de") == ["Füßen"]
    assert marked("[lemma=main] de", french, language="fr") == ["mains de", "main d'"]
    assert marked("[word=d'] une", french, language="fr") == ["d'une"]
    assert marked("de l'hom*", french, language="fr") == ["de l'homme"]
    with pytest.raises(UsageError, match="no tags"):
        marked("[upos=ADJ] main", french, language="fr")
    with pytest.raises(UsageError, match="no lemmas"):
        marked("[lemma=main]", french, language="eu")


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        (
            "fr",
            "Il porte tout. La porte cède. Une grande porte bat. Je l'ai vue hier. La vue baisse. "
            "Tu as été là. Cet été finit. Voit-il bien? Les livres tombent.",
            {
                "porter": ["porte tout"],
                "porte": ["porte cède", "porte bat"],
                "voir": ["vue hier", "Voit-il bien"],
                "été": ["été finit"],
                "livrer": [],
            },
        ),
        (
            "es",
            "Se casa hoy. La casa cae. Lo ha hecho bien. El hecho queda.",
            {"casar": ["casa hoy"], "casa": ["casa cae"], "hacer": ["hecho bien"]},
        ),
    ],
)
def test_the_word_before_tells_a_verb_from_a_noun(tmp_path, language, text, expected):
    (corpus := tmp_path / "a.txt").write_text(text)
    found = {lemma: [] for lemma in expected}
    for use in find([f"[lemma={lemma}] *" for lemma in expected], corpus, language=language):
        found[use["expression"][7:-3]].append(use["sentence"][slice(*use["span"])])
    assert found == expected


def test_a_token_of_two_words_has_the_lemmas_and_tags_of_both(tmp_path):
    rows = "1-2 Aux _ _,1 À à ADP,2 les le DET,3 pains pain NOUN,4 dit dire VERB,5 -il il PRON"
    lines = (row.replace(" ", "\t") + "\t_" * 6 + "\n" for row in rows.split(","))
    (corpus := tmp_path / "a.conllu").write_text("# text = Aux pains dit-il\n" + "".join(lines))
    for query in ("[upos=ADP]", "[upos=DET]", "[tag=DET]", "[lemma=à]", "[lemma=le]"):
        assert marked(query, corpus, language="fr") == ["Aux"]
    assert marked("pains [lemma=dire & upos=VERB]", corpus, language="fr") == ["pains dit-il"]
    near = measure(["pain"], corpus, collocates=True, inflect=True, language="fr")
    assert {record["collocate"] for record in near} == {"aux", "dit-il"}


def test_tags_that_cannot_answer_are_refused(tmp_path, plain):
    corpus = conllu(tmp_path, [WORDS], tag=3)
    assert marked("[tag=VB*]", corpus, language="en") == ["hands", "left", "leaves"]
    with pytest.raises(UsageError, match="both AUX and VERB"):
        marked("[upos=VERB]", corpus, language="en")
    with pytest.raises(UsageError, match="no tag"):
        marked("[tag=AJ0]", corpus, language="en")
    with pytest.raises(UsageError, match="no tag"):
        marked("[tag=JJ]", plain)
    corpus = conllu(tmp_path, [[("ruka", "ruka", "Ncfsn"), ("lijeva", "lijev", "Agpfsn")]])
    with pytest.raises(UsageError, match="needs tags of one of the sets"):
        marked("[upos=ADJ]", corpus, language="hr")


def test_mask_locates_queries(plain):
    sentence = "His hand shook as he took her cold hands."
    assert locate(sentence, "cold hand*") == (30, 40)
    assert locate(sentence, "[lemma=take] sb's feet/hand*") == (21, 40)
    [example] = mask([{"idiom": "cold [lemma=hand]", "sentence": sentence}])
    assert example["target"] == "cold hands"
    found = find(["[upos=ADJ] hand"], plain)
    assert [example["target"] for example in mask(found)] == ["cold hand"]
    with pytest.raises(DataError, match="only in a corpus"):
        locate("La main froide.", "main [upos=ADJ]", "fr")


def test_ways_of_writing_a_query_are_one_expression():
    listed = ["hand*", "Hand*", '[word="hand.*"]', "[word=hand*]", "hand", "hand *"]
    assert [e.record["expression"] for e in checked_entries(listed)] == ["hand*", "hand", "hand *"]


@pytest.mark.parametrize(
    "pattern",
    [
        *("[upos=JJ]", "[upos=PUNCT]", "[upos=]", '[lemma=""]', "[lemma=a b]", '[word="hand*"]'),
        *('[word="colou?r"]', '[word="[Hh]and"]', "[lemma=a & lemma=b]", "[lemma:hand] up"),
        *("[upos=ADJ]+ hand", "[upos=ADJ]* hand", "[upos=ADJ]? hand", "[upos=ADJ] ? hand"),
        *("[upos=ADJ]{2} hand", "1:[upos=ADJ] hand", '[word="a"%c]', "[!upos=ADJ] hand"),
        *('[lemma="a" | upos="X"]', "[lemma=hand] within <doc/>", "[lemma=hand] within s"),
        *("(meet [lemma=a] [lemma=b] -3 3)", "[lemma=a] [] b", "[upos=ADJ]/[upos=ADV]"),
        *("([upos=ADJ] | [upos=ADV]) a", "lemma=hand", "[lemma=hand", "hand*/3", "([upos=ADJ])"),
        *('[upos=ADJ] "a b"', "[lemma==hand]", "[lemma=hand]s"),
    ],
)
def test_the_rest_of_cql_is_refused(pattern):
    with pytest.raises(DataError, match=r"patterns do not allow|no word that must be there"):
        checked_entries([pattern])


def test_known_idioms_and_substitution_take_queries(mined):
    index = Index(mined[0]["index"])
    filters = Filters(index, lexicon_forms(["by and lar*", "for [upos=ADJ] [lemma=measure]"]), True)
    phrases = [index.encode(text.split()) for text in ("by and large", "for good measure")]
    assert [filters.category(phrase, [0, 0, 0]) for phrase in phrases] == ["idiom", "idiom"]
    [record] = substitute(["for good mea*"], index=index.folder, semantic=False)
    assert record["measured_form"] == "for good measure"
