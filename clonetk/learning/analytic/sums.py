"""The statistics of streaming LDA (Hayes and Kanan 2020).

Only sums are kept, so the order of examples cannot affect the result.
"""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor

from clonetk.core import DataError
from clonetk.learning.analytic.forms import Form, spelling
from clonetk.learning.learner import State
from clonetk.models.blanks import Example
from clonetk.models.devices import CPU, float64_device

GRID = 1024
_SCATTER_ROWS = 256


def on_grid(values: Tensor) -> Tensor:
    return (values.double() * GRID).round() / GRID


class FormSums:
    """For each form a count and a sum of vectors, and one sum of outer products of features.

    A vector has `size` numbers, of which the first `width` are features. They are rounded to
    multiples of 1/1024, so float64 adds them and their products without any rounding: the sums
    are the same to the last bit in any order, and in any number of processes. The outer products
    are summed on `device`, and all else on the CPU.
    """

    def __init__(self, width: int, size: int, device: torch.device = CPU) -> None:
        self.width, self.size, self.device = width, size, float64_device(device)
        self.spellings: dict[Form, Counter[str]] = {}
        self.totals: dict[Form, Tensor] = {}
        self._scatter = torch.zeros(width, width, dtype=torch.float64, device=self.device)
        self._waiting: list[Tensor] = []

    @property
    def scatter(self) -> Tensor:
        """The sum of outer products."""
        self._add_waiting()
        return self._scatter

    def sizes(self) -> Counter[str]:
        """How many examples each idiom has."""
        sizes = Counter[str]()
        for form, counts in self.spellings.items():
            sizes[form.task] += counts.total()
        return sizes

    def add(self, examples: Sequence[Example], vectors: Tensor) -> None:
        for example, vector in zip(examples, on_grid(vectors), strict=True):
            form = Form.of(example)
            # Adding in place matters: a new tensor for every example fragments the heap.
            if form in self.totals:
                self.totals[form] += vector
            else:
                self.totals[form] = vector.clone()
            self.spellings.setdefault(form, Counter())[spelling(example)] += 1
            self._waiting.append(vector[: self.width])
        # A product of many rows costs little more than one of a few.
        if len(self._waiting) >= _SCATTER_ROWS:
            self._add_waiting()

    def state(self) -> State:
        forms = sorted(self.totals)
        totals = [self.totals[form] for form in forms]
        stacked = torch.stack(totals) if totals else torch.zeros(0, self.size, dtype=torch.float64)
        listed = [
            {**form._asdict(), "spellings": dict(sorted(self.spellings[form].items()))}
            for form in forms
        ]
        return State({"totals": stacked, "scatter": self.scatter.cpu()}, {"forms": listed})

    def restore(self, state: State) -> None:
        listed, totals = state.values["forms"], state.tensors["totals"]
        scatter = state.tensors["scatter"]
        if scatter.shape != self.scatter.shape or totals.shape != (len(listed), self.size):
            raise DataError("the saved statistics do not fit the model", "Train the run again.")
        forms = [Form(entry["task"], entry["text"]) for entry in listed]
        self.spellings = {f: Counter(e["spellings"]) for f, e in zip(forms, listed, strict=True)}
        self.totals = dict(zip(forms, totals.clone(), strict=True))
        self._waiting = []
        self._scatter.copy_(scatter)

    def _add_waiting(self) -> None:
        if self._waiting:
            features = torch.stack(self._waiting).to(self.device)
            self._scatter.addmm_(features.T, features)
            self._waiting = []
