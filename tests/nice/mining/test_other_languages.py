"""Entries outside English, mined from small model-written texts."""

import csv
import io
import random
import re

import pytest

import clonetk
from clonetk.nice.expressions import expression_id
from clonetk.nice.mining.types import german_verb_phrase
from clonetk.text.lemmas import infinitive

PEOPLE = ["er", "sie", "der Vater", "die Mutter", "der Knecht", "das Kind"]
VERBS = ["kaufte", "suchte", "holte", "brachte", "malte", "fand"]
THINGS = ["den Korb", "die Lampe", "das Buch", "den Wagen", "die Kiste", "das Brot", "einen Stuhl"]
NOUNS = ["in der That", "in der Tat", "im Ernst", "im Nu", "zu Muthe", "Haus und Hof", "in Ordnung"]
NAMES = ["in Berlin", "am Rhein", "mit Innstetten", "für Effi"]
ORDINALS = ["Erstes", "Zweites", "Drittes", "Viertes", "Fünftes", "Sechstes"]


def german_sentence(pick):
    who, thing = pick(PEOPLE), pick(THINGS)
    clause, noun = f"{who} {pick(VERBS)} {thing}", pick(["Hand", "Arm", "Auge"])
    return pick(
        [
            *[clause] * 12,
            *[f"{clause} {pick(NOUNS)}"] * 4,
            *[f"{clause} {pick(NAMES)}"] * 2,
            f"{clause} {pick(['auf dem', 'im', 'für den'])} Hof",
            f"{clause}, {pick(['sagte', 'rief'])} Ernst",
            f"{who} {pick(['schüttelte', 'schüttelt'])} den Kopf",
            f"{clause}, ohne den Kopf zu schütteln",
            f"{who} {pick(['fing', 'fängt'])} an, {thing} zu malen",
            f"{who} {pick(['machte', 'macht'])} sich auf den Weg",
            f"{clause}, {pick(['fragte', 'fragt'])} die Tante",
            f"{clause} {noun} in {noun}",
            f"{who} fand die Leute, die in die Stadt kamen",
        ]
    )


def write_books(folder, sentence, headings, per_chapter):
    rng = random.Random(0)
    for book in range(6):
        lines = []
        for heading in headings:
            prose = (sentence(rng.choice) for _ in range(per_chapter))
            lines += [heading, " ".join(f"{text[0].upper()}{text[1:]}." for text in prose)]
        (folder / f"{book}.txt").write_text("\n\n".join(lines), encoding="utf-8")
    return folder


def miner(corpus, language):
    def mine(**flags):
        index = corpus.with_name(f"{corpus.name}-index")
        flags = {"top": 0, "language": language, "index": index, "workers": 1} | flags
        return {record["expression"]: record for record in clonetk.mine_nice(corpus, **flags)}

    return mine


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    headings = [f"{ordinal} Kapitel." for ordinal in ORDINALS]
    return write_books(tmp_path_factory.mktemp("de"), german_sentence, headings, 80)


@pytest.fixture(scope="module")
def mine_german(german):
    return miner(german, "de")


@pytest.fixture(scope="module")
def mine_portuguese(tmp_path_factory):
    def sentence(pick):
        who = pick(["ele", "ela", "o padre", "a criada", "o velho"])
        clause = f"{who} {pick(['viu', 'comprou', 'levou'])} {pick(['o livro', 'a carta', 'pão'])}"
        ends = ["de repente", "em Lisboa", "graças a Deus", "de mãos dadas", "à mão"]
        title = f"{clause} com dona {pick(['Luísa', 'Maria', 'Amélia', 'Teresa', 'Joana'])}"
        return pick([*[clause] * 6, f"{clause} {pick(ends)}", f"{clause} {pick(ends)}", title])

    headings = [f"Capítulo {n}" for n in ("primeiro", "segundo", "terceiro", "quarto", "quinto")]
    return miner(write_books(tmp_path_factory.mktemp("pt"), sentence, headings, 50), "pt")


def uses(corpus, pattern):
    return sum(len(re.findall(pattern, path.read_text("utf-8"))) for path in corpus.iterdir())


