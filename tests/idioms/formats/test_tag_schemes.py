import pytest

from clonetk import DataError
from clonetk.idioms.formats.tagged import TagReader


def words(tags, names=(), gaps=None):
    return [each.words for each in TagReader(names, gaps).expressions(tags.split(), "")]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("O B I B I O B", [[1, 2], [3, 4], [6]]),
        ("B-X I-X I-Y I-Y", [[0, 1], [2, 3]]),
        ("B-VID I I O", [[0, 1, 2]]),
        # IOB1 and IO
        ("I-X I-X B-X I-X O I-X", [[0, 1], [2, 3], [5]]),
        ("I I O I", [[0, 1], [3]]),
        # BIOES and BILOU
        ("B-X I-X E-X S-X B-X E-X", [[0, 1, 2], [3], [4, 5]]),
        ("U-X B-X L-X O U-X", [[0], [1, 2], [4]]),
        # Gaps
        ("B-X I-X O O I-X I-X", [[0, 1], [4, 5]]),
        ("B o b i o I_ O", [[0, 5], [2, 3]]),
        ("O B-IDIOM i-idiom O", [[1, 2]]),
        # Numbers
        ("0 1 2 2 1 2 0 1", [[1, 2, 3], [4, 5], [7]]),
        ("0 1 1 1 0 1.0 1.0", [[1, 2, 3], [5, 6]]),
    ],
)
def test_each_scheme(tags, expected):
    assert words(tags) == expected


@pytest.mark.parametrize(
    ("tags", "joined", "split"),
    [
        ("B-X O O I-X O", [[0, 3]], [[0], [3]]),
        ("B I O I", [[0, 1, 3]], [[0, 1], [3]]),
        ("B O I I O I", [[0, 2, 3, 5]], [[0], [2, 3], [5]]),
        ("B-X B-Y I-Y I-X", [[0, 3], [1, 2]], [[0], [1, 2], [3]]),
    ],
)
def test_what_may_be_a_gap_needs_the_flag(tags, joined, split):
    with pytest.raises(DataError, match="--tag-gaps"):
        words(tags)
    assert (words(tags, gaps="join"), words(tags, gaps="split")) == (joined, split)


def test_numbers_in_another_order_must_be_named():
    for tags in ("2 0 1 2", "0 3 4", "-100 0 1"):
        with pytest.raises(DataError, match="--tag-names"):
            words(tags)
    assert words("2 0 1 2", ["B", "I", "O"]) == [[1, 2]]
