import pytest

from clonetk import DataError, mask, read_dataset

WORDS = ["Ann", "hit", "the", "roof", ",", '"', "#", '"', "."]
TAGS = ["O", "B-IDIOM", "I-IDIOM", "I-IDIOM", "O", "O", "O", "O", "O"]


def lines(pattern, sentence=1):
    quoted = [word.replace('"', '""""').replace(",", '","') for word in WORDS]
    return "".join(
        pattern.format(s=sentence, n=n, word=word, quoted=cell, tag=tag) + "\n"
        for n, (word, cell, tag) in enumerate(zip(WORDS, quoted, TAGS, strict=True), 1)
    )


def twice(pattern, between="\n"):
    return lines(pattern) + between + lines(pattern, 2)


@pytest.mark.parametrize(
    "content",
    [
        twice("{word}\t{tag}"),
        twice("{word} {tag}"),
        twice("{word},{tag}"),
        twice("{tag}\t{word}"),
        "shape\ttag\tword\n" + twice("x{n}\t{tag}\t{word}"),
        twice("{word}\t{tag}").replace("hit", "hit "),
        twice("{word}\t{tag}").lower().replace("ann", "Ann"),
        twice("{quoted}\t{tag}", between="\t\n"),
        twice("{n}\t{word}\tNN\t{tag}", between=""),
        "-DOCSTART- -X- O\n\n" + twice("{word}  NN  {tag}"),
        "# sent_id = 4\n" + twice("{word}\t{tag}", between="\n\n# a note\n"),
        "Token\tTag\n" + twice("{word}\t{tag}", between="Token\tTag\n"),
        "My tags\n\nword;tag\n" + twice("{quoted};{tag}", between=";\n"),
        "sentence,word,tag\n" + twice("s{s},{quoted},{tag}", between=""),
    ],
)
def test_a_bio_file_as_people_save_it(saved, content):
    examples = mask(read_dataset(saved(content)), keep_leaks=True)
    assert [(e["task"], e["sentence"], e["span"]) for e in examples] == [
        ("hit the roof", 'Ann hit the roof, "#".', [4, 16])
    ] * 2


def test_tokens_that_carry_their_spaces(saved):
    content = "Café \tO\ntips \tO\ndo\tO\nn’t \tB-X\ngrow\tI-X\n—\tO\nno \tO\n!\tO\n"
    (example,) = mask(read_dataset(saved(content)))
    assert (example["sentence"], example["target"]) == ("Café tips don’t grow—no !", "n’t grow")


def test_a_file_may_give_the_text_and_the_lemmas(saved):
    content = "word\tlemma\ttag\n# text = Saw  logs !\nSaw\tsaw\tB\nlogs\tlog\tI\n!\t!\tO\n"
    (example,) = mask(read_dataset(saved(content)))
    assert (example["task"], example["input"]) == ("saw log", "<mask> !")


def test_lemmas_are_those_of_the_language(cli):
    content = "Il\tO\nprit\tB\nla\tI\nmouche\tI\n"
    (example,) = cli("mask", "--language", "fr", stdin=content).records
    assert example["task"].startswith("prendre l")


def test_one_of_several_columns_of_tags(cli):
    content = "Ann\tB-NP\tO\nbacked\tB-VP\tB-MWE\noff\tB-PRT\tI-MWE\n"
    refused = cli("mask", stdin=content)
    assert refused.code == 1 and "--tags-column" in refused.stderr
    [example] = cli("mask", "--tags-column", 3, stdin=content).records
    assert example["target"] == "backed off"
    assert len(cli("mask", "--tags-column", 2, stdin=content).records) == 3


def test_a_damaged_line_spoils_only_its_sentence(cli):
    content = lines("{word}\t{tag}").replace("the\tI-IDIOM", "the") + "\n" + lines("{word}\t{tag}")
    assert "line 3: column 2 of the line holds no BIO tag" in cli("mask", stdin=content).stderr
    result = cli("mask", "--skip-bad", stdin=content)
    assert len(result.records) == 1 and "Skipped 1 row" in result.stderr


def test_an_i_tag_with_no_b_is_counted_on_stderr(cli):
    content = lines("{word}\t{tag}").replace("the\t", "\nthe\t")
    stderr = cli("mask", stdin=content).stderr
    assert "no B before it begins 1 expression, first stdin, line 4" in stderr
    assert "warning: As in" not in stderr


def test_labels_that_look_like_tags_do_not_make_a_bio_file(saved):
    rows = "".join(f"on_ice\tOn ice {n}\t{label}\n" for n, label in enumerate("IIOIL"))
    assert len(list(mask(read_dataset(saved("idiom\ttext\tlabel\n" + rows))))) == 3
    with pytest.raises(DataError, match="no header"):
        list(read_dataset(saved(rows)))


@pytest.mark.parametrize(
    ("category", "usage"),
    [("literally", "literal"), ("Non-Idiomatic", "literal"), ("N", "figurative")],
)
def test_a_category_may_say_literal_in_other_words(saved, category, usage):
    path = saved(lines("{word}\t{tag}").replace("IDIOM", category))
    (example,) = mask(read_dataset(path, language="en"), keep_literal=True)
    assert (example["target"], example["usage"]) == ("hit the roof", usage)