def test_german_nouns_stay_and_names_go(mine_german):
    found = mine_german(keep_all=True)
    assert {text: found[text]["category"] for text in NOUNS} == dict.fromkeys(NOUNS)
    assert {found[text]["category"] for text in [*NAMES, "sagte Ernst"]} == {"named_entity"}
    assert found["im Nu"]["id"] == expression_id(["im", "nu"])


def test_older_danish_gives_every_noun_a_capital(tmp_path):
    def sentence(pick):
        who, what = pick(["Manden", "Konen", "Pigen"]), pick(["Bogen", "Brevet", "Huset", "Vognen"])
        end = pick(["", "", "", "", " i Grunden", " fra Norge"])
        return f"{pick(['da', 'nu', 'her'])} {pick(['saa', 'fandt', 'tog'])} {who} {what}{end}"

    found = miner(write_books(tmp_path, sentence, ["Begyndelsen."], 100), "da")(keep_all=True)
    assert found["i Grunden"]["category"] is None
    assert found["fra Norge"]["category"] == "named_entity"


def test_portuguese_names_and_titles_go_and_types_are_null(mine_portuguese):
    found = mine_portuguese(keep_all=True)
    assert found["de repente"]["category"] is found["graças a Deus"]["category"] is None
    assert found["em Lisboa"]["category"] == found["com dona"]["category"] == "named_entity"
    assert {record["type"] for record in found.values()} == {None}
    with pytest.raises(clonetk.DataError, match="--type cannot"):
        mine_portuguese(type="adverbial")


@pytest.mark.parametrize("rank", ["combined", "pmi"])
def test_numbered_headings_go(mine_german, mine_portuguese, rank):
    for mine, word, total in ((mine_german, "Kapitel", 6), (mine_portuguese, "capítulo", 5)):
        found = mine(rank=rank, keep_all=True)
        headings = [text for text in found if found[text]["category"] == "heading"]
        assert len(headings) == total and all(word in text for text in headings)
        assert not any(word in text for text in mine(rank=rank))


@pytest.mark.parametrize(
    ("citation", "pattern", "own_type"),
    [
        ("den Kopf schütteln", "schüttelte? den Kopf|den Kopf zu schütteln", "verbal"),
        ("anfangen", "(fing|fängt) an", "verbal"),
        ("sich auf den Weg machen", "machte? sich auf den Weg", "verbal"),
        ("in der Th?at", "in der Th?at", "adverbial"),
        ("X in X", "Hand in Hand|Arm in Arm|Auge in Auge", "adverbial"),
    ],
)
def test_one_german_entry_has_all_its_forms(german, mine_german, citation, pattern, own_type):
    found = mine_german(lemmas=True)
    [record] = [found[text] for text in found if re.fullmatch(citation, text)]
    assert all(re.fullmatch(pattern, form) for form in record["forms"])
    assert "X" in citation or found.keys() & set(record["forms"]) <= {record["expression"]}
    assert record["type"] == own_type
    assert len(list(clonetk.find([record], min_words=0))) == uses(german, pattern)
    assert 0.9 * uses(german, pattern) < record["count"] <= uses(german, pattern)


def test_a_noun_that_may_be_the_subject_gives_no_citation_form_or_verbal_type(mine_german):
    found = mine_german(lemmas=True)
    assert "die Tante fragen" not in found and found.keys() & {
        "fragte die Tante",
        "fragt die Tante",
    }
    assert not any("Tante" in text for text in mine_german(lemmas=True, type="verbal"))
    assert found["der Vater"]["type"] is None


def test_german_substitutes_occur_and_are_other_words(german, mine_german):
    found = mine_german()
    text = clonetk.sheet([found["in der That"], found["den Korb"]])
    that, basket = (row["substitutions"] for row in csv.DictReader(io.StringIO(text[1:])))
    assert "Tat" not in that and "den Wagen" in basket
    for phrase, count in re.findall(r"(\w[\w ]+) \((\d+)\)", f"{that} | {basket}"):
        assert uses(german, f"(?i:{phrase[0]}){phrase[1:]}") == int(count) > 0


