import pytest

from clonetk import DataError, mask, read_dataset

HEADER = "# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC PARSEME:MWE\n"


def sentence(words, text=None):
    """`words` is "ID FORM LEMMA MWE, ...". A form that ends in + has no space after it."""
    lines = [f"# text = {text}"] if text else []
    for word in words.split(", "):
        number, form, lemma, mwe = word.split()
        misc = "SpaceAfter=No" if form.endswith("+") else "_"
        lines.append("\t".join([number, form.removesuffix("+"), lemma, *"______", misc, mwe]))
    return "\n".join(lines) + "\n\n"


LEAD = sentence("1 We we *, 2 took take 1:VID, 3 an a *, 4 early early *, 5 lead+ lead 1, 6 . . *")


def found(path):
    return [(e["task"], e["target"]) for e in mask(read_dataset(path))]


@pytest.mark.parametrize(
    "content",
    [
        HEADER + LEAD,
        LEAD.rstrip(),
        "\ufeff" + (HEADER + LEAD).replace("\n", "\r\n"),
        HEADER + "# text = Not what the words spell.\n" + LEAD,
        (HEADER + LEAD).replace("\n", "\t\n"),
    ],
)
def test_an_expression_with_a_gap(saved, content):
    (example,) = mask(read_dataset(saved(content)))
    assert example["sentence"] == "We took an early lead."
    assert (example["task"], example["span"]) == ("take lead", [3, 21])
    assert (example["mwe_category"], example["gaps"]) == ("VID", [[8, 16]])


def test_overlapping_and_nested_expressions_are_an_example_each(saved):
    words = "1 Take take 1:LVC.full;2:LVC.full, 2 walks walk 1, 3 and and *, 4 naps nap 2"
    assert found(saved(HEADER + sentence(words))) == [
        ("take walk", "Take walks"),
        ("take nap", "Take walks and naps"),
    ]


def test_multiword_tokens_and_empty_nodes(saved):
    french = "1 Faire faire 1:VID, 2-3 du _ *, 2 de de 1, 3 le le *, 3.1 x x *, 4 vent vent *"
    spanish = "1-2 Darse _ *, 1 Dar dar *, 2 se él 1:IRV, 3 prisa prisa 1"
    content = HEADER + sentence(french, "Faire du  vent") + sentence(spanish)
    assert found(saved(content)) == [("faire de", "Faire du"), ("él prisa", "se prisa")]


def test_the_same_lemmas_in_any_order_are_one_task_in_all_files(tmp_path):
    passive = sentence("1 Leads lead 1:VID, 2 were be *, 3 taken take 1")
    (tmp_path / "train.cupt").write_text(HEADER + passive + LEAD + LEAD)
    (tmp_path / "test.cupt").write_text(HEADER + passive)
    examples = mask(
        read_dataset([tmp_path / "train.cupt", tmp_path / "test.cupt"]), keep_leaks=True
    )
    assert [(e["task"], e["split"]) for e in examples] == [
        *[("take lead", "train")] * 3,
        ("take lead", "test"),
    ]


def test_sentences_joined_without_a_blank_line_stay_apart(saved):
    joined = saved(HEADER + LEAD[:-1] + LEAD[:-1] + HEADER + LEAD)
    assert len(list(read_dataset(joined))) == 3


def test_every_sentence_is_accounted_for(cli):
    plain, candidate = sentence("1 Hi hi *"), sentence("1 Go go 1:NotMWE, 2 up up 1")
    content = HEADER + LEAD + plain + candidate + LEAD.replace("1:VID", "VID")
    refused = cli("mask", stdin=content)
    assert refused.code == 1 and 'line 15: "VID" is not a value' in refused.stderr
    result = cli("mask", "--skip-bad", stdin=content)
    assert len(result.records) == 1
    for note in ("Passed over 1 sentence with none", "Skipped 1 row", '1 labelled "other"'):
        assert note in result.stderr


def test_categories_can_be_named_as_labels(cli):
    content = HEADER + LEAD + sentence("1 Give give 1:VPC.full, 2 up up 1")
    result = cli("mask", "--figurative", "VPC.full", stdin=content)
    assert [e["task"] for e in result.records] == ["give up"]
    assert 'Left out: 1 labelled "VID"' in result.stderr


def test_plain_conllu_is_refused_for_what_it_lacks(saved):
    content = "".join(line.rpartition("\t")[0] + "\n" for line in LEAD.splitlines())
    with pytest.raises(DataError, match="marks no expression"):
        found(saved(content))


def test_an_opening_empty_node_keeps_its_sentence_whole(saved):
    content = "# sent_id = k7\n" + sentence("0.1 We we *, 1 Set set 1:VPC, 2 off off 1", "Set  off")
    [example] = mask(read_dataset(saved(HEADER + content)))
    assert (example["sentence"], example["sentence_id"]) == ("Set  off", "k7")
