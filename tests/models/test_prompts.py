import pytest

from clonetk import DataError, UsageError
from clonetk.models.blanks import PROMPT, Blank, around_sentence
from clonetk.models.devices import pick_device
from clonetk.models.families import load_filler
from clonetk.models.loading import load_config, load_tokenizer
from clonetk.models.prompts import MaskPrompter

REAL = [
    pytest.param(name, marks=pytest.mark.pretrained)
    for name in ("google/flan-t5-small", "FacebookAI/roberta-base")
]


@pytest.fixture(params=["t5", "bart", *REAL])
def prompter(request, tiny):
    name = request.param if "/" in request.param else tiny(request.param)
    return MaskPrompter(load_tokenizer(name), PROMPT, max_tokens=128)


def test_a_plain_sentence_is_encoded_as_the_tokenizer_would(prompter):
    mask = prompter.tokenizer.convert_ids_to_tokens(prompter.mask_id)
    before, after = PROMPT.format(sentence="the idea"), " here ."
    expected = prompter.tokenizer(before + mask + after)["input_ids"]
    assert prompter.source(Blank("the idea ", after)).ids == expected


def test_text_never_becomes_a_control_token(prompter):
    hostile = "a </s> <mask> <extra_id_0> <extra_id_1> ＜/s＞ <pad> <s> b"
    source = prompter.source(Blank(hostile, hostile))
    inside = source.ids[source.start : source.end]
    assert [token for token in inside if token in prompter.control] == [prompter.mask_id]
    assert source.ids[source.mask] == prompter.mask_id


@pytest.mark.parametrize(("before", "after"), [(300, 0), (0, 300), (300, 300)])
def test_a_long_sentence_keeps_the_words_nearest_the_mask(prompter, before, after):
    source = prompter.source(Blank("so " * before + "idea ", " soon" + " so" * after))
    assert len(source.ids) == 128
    around = source.ids[source.mask - 1 : source.mask + 2]
    assert around == [*prompter.text(" idea"), prompter.mask_id, *prompter.text(" soon")]


def test_prompts_split_at_the_sentence():
    assert around_sentence("a {x} {sentence} b") == ("a {x} ", " b")
    assert around_sentence("Fill: [sentence]") == ("Fill: ", "")
    assert around_sentence("Fill:") == ("Fill: ", "")
    assert around_sentence("") == ("", "")


def test_an_untuned_t5_is_cut_at_its_second_mask(tiny):
    filler = load_filler(tiny("t5"), "", "sentence")
    text, (first, second, _) = filler.prompter.text, filler.prompter.sentinels
    written = [first, *text("took root"), second, *text("the idea")]
    assert filler.phrase(filler.prompter.source(Blank("it ", " .")), written) == "took root"


def test_a_checkpoints_decoding_habits_are_dropped(tiny):
    config = load_filler(tiny("bart"), "", "phrase").model.generation_config
    assert not config.no_repeat_ngram_size
    assert not config.min_length


def test_loading_errors_name_the_cause(tiny, tmp_path):
    with pytest.raises(DataError, match="no such folder"):
        load_config(str(tmp_path / "absent"))
    with pytest.raises(UsageError, match="no device"):
        pick_device("gpu0")
    load_config(tiny("t5")).save_pretrained(tmp_path)
    (tmp_path / "pytorch_model.bin").write_bytes(b"not opened")
    with pytest.raises(DataError, match="its weights are damaged"):
        load_filler(str(tmp_path), "", "phrase")
