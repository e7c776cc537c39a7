import io
import json
import string

import pytest
import sentencepiece
import torch
import transformers
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M_CODES
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_CODES

import clonetk
from chat_server import completion, serving
from clonetk.models.translation.hub import HubTranslator
from clonetk.models.translation.languages import Language

FOUND = [
    {"id": "a", "expression": "at last", "sentence": "Home\nat last.", "span": [5, 12], "mine": 1},
    {"id": "b", "expression": "of course", "sentence": "$(x) of course", "span": [5, 14]},
    {"id": "c", "expression": "home", "sentence": "Home at last.", "span": [0, 4]},
]
SIZES = {"d_model": 8, "encoder_layers": 1, "decoder_layers": 1, "max_position_embeddings": 64}
SIZES |= {f"{side}_attention_heads": 1 for side in ("encoder", "decoder")}
SIZES |= {f"{side}_ffn_dim": 8 for side in ("encoder", "decoder")}
LETTERS = ["▁", *string.ascii_letters, *string.punctuation]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Tiny random models with each family's real tokenizer class."""
    root = tmp_path_factory.mktemp("translators")
    trained, pieces = io.BytesIO(), str(root / "pieces.spm")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LETTERS), model_writer=trained, model_type="char", minloglevel=2
    )
    (root / "pieces.spm").write_bytes(trained.getvalue())
    base = ["<s>", "<pad>", "</s>", "<unk>", *LETTERS]

    def vocabulary(*extra):
        path = root / f"vocabulary{len(extra)}.json"
        path.write_text(json.dumps({token: n for n, token in enumerate([*base, *extra])}))
        return str(path)

    def marian(*codes, **languages):
        return transformers.MarianTokenizer(pieces, pieces, vocabulary(*codes), **languages)

    def config(kind, size):
        ids = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
        return kind(vocab_size=400 if kind is transformers.M2M100Config else size, **ids, **SIZES)

    scored = [(token, -1.0) for token in ["<pad>", "</s>", "<unk>", *LETTERS]]
    t5 = transformers.T5Config(
        vocab_size=len(scored), d_model=8, d_ff=8, num_layers=1, decoder_start_token_id=0
    )
    torch.manual_seed(0)
    with pytest.warns(UserWarning, match="sacremoses"):
        for name, tokenizer, settings in [
            ("t5", transformers.T5Tokenizer(vocab=scored, extra_ids=2), t5),
            ("pair", marian(source_lang="en", target_lang="fr"), transformers.MarianConfig),
            ("many", marian(">>hin<<", ">>tel<<", source_lang="eng"), transformers.MarianConfig),
            ("m2m", transformers.M2M100Tokenizer(vocabulary(), pieces), transformers.M2M100Config),
            (
                "nllb",
                transformers.NllbTokenizer(vocab={token: n for n, token in enumerate(base)}),
                transformers.M2M100Config,
            ),
        ]:
            tokenizer.save_pretrained(root / name)
            settings = config(settings, len(tokenizer)) if isinstance(settings, type) else settings
            transformers.AutoModelForSeq2SeqLM.from_config(settings).save_pretrained(root / name)
    return root


