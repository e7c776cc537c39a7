"""Tables of expressions: each group's measures, tested; association; collocates; ratings."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from clonetk.core import DataError, excerpt, log
from clonetk.records import checked, number_field, where, wrong_kind
from clonetk.records.grouping import AnyRecord, check_fields, differ_in, grouped
from clonetk.records.schemas.expressions import (
    ASSOCIATION_MEASURES,
    COMPARISON_GROUPS,
    AssociationRecord,
    CollocateRecord,
    FillerRecord,
    MeasureRecord,
    RatingRecord,
)
from clonetk.records.upgrade import upgraded
from clonetk.report.settings import TableArguments
from clonetk.report.tables.grid import (
    Cell,
    Column,
    Grid,
    Numeric,
    cell_of,
    field_cell,
    limited,
    listing,
    present_fields,
    title_of,
)
from clonetk.scoring.significance import holm, mann_whitney
from clonetk.text.tokens import PUNCTUATION, phrase_forms

GROUPS = {"nice": "NICE", "an": "AN", "vn": "VN", "random": "Random", "matched": "Matched"}
MEASURES = ("naturalness", "semantic_similarity", "semantic_excess")
CIRCULAR_RANKINGS = ("combined", "frequency", "pmi", "mdl", "like")
"""They use the counts that the measures rest on, so their top differs even in shuffled text."""
_BY_COUNTS = ("naturalness", "count_ratio", "match_ratio")
_BY_MEANS = ("semantic_similarity", "semantic_distance")
_WORST_MATCH = 1.5
"""A phrase that is commoner or rarer than an expression by more than this is no match for it."""
_COLLOCATES_SHOWN = 20
_RARE = 3
_RANKING_MEASURES = ("log_dice", "mi", "t_score", "log_likelihood")
_STYLES = dict.fromkeys((*_RANKING_MEASURES, "kappa"), ".2f") | {"score": ".1f"}
_FREQUENCY = ("count", "per_million", "documents")
_KEYNESS = ("keyness", "log_ratio")
_ASSOCIATION_STYLES = dict.fromkeys(("per_million", *ASSOCIATION_MEASURES, *_KEYNESS), ".2f")
_ASSOCIATION_STYLES |= {"delta_p_left": ".3f", "delta_p_right": ".3f"}
_KEYNESS_NOTE = (
    "Keyness is G² against the other parts, and has no sign. "
    "A log ratio above 0 means that the expression is commoner in this part."
)
_TESTS = (
    "Two-sided Mann-Whitney tests of the NICEs against each group, without null values. "
    "Cliff's δ runs from -1 (the NICEs are always lower) to +1 (always higher)."
)
_MATCHED = "Only Matched is of like frequency. Its tests use the close pairs that have both values."


def by_group(records: Sequence[AnyRecord], measure: str) -> dict[str, list[float | None]]:
    """A measure's values for each group, NICEs first."""
    groups: dict[str, list[float | None]] = {group: [] for group in GROUPS}
    seen = set()
    for record in records:
        group, expression = _group(record), str(record["expression"])
        if (group, expression) in seen:
            cause = f"{excerpt(expression)} is in the group {excerpt(group)} twice"
            raise DataError(cause, "Give the output of one `clonetk substitute`.", where(record))
        seen.add((group, expression))
        groups.setdefault(group, []).append(_value(record, measure))
    return {group: values for group, values in groups.items() if values}


def _group(record: AnyRecord) -> str:
    return str(record.get("group") or "nice")


def _value(record: AnyRecord, measure: str) -> float | None:
    """A sum of counts is too low, and so left out, unless every word was substituted."""
    substituted = number_field(record, "substituted_words")
    if measure in _BY_COUNTS and substituted is not None:
        forms = phrase_forms(str(record.get("measured_form") or record["expression"]))
        if substituted < len(forms) - forms.count(PUNCTUATION):
            return None
    return number_field(record, measure)


def is_circular(records: Sequence[AnyRecord]) -> bool:
    """Whether the expressions were selected for what is measured, and other groups were not."""
    mined = [record for record in records if _group(record) not in COMPARISON_GROUPS]
    # Only the signature tells of --like, which overrides --rank.
    mined += [upgraded({**record, "ranking": None}) for record in mined]
    is_selected = any(record.get("ranking") in CIRCULAR_RANKINGS for record in mined)
    return is_selected and len(set(map(_group, records))) > 1