def test_a_renamed_entry_keeps_its_occurrences(german, mine_german, tmp_path):
    found = mine_german()
    names = {
        "schüttelte den Kopf": "den Kopf schütteln",
        "schüttelt den Kopf": "den Kopf schütteln",
    }
    names["im Nu"] = "etw. im Nu (tun)"
    rows = list(csv.reader(io.StringIO(clonetk.sheet([found[text] for text in names])[1:])))
    for row in rows[1:]:
        row[1], row[3] = "yes", names[row[0]]
    with (tmp_path / "filled.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    head, quickly = clonetk.tally(tmp_path / "filled.csv")
    assert head["count"] == sum(found[text]["count"] for text in list(names)[:2])
    assert quickly["count"] == found["im Nu"]["count"]
    counts = [record["count"] for record in clonetk.measure([head, quickly])]
    assert counts == [uses(german, "schüttelte? den Kopf"), uses(german, "im Nu")]


def test_containing_takes_any_form_of_a_word_from_all_candidates(mine_portuguese, mine_german):
    every = [text for text in mine_portuguese() if re.search(r"\bmãos?\b", text)]
    assert {"de mãos dadas", "à mão"} <= set(every)
    assert list(mine_portuguese(containing="mão")) == every
    assert list(mine_portuguese(containing="Mãos", top=1)) == every[:1]
    assert "den Kopf schütteln" in mine_german(containing="Köpfe", lemmas=True)
    assert "X in X" not in mine_german(containing="Hand", lemmas=True)
    with pytest.raises(clonetk.DataError, match="has a form of 'gato'"):
        mine_portuguese(containing="gato")
    with pytest.raises(clonetk.UsageError, match="takes a word"):
        mine_portuguese(containing="[upos=NOUN]")


def test_without_lemmas_containing_needs_the_forms_to_be_given(tmp_path):
    def sentence(pick):
        clause = f"{pick(['aita', 'ama', 'gizona', 'haurra'])} {pick(['zegoen', 'dago', 'dator'])}"
        return pick([*[clause] * 20, f"{clause} gure etxe zaharra", f"{clause} etxera bidean"])

    mine = miner(write_books(tmp_path, sentence, ["Bat", "Bi"], 150), "eu")
    with pytest.raises(clonetk.UsageError, match=r"no lemmas for 'eu'.*--containing 'etxe\*'"):
        mine(containing="etxe")
    every = [text for text in mine() if "etxe" in text]
    assert {"gure etxe zaharra", "etxera bidean"} <= set(every)
    assert list(mine(containing="etxe*")) == list(mine(containing="[word=etxe|etxera]")) == every
    assert list(mine(containing="[word=etxera]")) == [text for text in every if "etxera" in text]


def test_containing_takes_english_forms_without_the_english_filters(tmp_path):
    def sentence(pick):
        clause = f"{pick(['he', 'she', 'we', 'they'])} {pick(['came', 'left', 'sang', 'ate'])}"
        return pick([*[clause] * 20, f"{clause} with cold hands", f"{clause} by hand"])

    mine = miner(write_books(tmp_path, sentence, ["One", "Two"], 150), "en")
    assert {"with cold hands", "by hand"} <= set(mine(containing="hand", english=False))


def test_french_citation_forms(tmp_path):
    def sentence(pick):
        who, thing = pick(["il", "elle", "on"]), pick(["la porte", "le mur", "la table", "le pont"])
        clause = f"{who} {pick(['regarda', 'toucha', 'peignit', 'montra'])} {thing}"
        return pick(
            [
                *[clause] * 15,
                f"{who} se {pick(['dirigea', 'dirigeait'])} vers {thing}",
                f"{who} se {pick(['hâta', 'hâtait'])} de {pick(['partir', 'finir', 'sortir'])}",
                f"{clause} à {pick(['mon', 'mon', 'son'])} tour",
                f"je me {pick(['lève', 'couche', 'promène'])}",
            ]
        )

    mine = miner(write_books(tmp_path, sentence, ["Début."], 300), "fr")
    found = mine(lemmas=True)
    assert set(found["se diriger vers"]["forms"]) == {"se dirigea vers", "se dirigeait vers"}
    assert found["à son tour"]["forms"] == ["à mon tour", "à son tour"]
    assert "se hâter de" in found
    assert found.keys().isdisjoint(["diriger vers", "dirigea vers", "je se"])
    assert "se diriger vers" not in mine(lemmas=True, idioms=["se diriger vers"])


def test_a_french_form_that_never_varies_or_is_negated_stays_as_it_is(tmp_path):
    def sentence(pick):
        clause = (
            f"il {pick(['regarda', 'toucha', 'montra'])} {pick(['la porte', 'le mur', 'tout'])}"
        )
        negated = f"il ne {pick(['faut', 'fallait'])} pas {pick(['partir', 'finir', 'sortir'])}"
        return pick([*[clause] * 15, negated, f"{pick(['ils', 'elles'])} se mirent en marche"])

    found = miner(write_books(tmp_path, sentence, ["Début."], 200), "fr")(lemmas=True)
    assert "se mirent en marche" in found and found.keys() & {"faut pas", "fallait pas"}
    assert not any("mirer" in text or "falloir pas" in text for text in found)


@pytest.mark.parametrize(
    ("text", "shape"),
    [("fing an", "vp"), ("in diesem augenblick trat", "pqNv"), ("machte große", "vn")],
)
def test_a_german_phrase_that_needs_more_words_gets_no_citation_form(text, shape):
    assert german_verb_phrase(text.split(), shape, opening=0.1, closure=0.01) is None
    assert german_verb_phrase(text.split(), shape, opening=0.1, closure=0.6) is not None


def test_portuguese_forms_are_pooled_under_one_that_occurs(tmp_path):
    def sentence(pick):
        who = pick(["ele", "ela", "o padre", "a criada", "o velho"])
        clause = f"{who} {pick(['viu', 'comprou', 'levou'])} {pick(['o livro', 'a carta', 'pão'])}"
        verbs = [
            f"{who} {pick(['abanou', 'abanou', 'abanava'])} a cabeça",
            f"{clause} sem abanar a cabeça",
            f"{who} {pick(['encolheu', 'encolheu', 'encolhia'])} os ombros",
        ]
        return pick([*[clause] * 12, *verbs])

    corpus = write_books(tmp_path, sentence, ["Começo."], 300)
    found = miner(corpus, "pt")(lemmas=True)
    for text, pattern in (
        ("abanar a cabeça", "aban(ou|ava|ar) a cabeça"),
        ("encolheu os ombros", "encolh(eu|ia) os ombros"),
    ):
        assert [own for own in found if re.fullmatch(pattern, own)] == [text]
        assert len(list(clonetk.find([found[text]], min_words=0))) == uses(corpus, pattern)
    assert "encolher os ombros" not in found


@pytest.mark.parametrize(("speech", "expected"), [("„{}.“", "heading"), ("{}.", None)])
def test_a_heading_without_a_number_goes_but_a_spoken_formula_stays(tmp_path, speech, expected):
    rng = random.Random(0)
    for book in range(6):
        lines = [f"{german_sentence(rng.choice).capitalize()}." for _ in range(60)]
        lines += map(speech.format, ["Gute Nacht", *["Komm her", "Wo bist du"] * 5])
        rng.shuffle(lines)
        text = "\n\n".join(["Ende des Buches", *lines, "Letztes Kapitel."])
        (tmp_path / f"{book}.txt").write_text(text, encoding="utf-8")
    found = miner(tmp_path, "de")(keep_all=True)
    categories = {text.lower(): record["category"] for text, record in found.items()}
    assert categories["ende des buches"] == "heading"
    assert categories["letztes kapitel"] == expected and categories["gute nacht"] is None


def test_a_german_verb_form_has_an_infinitive_only_if_there_is_one_reading():
    assert infinitive("stand", "de") == "stehen"
    assert infinitive("gefällt", "de") != "fällen"
