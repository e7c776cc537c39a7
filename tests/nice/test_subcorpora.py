import numpy as np
import pytest
from scipy import stats

from clonetk import DataError, measure, plot
from clonetk.core.json_text import dumps
from clonetk.scoring.association import FrequencyIntervals

BOOKS = [
    ("1851", "At last it ended. At last."),
    ("1859.0", "It never ended at all."),
    ("1860-05-02", "At last."),
    ("995", "Long ago."),
    ("unknown", "At last, at last."),
]


def frequency_intervals(uses, words, parts, part_count):
    return FrequencyIntervals(words, parts, part_count).bounds(np.flatnonzero(uses), uses[uses > 0])


@pytest.fixture
def books(tmp_path):
    path = tmp_path / "books.jsonl"
    path.write_bytes(b"\n".join(dumps({"year": y, "text": t, "tone": "sad"}) for y, t in BOOKS))
    return path


def test_numbers_are_grouped_in_ranges_in_their_order(books):
    records = list(measure(["at last"], books, by="year", bin=10))
    fields = ("subcorpus", "bin_start", "count", "corpus_words", "documents", "corpus_documents")
    assert [tuple(map(record.get, fields)) for record in records] == [
        ("990-999", 990, 0, 2, 0, 1),
        ("1850-1859", 1850, 2, 11, 1, 2),
        ("1860-1869", 1860, 1, 2, 1, 1),
        (None, None, 2, 4, 1, 1),
    ]
    assert [record["per_million_low"] is None for record in records] == [True, False, True, True]
    assert records[1]["per_million_low"] < 2e6 / 11 < records[1]["per_million_high"] <= 1e6


def test_ranges_of_negative_and_decimal_numbers_and_of_dates(tmp_path):
    years = [-10, -0.5, 0, 9.9, "2.5.1871", "1872/05/02", "1873-05-02T10:00+0100", None, "", "1e3"]
    path = tmp_path / "books.jsonl"
    path.write_bytes(b"\n".join(dumps({"year": year, "text": "At last."}) for year in years))
    records = measure(["at last"], path, by="year", bin=10)
    found = [(record["subcorpus"], record["count"]) for record in records]
    assert found == [("-10 to -1", 2), ("0-9", 2), ("1870-1879", 3), (None, 3)]


def test_ranges_need_numbers(books):
    with pytest.raises(DataError, match="--bin needs numbers"):
        list(measure(["at last"], books, by="tone", bin=10))


def test_many_alike_documents_give_the_exact_poisson_interval():
    uses, words = np.repeat([1, 0], 2000), np.full(4000, 100)
    found = frequency_intervals(uses, words, np.repeat([0, 1], 2000), 2) * 200_000
    exact = [stats.chi2.ppf([0.025, 0.975], [4000, 4002]) / 2, [0, -np.log(0.025)]]
    assert found == pytest.approx(np.array(exact), rel=1e-3)


def test_the_design_effect_is_that_of_a_plain_jackknife():
    uses, words = np.array([30, 0, 4, 11]), np.array([9000, 2000, 5000, 30000])
    without_each = (45 - uses) / (46000 - words) * 46000
    effect = 3 / 4 * np.sum((without_each - 45) ** 2) / 45
    effect *= (stats.t.ppf(0.975, 3) / stats.norm.ppf(0.975)) ** 2
    exact = stats.gamma.ppf([0.025, 0.975], [45 / effect, 45 / effect + 1]) * effect / 46000
    assert frequency_intervals(uses, words, np.zeros(4, int), 1)[0] == pytest.approx(exact)


@pytest.mark.parametrize("books", [2, 5, 20])
@pytest.mark.parametrize(("rate", "shape"), [(1e-5, 1), (2e-4, 0.5), (2e-4, 5)])
def test_intervals_cover_the_rate_when_books_differ(books, rate, shape):
    """Each book has a rate of its own, from a gamma distribution, and the mean rises by part."""
    rng = np.random.default_rng(0)
    parts, means = np.repeat(np.arange(6), books), rate * np.linspace(0.5, 1.5, 6)
    covered, widths = [], []
    for _ in range(200):
        words = rng.lognormal(11.5, 0.6, len(parts)).astype(np.int64)
        uses = rng.poisson(words * rng.gamma(shape, means[parts] / shape))
        low, high = frequency_intervals(uses, words, parts, 6).T
        covered.append((low <= means) & (means <= high))
        widths.append((high - low) / means)
    assert 0.93 < np.mean(covered) < 0.999
    # The count's variance is that of a negative binomial.
    error = np.sqrt((1 / (rate * 1.2e5) + 1.43 / shape) / books)
    assert np.median(widths) < (2.5 if books == 2 else 1.8) * 2 * 1.96 * error


def test_the_plot_has_ranges_on_a_scale_and_other_parts_in_a_row(books):
    records = list(measure(["at last", "ended"], books, by="year", bin=10))
    first, second = plot(records).axes
    assert (first.get_title(), second.get_title()) == ("at last", "ended")
    line, bounded, alone = first.lines
    assert list(line.get_xdata()) == [994.5, 1854.5, 1864.5]
    assert list(bounded.get_ydata()) == [2e6 / 11]
    assert list(alone.get_ydata()) == [0, 5e5]
    [bar] = [ends for ends in first.collections[0].get_segments() if len(ends)]
    assert list(bar[:, 1]) == [records[1]["per_million_low"], records[1]["per_million_high"]]
    [axes] = plot(measure(["at last"], books, by="tone"), kind="frequency").axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["sad"]


def test_the_plot_needs_the_parts_of_one_corpus(books):
    with pytest.raises(DataError, match="whole corpus"):
        plot(measure(["at last"], books))
    with pytest.raises(DataError, match="two frequencies"):
        plot([*measure(["at last"], books, by="tone")] * 2)
