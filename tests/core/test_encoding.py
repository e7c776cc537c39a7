import pytest

from clonetk import DataError, UsageError, read_expressions, read_records, reading_as
from clonetk.core.files import BLOCK_SIZE, open_input

HEADER = "idiom,sentence\n"
CZECH = "Hodil flintu do žita a šel přes zeď, řekl včera přítel."
FILLER = "It was the best of times, and it was the worst of times.\n"


def text_of(path):
    with open_input(path) as source:
        return "".join(source.chunks())


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CZECH, "cp1250"),
        (CZECH, "iso8859-2"),
        ("Öğretmen bu konuya ışık tuttu ve çok şaşırdı.", "cp1254"),
        ("Он сказал, что всё будет хорошо, и ушёл домой.", "cp1251"),
        ("彼は冗談を言って、場の空気を和ませた。", "shift_jis"),
        ("Ela gritou «IRMÃ» e foi embora.", "cp1252"),
        ("He broke the ice at the café.", "cp1252"),
        ("It’s time to break the ice.", "cp1252"),
        ("Ele disse: «AMANHÃ» vamos pôr as mãos à obra.", "iso8859-1"),
        ("会議の前に、緊張をほぐすために冗談を言った。", "shift_jis"),
        ("Café – it’s “fine”, she said to her fiancée.", "mac-roman"),
    ],
)
def test_a_code_page_is_detected_and_named(saved, caplog, text, encoding):
    assert text_of(saved(f"{HEADER}x,{text}\n".encode(encoding))) == f"{HEADER}x,{text}\n"
    assert caplog.text.count("is read as") == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    [
        "at last\nof course\n",
        "one café\n",
        FILLER + "\x1a",
        "BMW’s name starts like a bitmap\n",
        "+AGEAYgBj- and ~{<:Ky~} look like UTF-7 and HZ\n",
        "привет, мир, как дела\n",
    ],
)
def test_unicode_is_read_without_a_word(saved, caplog, text, encoding):
    assert text_of(saved(text.encode(encoding))) == text
    assert not caplog.text


@pytest.mark.parametrize("text", ["\x1b[1m\x07 bold café\x01\n", "a bell \x07 in ASCII\x1a"])
def test_utf8_may_hold_control_characters(saved, text):
    assert text_of(saved(text)) == text


@pytest.mark.parametrize(
    ("encoding", "before"),
    [
        *(("utf-8", n) for n in (250_000, BLOCK_SIZE - 1, BLOCK_SIZE, 5 * BLOCK_SIZE + 7)),
        *(("cp1252", n) for n in (250_000, 999_000)),
    ],
)
def test_the_first_accent_may_come_late(saved, encoding, before):
    text = (FILLER * 100_000)[: before - 8] + " the café was shut.\n" + FILLER * 999 + "It’s “so”."
    assert text_of(saved(text.encode(encoding))) == text


@pytest.mark.parametrize(
    "entry", ["à la carte", "déjà vu", "a leading rôle", "say ‘no’ to", "don’t"]
)
@pytest.mark.parametrize("repeats", [1, 50])
def test_an_english_list_may_have_one_entry_beyond_ascii(saved, entry, repeats):
    plain = "hit the road\nat the end of the day\n" * repeats
    text = f"break the ice\nspill the beans\n{entry}\n{plain}"
    assert text_of(saved(text.encode("cp1252"))) == text


def test_a_list_whose_few_accents_are_common_is_not_taken_for_english(saved):
    text = (
        "vreči puško v koruzo\nimeti mačka\niskati iglo v kopici sena\nkupiti mačka v vreči\n"
        "hoditi kot mačka okoli vrele kaše\nizgubiti rdečo nit\nbiti na trnih\n"
        "delati iz muhe slona\npriti z dolgim nosom\nšteti ovce\nnaliti čistega vina\n"
    )
    assert text_of(saved(text.encode("cp1250"))) == text


