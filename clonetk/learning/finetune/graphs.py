"""Forward and backward passes as CUDA graphs, which spare a GPU the wait for Python.

A graph repeats recorded kernels on fixed memory. So a batch is padded to one of a few shapes and
copied into that shape's buffers, and the gradient is added to buffers that never move. The shape
follows from the batch alone, and a replay draws the dropout that the eager pass would, so a result
does not depend on when the graphs were made.
"""

import gc
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from clonetk.learning.finetune.losses import Term
from clonetk.models.devices import seeded
from clonetk.models.filler import Filler

MOST_GRAPHS = 48
"""A further shape is padded all the same, and runs eagerly."""
_MOST_RESTARTS = 8
"""How often graphs that are already checked may push each other out of memory."""
_SOURCES_AND_LABELS = [[5, 6, 7, 8, 9], [7, 5]], [[8, 6], [9, 5, 7]]

Work = Callable[[], list[Tensor]]


class GraphError(Exception):
    """Graphs cannot serve this run. The message says why."""


class CudaRecorder:
    """Makes graphs that share one pool of memory, so that a replay spoils the others' outputs."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream = device, torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()

    def warm_up(self, work: Work) -> list[Tensor]:
        """Run eagerly on the stream that captures, so that libraries set themselves up."""
        main = torch.cuda.current_stream(self._device)
        self._stream.wait_stream(main)
        try:
            with torch.cuda.stream(self._stream):
                work()
                return work()
        finally:
            main.wait_stream(self._stream)

    def capture(self, work: Work) -> tuple[Callable[[], None], list[Tensor]]:
        """Record `work` without running it. Gives the replay, and the tensors that it fills."""
        main = torch.cuda.current_stream(self._device)
        try:
            # A capture that CUDA breaks off leaves the stream, generator and allocator capturing.
            with torch.cuda.device(self._device), torch.cuda.stream(main):
                graph = torch.cuda.CUDAGraph()
                # Other threads, such as NCCL's watchdog, may go on calling CUDA meanwhile.
                recording = torch.cuda.graph(graph, self._pool, self._stream, "thread_local")
                with recording, _guarded_capture():
                    outputs = work()
        except Exception:
            generator = torch.cuda.default_generators[main.device.index]
            generator.graphsafe_set_state(generator.clone_state())
            with suppress(RuntimeError):
                torch._C._cuda_endAllocateToPool(main.device.index, self._pool)
            raise
        return graph.replay, outputs


RECORDERS = {"cuda": CudaRecorder}
"""By the type of device."""


class _Shape(NamedTuple):
    rows: int
    source: int
    labels: int
    anchors: int
    """How many stored logits a label token has, if any has."""
    learns: bool
    gives_logits: bool


class _Graph(NamedTuple):
    inputs: list[Tensor]
    replay: Callable[[], None]
    outputs: list[Tensor]

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        for buffer, part in zip(self.inputs, inputs, strict=True):
            buffer.copy_(part, non_blocking=True)
        self.replay()
        return self.outputs


class Graphs:
    """One model's padded passes. No pass has more than `most_rows` rows."""

    def __init__(self, filler: Filler, weights: list[Tensor], bf16: bool, most_rows: int) -> None:
        self._filler, self._weights, self._bf16, self._most_rows = filler, weights, bf16, most_rows
        self._device = weights[0].device
        self._gradient: list[Tensor] = []
        self._layout = _layout(weights)
        self._checked: set[_Shape] = set()
        self._graphs: dict[_Shape, _Graph] = {}
        self._recorder = RECORDERS[self._device.type](self._device)
        self._restarts = 0

    def prepare(self, batches: Sequence[Sequence[Term]], learns: bool, logits: bool) -> None:
        """Check the graphs that these batches need. If it `learns`, start a gradient at zero."""
        if _layout(self._weights) != self._layout:
            raise GraphError("the strategy has replaced, frozen or hooked a weight")
        if learns:
            self._gradient = self._gradient or [torch.zeros_like(w) for w in self._weights]
            for weight, buffer in zip(self._weights, self._gradient, strict=True):
                weight.grad = buffer
        for batch in batches:
            shape = self._shape(batch, learns, logits)
            if shape and shape not in self._checked and len(self._checked) < MOST_GRAPHS:
                self._add(shape, _inputs(batch, shape))
        if learns:
            torch._foreach_zero_(self._gradient)

    def run(self, batch: Sequence[Term], learns: bool, logits: bool) -> list[Tensor] | None:
        """Each term's value, its cross-entropy, and perhaps the labels' logits end to end.

        None if the batch does not fit a graph. `prepare` comes first.
        """
        if not (shape := self._shape(batch, learns, logits)):
            return None
        inputs = _inputs(batch, shape)
        if shape in self._checked and shape not in self._graphs:
            self._add(shape, inputs)
        if shape in self._graphs:
            outputs = self._graphs[shape].run(inputs)
        else:
            outputs = self._pass(shape, [part.to(self._device) for part in inputs])
        found = [part[: len(batch)].clone() for part in outputs[:2]]
        if logits:
            rows = zip(outputs[2], batch, strict=False)
            found.append(torch.cat([row[: len(term.item.labels)] for row, term in rows]))
        return found

    def hand_over(self) -> None:
        """Give the weights a copy of their gradient, which no later pass overwrites."""
        pairs = zip(self._weights, self._gradient, strict=False)
        if lent := [(weight, buffer) for weight, buffer in pairs if weight.grad is buffer]:
            copies = torch._foreach_mul([buffer for _, buffer in lent], 1)
            for (weight, _), copy in zip(lent, copies, strict=True):
                weight.grad = copy

    def release(self) -> None:
        """Free the graphs' memory. Each is recorded again when it is needed."""
        self._graphs.clear()
        self._recorder = RECORDERS[self._device.type](self._device)

    def _shape(self, batch: Sequence[Term], learns: bool, logits: bool) -> _Shape | None:
        source = _bucket(max(len(term.item.source) for term in batch), 32)
        labels = _bucket(max(len(term.item.labels) for term in batch), 8)
        anchors = {len(term.anchor.ids[0]) for term in batch if term.anchor} or {0}
        is_plain = len(anchors) == 1 and not any(term.extra_loss for term in batch)
        if not (is_plain and self._filler.fits_rectangle(source, labels)):
            return None
        rows = min(_bucket(len(batch), 1), self._most_rows)
        return _Shape(rows, source, labels, anchors.pop(), learns, logits)

    def _add(self, shape: _Shape, inputs: list[Tensor]) -> None:
        """A check needs memory beside the graphs' own, so the others may have to make room."""
        while True:
            try:
                with seeded(self._device, 0):
                    return self._record(shape, inputs)
            except torch.OutOfMemoryError:
                if shape in self._checked:
                    self._restarts += 1
                if not self._graphs or self._restarts > _MOST_RESTARTS:
                    raise
            except Exception as error:
                raise GraphError(str(error).partition("\n")[0] or repr(error)) from error
            self.release()

    def _record(self, shape: _Shape, inputs: list[Tensor]) -> None:
        buffers = [part.to(self._device, copy=True) for part in inputs]
        work = partial(self._pass, shape, buffers)
        if shape in self._checked:
            self._graphs[shape] = _Graph(buffers, *self._recorder.capture(work))
            return
        if not self._checked:
            _check_padding(self._filler, self._device)
        expected = self._recorder.warm_up(partial(self._trial, shape, work))
        graph = _Graph(buffers, *self._recorder.capture(work))
        found = self._trial(shape, partial(graph.run, inputs))
        if not all(map(_alike, found, expected)):
            raise GraphError("a graph gives other numbers than the eager pass")
        self._checked.add(shape)
        self._graphs[shape] = graph

    def _trial(self, shape: _Shape, work: Work) -> list[Tensor]:
        """A pass's losses and the size of each weight's gradient, which stand in for a copy."""
        if shape.learns:
            torch._foreach_zero_(self._gradient)
        with seeded(self._device, 0):
            losses = [part.clone() for part in work()[:2]]
        if not shape.learns:
            return losses
        return [*losses, torch.stack(torch._foreach_norm(self._gradient))]

    def _pass(self, shape: _Shape, inputs: Sequence[Tensor]) -> list[Tensor]:
        """What a graph records. Nothing here may read a tensor, or make one from Python values."""
        sources, labels, weights, *anchors = inputs
        cast = torch.autocast(self._device.type, torch.bfloat16, self._bf16, cache_enabled=False)
        with self._filler.mode(shape.learns), torch.set_grad_enabled(shape.learns):
            with cast:
                logits = self._filler.rectangle_logits(sources, labels)
            flat, real = logits.float().flatten(0, 1), labels >= 0
            entropies = functional.cross_entropy(
                flat, labels.clamp(min=0).flatten(), reduction="none"
            ).view_as(labels)
            losses = entropies
            if anchors:
                ids, stored, is_anchored = anchors
                starts = torch.arange(len(flat), device=flat.device) * flat.shape[1]
                # An embedding's gradient can be captured, where a gather's may wait for the device.
                now = functional.embedding(ids + starts.view(*labels.shape, 1), flat.reshape(-1, 1))
                distances = (now[..., 0] - stored).square().mean(2)
                losses = distances.where(is_anchored, entropies)
            values = weights * (losses * real).sum(1)
            if shape.learns:
                values.sum().backward()
        outputs = [values, (entropies * real).sum(1), *([logits] if shape.gives_logits else [])]
        return [part.detach() for part in outputs]


