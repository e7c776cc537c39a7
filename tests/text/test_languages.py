import pytest

from clonetk.core import UsageError
from clonetk.text.languages import detect_language, language_code, language_of
from clonetk.text.lemmas import lemmas

TEXTS = {
    "en": "She had kept the wolves at bay for a year, and nobody knew how.",
    "fr": "Le vieux meunier a cassé sa pipe hier soir, et tout le village est venu à l'église.",
    "de": "Der alte Müller hat gestern ins Gras gebissen, und das ganze Dorf kam zur Kirche.",
    "es": "El viejo molinero estiró la pata anoche, y todo el pueblo fue a la iglesia.",
    "pt": "O velho moleiro bateu as botas ontem à noite, e toda a aldeia não foi à igreja.",
    "ru": "Старый мельник вчера сыграл в ящик, и вся деревня пришла в церковь.",
    "zh": "他昨天对牛弹琴，没有人听懂。",
    "ja": "彼は昨日、猫の手も借りたいほど忙しかった。",
    "th": "เขาชอบสีซอให้ควายฟังอยู่เสมอ",
}


@pytest.mark.parametrize("code", TEXTS)
def test_a_sentence_tells_its_language(code):
    assert detect_language(TEXTS[code]) == code


@pytest.mark.parametrize("text", ["", "12 34 56", "ok", "xqz wvk jjq zzx qqv"])
def test_text_in_no_language_has_none(text):
    assert detect_language(text) is None


def test_a_few_short_sentences_tell_their_language_together():
    assert language_of(["Il a posé un lapin.", "Elle tombe dans les pommes."]) == "fr"
    assert language_of(["Er biss ins Gras.", "Sie hat die Nase voll."]) == "de"
    assert language_of([]) is None


def test_an_english_preface_does_not_decide():
    assert detect_language(f"{TEXTS['en']} " * 200 + f"{TEXTS['fr']} " * 3000) == "fr"


@pytest.mark.parametrize("name", ["de", "DE", "deu", "German", " german ", "de-AT"])
def test_a_language_is_named_by_code_or_name(name):
    assert language_code(name) == "de"


@pytest.mark.parametrize("name", ["", "xx", "Frnch", "und"])
def test_an_unknown_language_is_a_usage_error(name):
    with pytest.raises(UsageError, match="no language"):
        language_code(name)


def test_lemmas_follow_the_language():
    assert lemmas("biss", "de") & lemmas("beißen", "de")
    assert lemmas("biss", "th") == {"biss"}
    assert lemmas("took", "th") == {"took"}