@pytest.mark.parametrize(
    ("name", "source", "target", "opening", "forced"),
    [
        ("t5", "en", "fra", "▁translate▁English▁to▁French:▁Hi", None),
        ("pair", "en", "French", "▁Hi", None),
        ("many", "en", "te", ">>tel<<", None),
        ("m2m", "de", "hin", "__de__▁Hi", "__hi__"),
        ("nllb", "en", "te", "eng_Latn▁Hi", "tel_Telu"),
        ("nllb", "fr", "zh-TW", "fra_Latn▁Hi", "zho_Hant"),
        ("nllb", "en", "ar", "eng_Latn▁Hi", "arb_Arab"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*sacremoses")
def test_each_family_is_told_the_language_in_its_own_way(
    models, monkeypatch, name, source, target, opening, forced
):
    calls, generate = [], transformers.GenerationMixin.generate

    def watched(model, **arguments):
        calls.append((arguments["input_ids"][0], generate(model, **arguments)))
        return calls[-1][1]

    monkeypatch.setattr(transformers.GenerationMixin, "generate", watched)
    options = {"source": source, "model": str(models / name), "max_tokens": 3, "beams": 2}
    [record] = clonetk.translate([{"sentence": "Hi"}], target, **options)
    [(given, written)] = calls
    spell = transformers.AutoTokenizer.from_pretrained(models / name).convert_ids_to_tokens
    assert "".join(spell(given.tolist())).startswith(opening)
    assert record["system"] == options["model"]
    if forced:
        assert spell(int(written[0, 1])) == forced and forced not in record["translation"]


@pytest.mark.parametrize(
    ("name", "source", "target", "message"),
    [
        ("t5", "en", "fr,hi", "cannot write Hindi"),
        ("t5", "de", "fr", "cannot read German"),
        ("pair", "en", "de", "cannot write German.*It can write fr"),
        ("many", "en", "fr", "It can write hin, tel"),
        ("m2m", "en", "te", "cannot write Telugu"),
        ("nllb", "en", "hi-Latn", "cannot write Hindi"),
        ("nllb", "en", "xx", "is no language"),
    ],
)
def test_a_language_that_the_model_lacks_is_an_error(models, name, source, target, message):
    with pytest.raises(clonetk.UsageError, match=message):
        next(clonetk.translate(FOUND, target, source=source, model=str(models / name)))


@pytest.mark.parametrize(
    ("target", "nllb", "m2m"),
    [
        ("Bengali", "ben_Beng", "bn"),
        ("Farsi", "pes_Arab", "fa"),
        ("Dari", "prs_Arab", "fa"),
        ("no", "nob_Latn", "no"),
        ("nb", "nob_Latn", "no"),
        ("Norwegian", "nob_Latn", "no"),
        ("Nynorsk", "nno_Latn", None),
        ("ko", "kor_Hang", "ko"),
        ("Pashto", "pbt_Arab", "ps"),
        ("Quechua", "quy_Latn", None),
        ("Northern Sotho", "nso_Latn", "ns"),
        ("Tagalog", "tgl_Latn", "tl"),
        ("Slovene", "slv_Latn", "sl"),
        ("Mandarin", "zho_Hans", "zh"),
        ("Chinese (Traditional)", "zho_Hant", None),
        ("tw", "twi_Latn", None),
        ("Crimean Tatar", "crh_Latn", None),
        ("ar", "arb_Arab", "ar"),
        ("ar-EG", "arz_Arab", "ar"),
        ("ar_MA", "ary_Arab", "ar"),
        ("Egyptian Arabic", "arz_Arab", None),
    ],
)
def test_a_language_is_found_by_any_of_its_names(target, nllb, m2m):
    language = Language.named(target)
    assert (language.among(NLLB_CODES), language.among(M2M_CODES["m2m100"])) == (nllb, m2m)


def test_every_code_of_nllb_is_reached_by_its_language_alone():
    for code in NLLB_CODES:
        assert Language(code[:3]).among(NLLB_CODES)[:3] == code[:3]


@pytest.mark.parametrize("text", ["Frenchh", "French toast", "Hindi (Klingon)"])
def test_a_name_that_only_begins_as_a_language_is_refused(text):
    with pytest.raises(clonetk.UsageError, match="is no language"):
        Language.named(text)


@pytest.mark.parametrize(
    ("name", "target", "refusal"),
    [
        ("m2m", "ar-EG", "cannot write Egyptian Arabic, only Arabic. Give --to ar"),
        ("m2m", "pt-PT", "cannot write Portuguese (Portugal), only Portuguese. Give --to pt"),
        ("m2m", "pt-BR", None),
        ("nllb", "ar-EG", None),
        ("nllb", "no", None),
        ("m2m", "nso", None),
    ],
)
def test_another_variety_never_passes_for_the_one_asked(cli, models, name, target, refusal):
    flags = ["--from", "en-GB", "--to", target, "--model", models / name, "--max-tokens", 2]
    result = cli("translate", *flags, stdin=FOUND)
    assert refusal in result.stderr if refusal else result.records[0]["language"] == target


def test_a_character_that_the_model_cannot_spell_leaves_a_mark(models, monkeypatch):
    tokenizer = transformers.AutoTokenizer.from_pretrained(models / "t5")
    written = torch.tensor([[0, *tokenizer.encode("façon")]])
    monkeypatch.setattr(transformers.GenerationMixin, "generate", lambda *_, **__: written)
    [record] = clonetk.translate([{"sentence": "way"}], "fr", model=str(models / "t5"))
    assert record["translation"] == "fa\ufffdon"


@pytest.mark.parametrize("method", ["to", "generate"])
def test_a_full_gpu_gets_advice(cli, models, fill_gpu_at, method):
    fill_gpu_at(transformers.T5ForConditionalGeneration, method)
    result = cli("translate", "--to", "fr", "--model", models / "t5", stdin=FOUND)
    assert result.code == 1 and "out of memory. Give fewer --beams" in result.stderr


def test_control_tokens_stay_text_and_long_sentences_are_not_cut(models):
    english, french = Language("en"), Language("fr")
    translator = HubTranslator(
        str(models / "t5"), english, [french], beams=1, max_tokens=2, device="cpu"
    )
    ids = translator.encode("a </s> b ＜/s＞ <extra_id_0>", french)
    assert ids.count(1) == 1 and max(ids) < len(LETTERS) + 3
    with pytest.raises(clonetk.DataError, match="the model reads 512"):
        translator.encode("long " * 200, french)


def test_a_command_translates_line_for_line(cli):
    result = cli("translate", "--to", "fr,Hindi", "--command", "sed 's/^/{to} /'", stdin=FOUND)
    assert [(r["id"], r["language"], r["translation"]) for r in result.records] == [
        (name, code, f"{code} {text}")
        for code in ("fr", "hi")
        for name, text in zip("abc", ["Home at last.", "$(x) of course", "Home at last."])  # noqa: B905
    ]
    assert result.records[0].items() >= (FOUND[0] | {"status": "ok"}).items()
    other = cli("translate", "--to", "fr", "--command", "sed s/a/b/", stdin=FOUND).records
    systems = {result.records[0]["system"], other[0]["system"]}
    assert [system[:4] for system in systems] == ["sed-", "sed-"]
    assert "into Hindi: 2 not in its script" in result.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [("head -1", "wrote 1 line for 2"), ("echo no >&2; exit 3", 'status 3 for fr: "no"')],
)
def test_a_command_that_fails_writes_nothing(cli, command, message):
    result = cli("translate", "--to", "fr", "--command", command, stdin=FOUND)
    assert (result.code, result.stdout) == (1, b"") and message in result.stderr


def test_a_chat_api_translates(cli, monkeypatch):
    def answer(prompt, request):
        return "చివరికి ఇంటికి." if "Home" in prompt else completion(None, refusal="No.")

    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with serving(answer) as server:
        result = cli("translate", "--to", "te", "--api", server.url, "--model", "m", stdin=FOUND)
    assert [(r["translation"], r["status"], r["system"]) for r in result.records[:2]] == [
        ("చివరికి ఇంటికి.", "ok", "m"),
        ("", "refused", "m"),
    ]
    assert len(server.seen) == 2
    assert "English sentence into Telugu" in server.seen[0]["messages"][0]["content"]


def test_a_chat_client_is_named_for_its_model():
    with serving(lambda *_: "Oui") as server:
        [by_client] = clonetk.translate(FOUND[:1], "fr", chat=clonetk.ApiChat(server.url, "m"))
        [by_url] = clonetk.translate(FOUND[:1], "fr", api=server.url, model="m")
    assert by_client == by_url and by_client["system"] == "m"


def test_a_translation_that_is_cut_off_is_not_written_as_one(cli):
    with serving(lambda *_: completion("Enfin chez", "length")) as server:
        flags = ["--to", "fr", "--api", server.url, "--model", "m", "--max-tokens", 2]
        [record] = cli("translate", *flags, stdin=FOUND[:1]).records
    assert (record["translation"], record["cut_off"], record["reply"]) == ("", True, "Enfin chez")
    assert "|temperature:0|max_tokens:2|" in record["translation_signature"]


def test_an_interrupted_run_keeps_the_languages_that_it_finished(cli):
    with serving(lambda prompt, _: (404, {}) if "German" in prompt else "Oui") as server:
        flags = ["--to", "fr,de", "--api", server.url, "--model", "m", "--concurrency", 1]
        assert cli("translate", *flags, stdin=FOUND).code == 1
        server.answer = lambda prompt, _: "Ja" if "German" in prompt else "Oui"
        server.seen.clear()
        records = cli("translate", *flags, stdin=FOUND).records
    assert [record["translation"] for record in records] == ["Oui"] * 3 + ["Ja"] * 3
    assert sum("French" in seen["messages"][0]["content"] for seen in server.seen) == 1


def test_a_command_must_be_told_which_of_several_languages_to_write(cli):
    result = cli("translate", "--to", "fr,de", "--command", "cat", stdin=FOUND)
    assert result.code == 2 and "{to}" in result.stderr


def test_expressions_must_be_found_first(cli):
    result = cli("translate", "--to", "fr", "--command", "cat", stdin=[{"expression": "at last"}])
    assert result.code == 1 and "clonetk find" in result.stderr


def test_the_language_of_the_sentences_is_detected_unless_it_is_given(models):
    french = [{"sentence": "Hier soir, il m'a posé un lapin devant le cinéma."}]
    for given, told in (({}, "fr"), ({"source": "pt"}, "pt")):
        [record] = clonetk.translate(french, "de", command="echo {from}", **given)
        assert record["translation"] == told
    with pytest.raises(clonetk.UsageError, match="cannot read French"):
        next(clonetk.translate(french, "de", model=str(models / "t5")))


@pytest.mark.parametrize(
    ("sentence", "language"),
    [
        ("By my word!", "en"),
        ("He wondered.", "en"),
        ("It is de rigueur.", "en"),
        ("Das ist mir Wurst.", "de"),
        ("Он бьёт баклуши.", "ru"),
    ],
)
def test_a_few_words_are_english_unless_they_plainly_are_not(sentence, language):
    [record] = clonetk.translate([{"sentence": sentence}], "fr", command="echo {from}")
    assert record["translation"] == language