def _bucket(size: int, least: int) -> int:
    """The next of 1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128 and so on."""
    power = 1 << (max(size, least) - 1).bit_length()
    between = 3 * power // 4
    return between if between >= max(size, least, 24) else power


def _inputs(batch: Sequence[Term], shape: _Shape) -> list[Tensor]:
    """Tensors on the CPU. A spare row repeats the first, with a weight of 0."""
    terms = [*batch, *[Term(batch[0].item, 0.0)] * (shape.rows - len(batch))]
    inputs = [
        _rectangle([term.item.source for term in terms], shape.source),
        _rectangle([term.item.labels for term in terms], shape.labels),
        torch.tensor([term.weight for term in terms], dtype=torch.float32),
    ]
    if shape.anchors:
        stored = torch.zeros(shape.rows, shape.labels, shape.anchors)
        ids = stored.long()
        for row, term in enumerate(terms):
            if term.anchor:
                ids[row, : len(term.anchor.ids)] = torch.tensor(term.anchor.ids)
                stored[row, : len(term.anchor.ids)] = torch.tensor(term.anchor.values)
        inputs += [ids, stored, torch.tensor([[bool(term.anchor)] for term in terms])]
    return inputs


def _rectangle(rows: Sequence[Sequence[int]], width: int) -> Tensor:
    return torch.tensor([[*row, *[-1] * (width - len(row))] for row in rows])