def measures_table(asked: TableArguments) -> Grid:
    """Each group's quartiles, and the NICEs against each other group where that is fair."""
    records = asked.results.needing(MeasureRecord)
    check_fields(records, asked.columns, "--columns")
    rows: list[list[Cell]] = []
    tested: list[tuple[list[Cell], float]] = []
    notes = []
    for measure in asked.columns or present_fields(records, *MEASURES) or ["naturalness"]:
        if reason := _why_untested(records, measure):
            notes.append(reason)
        groups = by_group(records, measure)
        paired = by_group(_well_matched(records, measure), measure)
        for name, given in groups.items():
            values = _known(given)
            row = [cell_of(title_of(measure)), cell_of(GROUPS.get(name, name))]
            row += [cell_of(len(values)), cell_of(len(given) - len(values))]
            summary = [fmean(values), *np.quantile(values, (0.25, 0.5, 0.75))] if values else []
            row += [Numeric(float(v), ".3g" if v < 100 else ".0f") for v in summary] or [None] * 4
            compared = paired if name == "matched" else groups
            nices, others = _known(compared.get("nice", [])), _known(compared.get(name, []))
            if name != "nice" and nices and others and not reason:
                test = mann_whitney(nices, others)
                row += [Numeric(test.u, ".1f"), Numeric(test.effect, "+.2f"), Numeric(test.p, "p")]
                tested.append((row, test.p))
            else:
                row += [None] * 4
            rows.append(row)
    for (row, _), p in zip(tested, holm([p for _, p in tested]), strict=True):
        row.append(Numeric(p, "p"))
    if tested:
        notes.insert(0, _TESTS)
        if "matched" in map(_group, records):
            notes.insert(1, _MATCHED)
    else:
        needs = "Nothing is tested: that needs NICEs and a comparison group, with values."
        log.warning("%s", notes[0] if notes else needs)
    columns = [Column.of(name) for name in ("measure", "group", "n", "null", "mean")]
    titles = {"q1": "Q1", "median": "Median", "q3": "Q3", "u": "U", "effect": "Cliff's δ"}
    columns += [Column(*pair) for pair in (titles | {"p": "p", "p_holm": "p (Holm)"}).items()]
    return Grid(columns, rows, 2, list(dict.fromkeys(notes)))


