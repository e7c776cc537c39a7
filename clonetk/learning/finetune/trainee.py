"""The model being fine-tuned, as strategies see it: gradients, losses and steps.

Each method works on the global batch, however processes and micro-batches divide it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from clonetk.core import UsageError, log
from clonetk.learning import distributed
from clonetk.learning.distributed import World
from clonetk.learning.finetune.graphs import RECORDERS, GraphError, Graphs
from clonetk.learning.finetune.losses import DeferredLosses, Item, Logits, Term
from clonetk.learning.finetune.optimizers import (
    learning_rate,
    make_optimizer,
    optimizer_state,
    restore_optimizer,
)
from clonetk.learning.learner import State, prefixed, take_prefixed
from clonetk.learning.settings import TuningSettings
from clonetk.models.blanks import Blank, Guess
from clonetk.models.devices import foreach_groups, repeatable, seeded, sent
from clonetk.models.families import load_filler
from clonetk.models.packed import flatten

if TYPE_CHECKING:
    from clonetk.learning.finetune.adapter import Adapter

ADAPTER_FOLDER = "adapter"

T = TypeVar("T")


class _Pass(NamedTuple):
    """What a micro-batch gave, still on the device: for each term, and as `_largest_logits`."""

    values: Tensor
    entropies: Tensor
    largest: Tensor | None


class Trainee:
    def __init__(self, name: str, settings: TuningSettings, world: World) -> None:
        if world.sharded and settings.optimizer == "adafactor":
            cause = "Adafactor's row and column statistics cannot be sharded by FSDP"
            raise UsageError(cause, "Give --optimizer adamw, or launch data-parallel.")
        self.settings, self.world = settings, world
        self.filler = filler = load_filler(name, settings.prompt, settings.target)
        self.lr = learning_rate(settings, filler.default_lr)
        self.deferred = DeferredLosses(world.device, self.lr)
        self._adapter: Adapter | None = None
        if settings.lora:
            from clonetk.learning.finetune import adapter

            with self.seeded(settings.seed):
                self._adapter = adapter.Adapter(filler.model, settings.lora)
        if world.sharded:
            distributed.shard(filler, world, settings.precision == "bf16")
        else:
            filler.place(world.device)
        if settings.gradient_checkpointing:
            filler.enable_checkpointing()
        self.named: dict[str, Tensor] = {
            name: weight for name, weight in filler.model.named_parameters() if weight.requires_grad
        }
        self.parameters = list(self.named.values())
        self.optimizer = make_optimizer(settings, self.parameters, self.lr)
        self.lends_gradient = False
        """Whether a weight's `.grad` may be a graph's buffer, which each `backward` overwrites."""
        self._has_stepped = False
        self._reads_wait = world.device.type in RECORDERS
        # FSDP cannot take up a pass that failed, and some causal models fail if it is strict.
        self._is_strict = filler.has_encoder or not world.sharded
        # No more than a batch and its replay at once, however many candidates MIR scores.
        self._most_rows = settings.micro_batch or settings.batch_size + settings.replay_size
        self._graphs: Graphs | None = None
        saves_memory = world.sharded or settings.gradient_checkpointing
        if world.device.type in RECORDERS and not saves_memory and filler.fits_rectangle(1, 1):
            bf16 = settings.precision == "bf16"
            self._graphs = Graphs(filler, self.parameters, bf16, self._most_rows)

    @property
    def adapter(self) -> "Adapter":
        assert self._adapter, "the run has no --lora"
        return self._adapter

    def autocast(self) -> AbstractContextManager[Any]:
        bf16 = self.settings.precision == "bf16"
        return torch.autocast(self.world.device.type, torch.bfloat16, enabled=bf16)

    def seeded(self, seed: int) -> AbstractContextManager[None]:
        """Draw from `seed` inside, and leave the caller's random state as it was."""
        return seeded(self.world.device, seed)

    def backward(self, terms: Sequence[Term], keep_logits: int = 0) -> list[Logits]:
        """Set the gradient to that of the terms' sum. Return some of their logits, if asked."""
        passes = self._retrying(partial(self._passes, terms, True, keep_logits))
        for weight in self.parameters:
            if weight.grad is None:
                weight.grad = torch.zeros_like(weight)
        if not self.lends_gradient:
            self._retrying(self._hand_over)
        if not self.world.sharded:
            self.world.sum_(self.present_gradient())
        loss = sum((own.values.sum() for own in passes), torch.zeros(1, device=self.world.device))
        losses = torch.cat([loss, self._spread([own.entropies for own in passes], len(terms))])
        self.world.sum_([losses])
        self.deferred.add(losses, [term.item for term in terms])
        if not keep_logits:
            return []
        return self.world.join(self._read_logits(passes, self.world.share(terms)))

    def losses(self, items: Sequence[Item]) -> list[float]:
        """Each item's mean cross-entropy, without dropout."""
        return self.deferred.read(self.unread_losses(items))

    @torch.no_grad()
    def unread_losses(self, items: Sequence[Item]) -> Tensor:
        """`losses` on the device, so that `deferred.read` can take several at once."""
        terms = [Term(item, 1 / len(item.labels)) for item in items]
        passes = self._retrying(partial(self._passes, terms, False, 0))
        if self.world.sharded:
            distributed.reshard(self.filler)
        values = self._spread([own.values for own in passes], len(terms))
        self.world.sum_([values])
        return values

    @torch.no_grad()
    def logits(self, items: Sequence[Item], on_cpu: bool = True) -> list[Tensor]:
        """Each item's logits as [label token, vocabulary], without dropout."""
        found: list[Tensor] = []
        for batch in self._micro_batches([Term(item, 0.0) for item in items]):
            logits = self._retrying(partial(self._logits, batch)).float()
            logits = logits.cpu() if on_cpu or self.world.size > 1 else logits
            found += map(torch.clone, logits.split([len(term.item.labels) for term in batch]))
        distributed.reshard(self.filler)
        return self.world.join(found[: len(self.world.share(items))])

    def gradient(self) -> list[Tensor]:
        """The gradient itself, not a copy. The next `backward` makes a new one and leaves this."""
        self._retrying(self._hand_over)
        return self.present_gradient()

    @torch.no_grad()
    def present_gradient(self) -> list[Tensor]:
        """Like `gradient`, but the next `backward` may overwrite it, which saves memory."""
        return [distributed.local(w.grad) for w in self.parameters if w.grad is not None]

    def dot(self, one: Sequence[Tensor], other: Sequence[Tensor]) -> float:
        """The inner product of two gradients, over all parameters."""
        return next(self.dots((one, other)))

    def dots(self, *pairs: tuple[Sequence[Tensor], Sequence[Tensor]]) -> Iterator[float]:
        """Several inner products. A GPU takes all in one read, and a CPU each when it is needed."""
        for group in [pairs] if self._reads_wait else [(pair,) for pair in pairs]:
            parts = [self._products(*pair) for pair in group]
            values = iter(self.deferred.read(*parts))
            yield from (sum(islice(values, len(part))) for part in parts)

    def largest(self, tensors: dict[str, Tensor]) -> float:
        """The largest entry of tensors that are placed as the weights are."""
        parts = [distributed.local(tensor) for tensor in tensors.values()]
        mine = self.deferred.read(*(part.max() for part in parts if part.numel()))
        return max(self.world.gather(max(mine, default=-torch.inf)))

    def copy_weights(self) -> dict[str, Tensor]:
        """A copy of the weights that are trained, by name."""
        return self._retrying(lambda: {name: w.detach().clone() for name, w in self.named.items()})

    def placed(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Copies of whole tensors, each on the device and in the slices of its namesake weight."""
        return {k: distributed.sliced_like(v.clone(), self.named[k]) for k, v in tensors.items()}

    @contextmanager
    def using_weights(self, weights: dict[str, Tensor]) -> Iterator[None]:
        """Inside, the model has these weights, which `copy_weights` gave."""
        true = self.copy_weights()
        self._set_weights(weights)
        try:
            yield
        finally:
            self._set_weights(true)

    @contextmanager
    def virtual_step(self) -> Iterator[None]:
        """Inside, the weights are as the optimiser's next step would leave them.

        It uses up the gradient, whose memory keeps the true weights meanwhile. The step is taken
        a few tensors at a time by a throwaway optimiser, so no copy of the model is made.
        """
        self._clip()
        weights = list(map(distributed.local, map(Tensor.detach, self.parameters)))
        kept = self.present_gradient()
        for group in foreach_groups(weights):
            true = [weight.clone() for weight in weights[group]]
            stand_in = make_optimizer(self.settings, self.parameters[group], self.lr)
            for weight in self.parameters[group]:
                stand_in.state[weight] = {
                    key: value.clone() if isinstance(value, Tensor) else value
                    for key, value in self.optimizer.state.get(weight, {}).items()
                }
            stand_in.step()
            stand_in.state.clear()
            torch._foreach_copy_(kept[group], true)
        try:
            yield
        finally:
            torch._foreach_copy_(weights, kept)
            self.optimizer.zero_grad()

    def step(self) -> None:
        if self._graphs and not self._has_stepped:
            # The optimiser is about to make its state, which must not lack the graphs' memory.
            self._graphs.release()
        self._has_stepped = True
        self._clip()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def predict(self, blanks: Sequence[Blank], top_k: int) -> list[list[Guess]]:
        self.deferred.read()
        mine = self.world.share(blanks)
        with distributed.gathered(self.filler), self.autocast():
            generate = partial(self.filler.generate, mine, self.settings.beams, top_k)
            return self.world.join(self._retrying(generate))

    def whole(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: distributed.whole(tensor, self.world) for name, tensor in tensors.items()}

    def state(self) -> State:
        self.deferred.read()
        optimizer = optimizer_state(self.optimizer, self.named, self.world)
        tensors = self.whole(self.named) | optimizer.tensors
        for place, matrices in enumerate(self._adapter.merged if self._adapter else []):
            tensors |= prefixed(f"merged-{place}/", matrices)
        return State(tensors, optimizer.values)

    @torch.no_grad()
    def restore(self, state: State) -> None:
        rest = dict(state.tensors)
        for name, weight in self.named.items():
            weight.copy_(distributed.sliced_like(rest.pop(name), weight))
        for place in count():
            if not (matrices := take_prefixed(f"merged-{place}/", rest)):
                break
            self.adapter.merge(matrices)
        restore_optimizer(self.optimizer, self.named, State(rest, state.values))

    def export(self, folder: Path) -> None:
        self.deferred.read()
        if self.world.sharded:
            distributed.make_whole(self.filler.model, self.world)
        if self.world.is_main:
            if self._adapter:
                self._adapter.export(folder / ADAPTER_FOLDER)
            self.filler.save(folder)

    def _retrying(self, work: Callable[[], T]) -> T:
        """Do repeatable work, and do it again without whatever it proves unable to have."""
        while True:
            try:
                with repeatable(self.world.device, self._is_strict):
                    return work()
            except (GraphError, torch.OutOfMemoryError) as error:
                if not self._graphs:
                    raise
                reason = error if isinstance(error, GraphError) else "there is too little memory"
                log.warning("Going on without CUDA graphs, and so more slowly: %s.", str(reason))
                self._graphs = None
            except RuntimeError as error:
                if not self._is_strict or "use_deterministic_algorithms" not in str(error):
                    raise
                log.warning("An operation is not deterministic, so this seed may not repeat.")
                self._is_strict = False

    def _passes(self, terms: Sequence[Term], learns: bool, keep_logits: int) -> list[_Pass]:
        """This process's micro-batches. If it `learns`, their gradients replace the last one."""
        batches = self._micro_batches(terms)
        if learns:
            self.optimizer.zero_grad()
        if self._graphs:
            self._graphs.prepare(batches, learns, bool(keep_logits))
        return [self._pass(batch, learns, keep_logits) for batch in batches]

    def _pass(self, batch: Sequence[Term], learns: bool, keep_logits: int) -> _Pass:
        found = self._graphs.run(batch, learns, bool(keep_logits)) if self._graphs else None
        if found is None:
            with self.filler.mode(learns):
                logits = self._logits(batch)
                values, entropies = _term_values(batch, logits)
                if learns:
                    # FSDP averages over processes, and the weights already make a mean.
                    (values.sum() * (self.world.size if self.world.sharded else 1)).backward()
            found = [values.detach(), entropies, logits.detach()]
        largest = _largest_logits(batch, found[2], keep_logits) if keep_logits else None
        return _Pass(found[0], found[1], largest)

    def _hand_over(self) -> None:
        if self._graphs:
            self._graphs.hand_over()

    def _spread(self, mine: Sequence[Tensor], size: int) -> Tensor:
        """This process's values in their places among all `size`, with 0 for the others."""
        values = torch.zeros(size, device=self.world.device)
        if len(own := values[self.world.rank :: self.world.size]):
            own.copy_(torch.cat(list(mine))[: len(own)])
        return values

    def _read_logits(self, passes: Sequence[_Pass], terms: Sequence[Term]) -> list[Logits]:
        parts = [own.largest for own in passes if own.largest is not None]
        values, found = iter(self.deferred.read(*parts)), []
        for term in terms:
            count = parts[0].shape[2]
            rows = [list(islice(values, count)) for _ in range(2 * len(term.item.labels))]
            found.append(Logits([list(map(int, row)) for row in rows[::2]], rows[1::2]))
        return found

    def _products(self, one: Sequence[Tensor], other: Sequence[Tensor]) -> Tensor:
        """The inner product of each pair of tensors. torch's only `foreach` form is the norm."""
        if one is other and self.world.device.type == "cuda":
            parts = torch.stack(torch._foreach_norm(list(one))).square()
        else:
            pairs = zip(one, other, strict=True)
            parts = torch.stack([torch.dot(a.flatten(), b.flatten()) for a, b in pairs])
        if self.world.sharded:
            self.world.sum_([parts])
        return parts

    def _clip(self) -> None:
        if most := self.settings.max_grad_norm:
            gradient = self.present_gradient()
            squares = self._products(gradient, gradient)
            norm = squares.sum(dtype=torch.float32 if squares.is_mps else torch.float64).sqrt()
            if self._reads_wait or norm > most:
                torch._foreach_mul_(gradient, (most / norm).clamp(max=1).float())

    @torch.no_grad()
    def _set_weights(self, weights: dict[str, Tensor]) -> None:
        for name, weight in weights.items():
            self.named[name].copy_(weight)

    def _logits(self, batch: Sequence[Term]) -> Tensor:
        items = [term.item for term in batch]
        with self.autocast():
            return self.filler.label_logits([i.source for i in items], [i.labels for i in items])

    def _micro_batches(self, terms: Sequence[Term]) -> list[list[Term]]:
        mine, most = self.world.share(terms), -(-len(terms) // self.world.size)
        size = self._most_rows
        batches = [mine[start : start + size] for start in range(0, most, size)]
        if self.world.sharded:
            # A process with no examples runs a zero-weight one, to stay in step.
            return [batch or [Term(terms[0].item, 0.0)] for batch in batches]
        return [batch for batch in batches if batch]


def _term_values(terms: Sequence[Term], logits: Tensor) -> tuple[Tensor, Tensor]:
    """Each term's value and summed cross-entropy, given their labels' logits end to end."""
    labels = [term.item.labels for term in terms]
    logits = logits.float()
    by_token = torch.nn.functional.cross_entropy(
        logits, flatten(labels, logits.device), reduction="none"
    )
    lengths = list(map(len, labels))
    values = []
    for term, losses, own in zip(
        terms, by_token.split(lengths), logits.split(lengths), strict=True
    ):
        if term.anchor:
            now = own.gather(1, sent(torch.tensor(term.anchor.ids), own.device))
            losses = (now - sent(torch.tensor(term.anchor.values), own.device)).square().mean(1)
        total = losses.sum()
        if term.extra_loss:
            total = total + term.extra_loss(own).sum()
        values.append(term.weight * total)
    return torch.stack(values), torch.stack([own.sum() for own in by_token.detach().split(lengths)])


def _largest_logits(terms: Sequence[Term], logits: Tensor, count: int) -> Tensor:
    """[label token, id or logit, `count`]: the label's own logit, then the largest others."""
    labels = flatten([term.item.labels for term in terms], logits.device)
    logits = logits.float()
    ranked = logits.scatter(1, labels[:, None], torch.inf)
    ids = ranked.topk(min(count, logits.shape[1])).indices
    return torch.stack([ids.float(), logits.gather(1, ids)], 1)
