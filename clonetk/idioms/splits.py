"""The names of splits, and a seeded split within each task with no sentence on both sides."""

import hashlib
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import PurePath

from clonetk.core import DataError, excerpt
from clonetk.core.strings import normalize
from clonetk.idioms.labels import label_key
from clonetk.text.tokens import WORD, normalise

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_named(value: object) -> str | None:
    """One of train, dev and test for any spelling of these, and None for an empty value."""
    key = "" if value is None else label_key(str(value))
    if key and key not in SPLIT_NAMES:
        raise DataError(f"the split {excerpt(value)} is not train, dev or test", "Rename it.")
    return SPLIT_NAMES.get(key)


def split_in_name(name: str) -> str | None:
    """The split that a name such as `idioms_train.txt`, `IdiomsDev` or `testset.csv` shows."""
    name = PurePath(name).name
    parts = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    stems = [re.sub("(set|data|split)$", "", part.lower()) for part in parts]
    # The last counts, and a whole word before any part: test_NoTrainOverlap.csv is a test set.
    words = stems + re.findall("[a-z]+", name.lower())
    return next((SPLIT_NAMES[word] for word in reversed(words) if word in SPLIT_NAMES), None)


def splits_of_files(paths: Iterable[str]) -> dict[str, str | None]:
    """Each file's split, if their names show several, or if each is in a folder such as `train`.

    A lone test.csv is more often a trial than a test set; beside train.csv it is a test set.
    """
    by_file = {path: split_in_name(path) for path in paths}
    if len(set(by_file.values()) - {None}) > 1:
        return by_file
    by_folder = {path: SPLIT_NAMES.get(PurePath(path).parent.name.lower()) for path in by_file}
    return by_folder if all(by_folder.values()) and len(set(by_folder.values())) > 1 else {}


class Splitter:
    """Decides the split of each use that has none, from all the (task, sentence, split) there are.

    A sentence draws a number from its text and the seed, and each task's lowest draws are held
    out. So the order of the rows does not matter, and eight bytes a row are all that is kept.
    """

    def __init__(
        self, uses: Iterable[tuple[str, str, str | None]], test: float, dev: float, seed: int
    ) -> None:
        self._seed = str(seed).encode()
        self._shares = test, dev
        unsplit: dict[str, array[int]] = defaultdict(lambda: array("Q"))
        published: dict[str, array[int]] = defaultdict(lambda: array("Q"))
        for task, sentence, split in uses:
            (published[split] if split else unsplit[task]).append(self._draw(sentence))
        shared = _shared([*unsplit.values(), *published.values()])
        # A sentence under several idioms, or with a published split, must be decided only once.
        self._decided = {
            draw: split
            for split in sorted(published)
            for draw in published[split]
            if draw in shared
        }
        self._cuts: dict[str, tuple[int, int]] = {}
        for task in sorted(unsplit):
            draws = sorted(set(unsplit[task]))
            self._cuts[task] = self._cut(draws)
            self._decided.update({draw: self._side(task, draw) for draw in draws if draw in shared})

    def split_of(self, task: str, sentence: str) -> str:
        return self._side(task, self._draw(sentence))

    def _draw(self, sentence: str) -> int:
        text = _sentence_key(sentence).encode(errors="surrogatepass")
        return int.from_bytes(hashlib.blake2b(text, digest_size=8, key=self._seed).digest())

    def _side(self, task: str, draw: int) -> str:
        test, dev = self._cuts[task]
        return self._decided.get(draw) or (
            "test" if draw < test else "dev" if draw < dev else "train"
        )

    def _cut(self, draws: list[int]) -> tuple[int, int]:
        """The draws below which a task's sentences go to test, and to dev."""
        taken = Counter(self._decided[draw] for draw in draws if draw in self._decided)
        free = [draw for draw in draws if draw not in self._decided]
        # One sentence is kept for training, and one is tested on unless the test share is 0.
        spare = len(free) if taken["train"] else max(len(free) - 1, 0)
        test, dev = (int(share * len(draws) + 0.5) for share in self._shares)
        test = min(max(max(test, 1 if self._shares[0] else 0) - taken["test"], 0), spare)
        dev = min(max(dev - taken["dev"], 0), spare - test)
        free.append(2**64)
        return free[test], free[test + dev]


def _sentence_key(sentence: str) -> str:
    """What two copies of a sentence share, whatever their case, spacing and punctuation."""
    return " ".join(WORD.findall(normalise(normalize("NFC", sentence)))) or sentence


def _shared(groups: "list[array[int]]") -> set[int]:
    """The numbers that stand in more than one group."""
    import numpy as np

    distinct = [np.unique(np.frombuffer(group, dtype=np.uint64)) for group in groups]
    numbers, counts = np.unique(np.concatenate(distinct), return_counts=True)
    return set(numbers[counts > 1].tolist())