def _known(values: list[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def _why_untested(records: Sequence[AnyRecord], measure: str) -> str | None:
    if is_circular(records):
        return (
            "Nothing is tested, since the ranking selected these expressions for what is measured. "
            "For a test, mine with --rank paper."
        )
    sizes = {number_field(record, "semantic_sentences") for record in records} - {None}
    if measure in _BY_MEANS and len(sizes) > 1 and len(set(map(_group, records))) > 1:
        return (
            f"{title_of(measure)} is not tested, since it depends on the number of sentences. "
            "Semantic excess does not, and --sentences 1 in substitute makes that number equal."
        )
    return None


def _well_matched(records: Sequence[AnyRecord], measure: str) -> list[AnyRecord]:
    """The records, less any pair of an expression and its match that is poor or lacks a value.

    Rare phrases lack values more often, so leaving out one side alone would undo the matching.
    """
    nulls = {r["expression"] for r in records if _group(r) == "nice" and _value(r, measure) is None}

    def is_good(match: AnyRecord) -> bool:
        count, wanted = number_field(match, "count"), number_field(match, "matched_count")
        if count and wanted and max(count / wanted, wanted / count) > _WORST_MATCH:
            return False
        return _value(match, measure) is not None and match.get("matched_to") not in nulls

    matches = [record for record in records if _group(record) == "matched"]
    good = list(filter(is_good, matches))
    unmatched = {r.get("matched_to") for r in matches} - {r.get("matched_to") for r in good}
    return good + [r for r in records if _group(r) == "nice" and r["expression"] not in unmatched]


def association_table(asked: TableArguments) -> Grid:
    """The records of `measure`, in their order: association in a corpus, or keyness in parts."""
    given = asked.results.every()
    records = [checked(record, AssociationRecord) for record in given if "per_million" in record]
    if not records:
        raise wrong_kind(given[0], AssociationRecord, "the input holds no association measures")
    check_fields(records, asked.columns, "--columns")
    labels, measures = ["expression"], [*_FREQUENCY, *ASSOCIATION_MEASURES]
    if any("subcorpus" in record for record in records):
        labels, measures = ["expression", "subcorpus"], [*_FREQUENCY, *_KEYNESS]
    if differ_in(records, "file"):
        labels.append("file")
    fields = asked.columns or present_fields(records, *measures)
    shown, notes = limited(records, asked.build_limit)
    if "keyness" in fields:
        notes.append(_KEYNESS_NOTE)
    return listing(shown, labels, fields, notes, _ASSOCIATION_STYLES)


def collocates_table(asked: TableArguments) -> Grid:
    """The first collocates of each expression, or the first fillers of each of its slots."""
    records = [
        checked(record, CollocateRecord if "collocate" in record else FillerRecord)
        for record in asked.results.needing(CollocateRecord, FillerRecord)
    ]
    check_fields(records, asked.columns, "--columns")
    labels = ["expression", *(f for f in ("file", "subcorpus", "slot") if differ_in(records, f))]
    words = [name for name in ("collocate", "filler") if any(name in r for r in records)]
    totals = [f"{name}_count" for name in words]
    usual = ["count", *totals, *_RANKING_MEASURES]
    fields, limit = asked.columns or usual, asked.build_limit
    grid = listing([], labels + words, fields)
    grid.columns = [Column(c.name, "In corpus") if c.name in totals else c for c in grid.columns]
    sorted_by = grid.place_of(asked.sort) if asked.sort else None
    most = _COLLOCATES_SHOWN if limit is None else limit or None
    for own in grouped(records, *labels):
        if limit is None and len(own) > _COLLOCATES_SHOWN:
            # Beside a rare expression, words that occur once in the corpus would fill the list.
            own = [record for record in own if record.get("count", 0) >= _RARE] or own
        top = listing(own if asked.sort else own[:most], labels + words, fields, styles=_STYLES)
        if sorted_by is not None:
            top.sort(sorted_by, asked.ascending)
        grid.rows += top.rows[:most]
    if len(grid.rows) < len(records):
        rare = f", without counts below {_RARE} if it has others" if limit is None else ""
        grid.notes.append(f"The top of each list{rare}; --limit 0 shows all {len(records):,}.")
    return grid


def language_totals(records: Sequence[RatingRecord]) -> list[RatingRecord]:
    """The records of `tally` that cover a whole language; failing those, the expressions'."""
    return [record for record in records if record.get("expression") is None] or list(records)


def ratings_table(asked: TableArguments) -> Grid:
    """A row for each language, or each expression with its score in each language."""
    records = asked.results.typed(RatingRecord)
    labels = ["language", "system"] if differ_in(records, "system") else ["language"]
    detailed = [record for record in records if record.get("expression") is not None]
    note = "A score is the mean of the 0/1/2 ratings, over 2, as a percentage."
    if detailed and ("expression" in asked.rows or len(detailed) == len(records)):
        if twice := [same for same in grouped(detailed, *labels, "expression") if len(same) > 1]:
            cause = f"{excerpt(twice[0][0]['expression'])} has two scores in one language"
            fix = "Give all the sheets to one `clonetk tally`."
            raise DataError(cause, fix, where(twice[0][1]))
        languages = grouped(detailed, *labels)
        names = [" ".join(str(group[0].get(label)) for label in labels) for group in languages]
        scores = [
            {str(record["expression"]): field_cell(record, "score", _STYLES) for record in group}
            for group in languages
        ]
        expressions = dict.fromkeys(str(record["expression"]) for record in detailed)
        columns = [Column.of("expression"), *(Column(name, str(cell_of(name))) for name in names)]
        rows = [[cell_of(text), *(each.get(text) for each in scores)] for text in expressions]
        return Grid(columns, rows, 1, [note])
    counts = ["n", "rated_0", "rated_1", "rated_2", "blank", "expressions", "imperfect"]
    if any(record.get("cut_off") for record in records):
        counts.insert(counts.index("blank") + 1, "cut_off")
    notes = [note, "Imperfect expressions score below 100."]
    return listing(language_totals(records), labels, ["score", *counts, "kappa"], notes, _STYLES)