@pytest.mark.parametrize(
    ("foreign", "encoding"),
    [
        (CZECH, "cp1250"),
        ("Он сказал, что всё будет хорошо, и ушёл домой.", "cp1251"),
        ("彼は冗談を言って、場の空気を和ませた。", "shift_jis"),
        ("It took 2½ hours.", "cp1252"),
    ],
)
def test_english_does_not_outvote_the_lines_that_show_the_code_page(saved, foreign, encoding):
    text = f"{FILLER * 100}{foreign}\n{FILLER * 100}"
    assert text_of(saved(text.encode(encoding))) == text


@pytest.mark.parametrize("line", [1, 2, 41])
def test_a_stray_byte_in_utf8_is_named_and_does_not_garble_the_rest(saved, line):
    lines = ["Il a vendu la mèche à son frère.\n".encode()] * 40
    lines.insert(line - 1, b"au caf\xe9\n")
    with pytest.raises(DataError, match=f"line {line}: the byte 0xe9 is not valid in utf-8"):
        text_of(saved(b"".join(lines)))


def test_a_code_page_that_shows_only_after_the_first_block_must_be_stated(saved):
    text = FILLER * 20_000 + "The café was shut.\n"
    path = saved(text.encode("cp1252"))
    with pytest.raises(DataError, match=r"line 20001: the byte 0xe9.*--encoding"):
        text_of(path)
    with reading_as("cp1252"):
        assert text_of(path) == text


def test_markup_is_read_in_the_encoding_that_it_declares(saved):
    text = f'<?xml version="1.0" encoding="ISO-8859-15"?><p>{FILLER * 500}4 € for a bœuf pie</p>'
    assert text_of(saved(text.encode("iso8859-15"))) == text


def test_a_byte_that_does_not_fit_is_named_with_its_line(saved):
    path = saved(b"one\r\ntwo\r\nthr\xe9e\r\n")
    with pytest.raises(DataError, match=r"line 3: the byte 0xe9.*--encoding"), reading_as("utf8"):
        text_of(path)


@pytest.mark.parametrize("encoding", ["iso8859-2", "cp852", "utf-7", "utf-16-be"])
def test_a_stated_encoding_overrules_detection(saved, encoding):
    with reading_as(encoding):
        (row,) = read_expressions(saved(CZECH.encode(encoding)))
    assert row["expression"] == CZECH


@pytest.mark.parametrize(
    ("encoding", "lines_before"), [("utf-8", 0), ("utf-8", 30_000), ("cp852", 0), ("cp852", 3_000)]
)
def test_json_takes_the_stated_encoding_unless_it_is_unicode(saved, encoding, lines_before):
    lines = f'{{"text": "{FILLER[:-1]}"}}\n' * lines_before + f'{{"text": "{CZECH}"}}\n'
    with reading_as("cp852"):
        assert list(read_records(saved(lines.encode(encoding))))[-1] == {"text": CZECH}


def test_a_reader_left_for_after_the_block_is_an_error(saved):
    with pytest.raises(UsageError, match="no file was read"), reading_as("cp1250"):
        read_expressions(saved("at last\n"))


@pytest.mark.parametrize("name", ["klingon", "hex", ""])
def test_an_unknown_encoding_is_a_usage_error(cli, name):
    result = cli("mask", "--encoding", name)
    assert (result.code, "--encoding cannot be" in result.stderr) == (2, True)


def test_the_encoding_is_the_corpuss_and_decides_whether_its_index_is_reused(cli, saved):
    path, listed = saved(CZECH.encode("cp852")), '{"expression": "přes zeď"}\n'.encode()
    wrong = cli("find", path, "--encoding", "cp850", stdin=listed)
    right = cli("find", path, "--encoding", "cp852", stdin=listed)
    assert (wrong.stdout, [record["sentence"] for record in right.records]) == (b"", [CZECH])
    assert "Using the index" in cli("find", path, "--encoding", "IBM852", stdin=listed).stderr
