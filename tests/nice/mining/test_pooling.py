import csv
import io
import json
import re
from collections import Counter

import pytest

from clonetk import find, measure, mine_nice, substitute

PATTERNS = {
    "make up one's mind": r"ma[dk]e up \w+ minds?",
    "get rid of": r"g[eo]ts? rid of",
    "take X for granted": r"t(?:ook|ake) \w+ \w+ for granted",
    "from X to X": r"from \w+ to \w+",
}


@pytest.mark.parametrize("citation", PATTERNS)
def test_an_entry_has_all_its_forms_and_other_commands_agree(planted, mine_planted, citation):
    forms = Counter(re.findall(PATTERNS[citation], planted.read_text()))
    record = mine_planted(lemmas=True)[citation]
    assert dict(zip(record["forms"], record["form_counts"], strict=True)) == forms
    assert record["form_counts"] == sorted(record["form_counts"], reverse=True)
    assert record["count"] == forms.total()

    uses = list(find([record], min_words=0))
    assert Counter(use["sentence"][slice(*use["span"])] for use in uses) == forms
    assert {use["expression_id"] for use in uses} == {record["id"]}
    assert ("fillers" in uses[0], "forms" in uses[0]) == ("X" in citation, False)
    assert len(list(find([record], min_words=0, inflect=True))) == len(uses)

    [measured] = measure([record])
    assert measured["count"] == forms.total()
    assert (measured["mi"] is None) == ("X" in citation)
    [substituted] = substitute([record], semantic=False)
    assert substituted["count"] == forms[substituted["measured_form"]] == max(forms.values())


def test_a_form_has_no_entry_of_its_own_and_a_fixed_phrase_is_its_only_form(mine_planted):
    pooled = mine_planted(lemmas=True)
    assert {"made up his mind", "got rid of"}.isdisjoint(pooled)
    assert pooled["how do you do"]["forms"] == ["how do you do"]
    assert pooled["in spite of"]["id"] == mine_planted()["in spite of"]["id"]
    assert "forms" not in mine_planted()["in spite of"]


def test_a_sheet_shows_uses_of_an_entry_whose_citation_form_never_occurs(cli, mine_planted):
    record = mine_planted(lemmas=True)["make up one's mind"]
    sheet = cli("sheet", stdin=json.dumps(record)).stdout
    [row] = csv.DictReader(io.StringIO(sheet.decode("utf-8-sig")))
    assert re.search(rf"\[\[{PATTERNS[record['expression']]}\]\]", row["example 2"])


def test_an_example_may_name_an_entry_by_any_of_its_forms(mine_planted):
    examples = ["made up her mind", "get rid of", "take * for granted"]
    left_out = mine_planted(lemmas=True).keys() - mine_planted(lemmas=True, like=examples).keys()
    assert left_out == {"make up one's mind", "get rid of", "take X for granted"}


def test_a_repeated_document_changes_no_entrys_dispersion(planted, tmp_path):
    def dispersion(corpus):
        records = mine_nice(corpus, top=0, lemmas=True, workers=1)
        return {r["expression"]: r["dispersion"] for r in records if r["expression"] in PATTERNS}

    (copy := tmp_path / "copy.txt").write_text(planted.read_text() + "\n")
    once = dispersion(planted)
    assert once.keys() == PATTERNS.keys() and dispersion([planted, copy]) == once
