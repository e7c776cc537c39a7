"""Which answers are forms of an idiom. The phrases are model-written."""
# ruff: noqa: E501

import pytest

from clonetk import evaluate
from clonetk.text.patterns.answers import is_form

# Each line has an idiom, its forms, and after "!" what is no form of it.
IDIOMS = {
    "fr": """
    poser un lapin, a posé un lapin, pose un lapin, m'avait posé un lapin, lui posera un lapin, ait posé un lapin, posant un lapin ! a mangé un lapin, poser une question, un lapin, pose pas un lapin, a posé un lapin hier
    avoir le cafard, avons le cafard, a eu le cafard, aurait le cafard, eut le cafard ! le cafard, est le cafard, avoir le trac, tue le cafard
    se creuser la tête, me creuse la tête, s'est creusé la tête, nous sommes creusé la tête, creuse-toi la tête ! se casser la tête, creuser la terre
    tomber dans les pommes, est tombée dans les pommes, tombèrent dans les pommes, étaient tombés dans les pommes ! tomber sur les pommes, tomber dans le panneau
    donner sa langue au chat, donne ma langue au chat, ont donné leur langue au chat, donnez votre langue au chat ! donner sa pâtée au chat
    jeter l'éponge, a jeté l’éponge, jette l'éponge, jetteront l'éponge ! passer l'éponge, jeter l'ancre
    mettre les voiles, a mis les voiles, mirent les voiles, mettait les voiles ! hisser les voiles
    être dans la lune, était dans la lune, a été dans la lune, suis dans la lune ! dans la lune, marche dans la lune, être sur la lune
    prendre son pied, prend son pied, ai pris mon pied ! prendre pied, perdre son pied
    vendre la mèche, a vendu la mèche, vendirent la mèche, aurait vendu la mèche ! être de mèche
    avoir peur, a eu peur, avaient peur ! fait peur, est peur
    coup de foudre, coups de foudre ! coup de main, coup de la foudre
    """,
    "de": """
    das Eis brechen, brach das Eis, hat das Eis gebrochen, das Eis zu brechen, das Eis gebrochen hatte, bricht das Eis, das Eis ist gebrochen ! das Eis essen, das Eis nicht brechen, brach das Schweigen, das Eis
    den Faden verlieren, verlor den Faden, hat den Faden verloren, verliert den Faden ! findet den Faden, den Kopf verlieren
    den Löffel abgeben, gab den Löffel ab, hat den Löffel abgegeben, den Löffel abzugeben ! gab den Löffel her, nahm den Löffel ab
    ins Gras beißen, biss ins Gras, hat ins Gras gebissen, beißt ins Gras ! ins Brot beißen, fiel ins Gras
    Schwein haben, hatte Schwein, hat Schwein gehabt ! ist Schwein, Schwein, Glück haben
    sich den Kopf zerbrechen, zerbrach sich den Kopf, mir den Kopf zerbrochen, zerbrichst dir den Kopf ! sich den Kopf waschen
    seinen Senf dazugeben, gab ihren Senf dazu, meinen Senf dazugegeben ! seinen Senf kaufen
    die Daumen drücken, drückt dir die Daumen, hat die Daumen gedrückt, drückten die Daumen ! die Daumen drehen
    auf den Arm nehmen, nahm auf den Arm, auf den Arm genommen, wurde auf den Arm genommen ! in den Arm nehmen
    Tomaten auf den Augen haben, hast Tomaten auf den Augen, Tomaten auf den Augen gehabt ! Tomaten auf den Augen, Tomaten auf dem Teller haben
    """,
    "es": """
    meter la pata, metió la pata, ha metido la pata, está metiendo la pata, metimos la pata ! estirar la pata, meter la mano, no metió la pata
    tomar el pelo, me tomó el pelo, tomarle el pelo, le han tomado el pelo, tomándome el pelo ! cortar el pelo, tomar el sol
    ponerse las pilas, se puso las pilas, ponte las pilas, me he puesto las pilas, ponernos las pilas ! ponerse las botas, cambiar las pilas
    estar en las nubes, estaba en las nubes, ha estado en las nubes, estuvieron en las nubes ! en las nubes, poner por las nubes
    dar en el clavo, dio en el clavo, has dado en el clavo, daban en el clavo ! dar en el blanco, dar con el clavo
    tirar la toalla, tiró la toalla, habían tirado la toalla, tiraremos la toalla ! lavar la toalla
    hacer la vista gorda, hizo la vista gorda, ha hecho la vista gorda, hacen la vista gorda ! tener la vista gorda
    """,
    "it": """
    rompere il ghiaccio, ha rotto il ghiaccio, ruppe il ghiaccio, sta rompendo il ghiaccio ! rompere il vetro
    darsi delle arie, si dà delle arie, mi davo delle arie ! darsi delle botte
    """,
    "nl": "het ijs breken, brak het ijs, heeft het ijs gebroken, het ijs te breken ! het ijs eten",
    "pt": "bater as botas, bateu as botas, tinha batido as botas ! calçar as botas",
}  # fmt: skip
CASES = [
    (language, *(side.strip().split(", ") for side in line.split("!")))
    for language, lines in IDIOMS.items()
    for line in lines.strip().splitlines()
]