def _layout(weights: Sequence[Tensor]) -> list[tuple[int, bool, bool]]:
    """What a graph takes for granted about each weight."""
    return [(w.data_ptr(), w.requires_grad, bool(w._backward_hooks)) for w in weights]


@torch.no_grad()
def _check_padding(filler: Filler, device: torch.device) -> None:
    sources, labels = (_rectangle(side, 8).to(device) for side in _SOURCES_AND_LABELS)
    found = filler.rectangle_logits(sources, labels)[labels >= 0]
    if not _alike(found, filler.label_logits(*_SOURCES_AND_LABELS)):
        raise GraphError("padding changes the model's logits")


def _alike(found: Tensor, expected: Tensor) -> bool:
    """A model that has diverged passes, since the loss will report it."""
    size = expected.norm()
    return bool(((found - expected).norm() <= 1e-3 * size) | ~size.isfinite())


@contextmanager
def _guarded_capture() -> Iterator[None]:
    """Keep CUDA from breaking off a capture, as it would at a wait or if a dead graph were freed.

    Inside, torch raises an ordinary error in place of waiting, and garbage is left alone.
    """
    mode, collects = torch.cuda.get_sync_debug_mode(), gc.isenabled()
    with warnings.catch_warnings(action="ignore"):
        torch.cuda.set_sync_debug_mode("error")
        gc.disable()
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(mode)
            if collects:
                gc.enable()