@pytest.mark.parametrize(("language", "forms", "others"), CASES, ids=[c[1][0] for c in CASES])
def test_each_form_is_right_for_every_other_as_target(language, forms, others):
    misjudged = [
        (answer, target)
        for target in forms
        for answer in forms + others
        if is_form(answer, forms[0], target, language) != (answer in forms)
    ]
    assert misjudged == []


@pytest.mark.parametrize("task", [None, "idiom_7"])
@pytest.mark.parametrize(
    ("language", "target", "right", "wrong"),
    [
        ("fr", "m'a posé un lapin", "pose un lapin", "a un lapin"),
        ("fr", "a eu le cafard", "avons le cafard", "le cafard"),
        ("de", "hat das Eis gebrochen", "bricht das Eis", "hat das Eis"),
        ("es", "ha metido la pata", "mete la pata", "idiom 7"),
    ],
)
def test_the_target_stands_in_for_a_missing_idiom(task, language, target, right, wrong):
    assert is_form(right, task, target, language) and not is_form(wrong, task, target, language)


def test_each_task_has_the_language_of_its_sentences():
    rows = [
        ("poser un lapin", "Hier soir, Paul m'<mask> devant le cinéma.", "a posé un lapin"),
        ("das Eis brechen", "Mit einem Witz über das Wetter <mask>.", "das Eis gebrochen"),
        ("break the ice", "It was a joke about the weather that <mask>.", "broke the ice"),
    ]
    records = [{"task": t, "input": text, "target": x, "prediction": t} for t, text, x in rows]
    [score] = evaluate(records)
    assert (score["accuracy"], score["idiom_accuracy"]) == (0, 1)


@pytest.mark.parametrize(
    ("idiom", "target", "answer", "expected"),
    [
        ("break the ice", "broke the ice", "has broken the ice", True),
        ("break_ice", "broke the ice", "had been breaking the ice", True),
        ("break the ice", "broke the ice", "will break the ice", True),
        ("break the ice", "broke the ice", "did break the ice", True),
        ("break the ice", "broke the ice", "cannot break the ice", False),
        (None, "hit the road", "has hit the road", True),
        ("have a ball", "had a ball", "was having a ball", True),
        ("have a ball", "had a ball", "has had a ball", True),
        ("break the ice", "broke the ice", "has not broken the ice", False),
        ("break the ice", "broke the ice", "has the ice", False),
        ("over the moon", "over the moon", "was over the moon", False),
        ("have a ball", "had a ball", "a ball", False),
        ("get cold feet", "got cold feet", "cold feet", False),
        (None, "get wind of", "wind of", False),
        ("get wind of", "got wind of", "had wind of", False),
        ("cold feet", "cold feet", "had cold feet", False),
    ],
)
def test_an_english_verb_may_have_auxiliaries(idiom, target, answer, expected):
    assert is_form(answer, idiom, target, "en") is expected


@pytest.mark.parametrize(
    ("phrase", "idiom", "example", "expected"),
    [
        ("spills the beans", "spill_bean", "spilled the beans", True),
        ("the ice was broken", "break_ice", "broke the ice", True),
        ("broke my heart", None, "break his heart", True),
        ("do a runner", "task 7", "did a runner", True),
        ("take it to heart", "take_heart", "took heart", False),
        ("in the deep end", "in the end", "in the end", False),
        ("break the ice and run", "break_ice", "broke the ice", False),
        ("break the bank", "break_ice", "broke the ice", False),
        ("for better", "for good", "for good", False),
        ("at bad", "at worst", "at worst", False),
        ("make better", None, "made good", False),
        ("got the best of", "get the better of", "gets the better of", True),
        ("bettered himself", "better oneself", "better herself", True),
        ("closer to home", "close to home", "close to home", True),
        ("looked better", "look good", "looks better", True),
        ("", "break_ice", "broke the ice", False),
    ],
)
def test_another_form_of_an_idiom(phrase, idiom, example, expected):
    assert is_form(phrase, idiom, example, "en") is expected


def test_forms_in_other_languages():
    assert is_form("elefantes brancos", "elefante branco", "elefante branco", "pt")
    assert is_form("verliert den Faden", "den Faden verlieren", "verlor den Faden", "de")
    assert not is_form("findet den Faden", "den Faden verlieren", "verlor den Faden", "de")
