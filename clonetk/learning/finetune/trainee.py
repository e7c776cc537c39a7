"""The model being fine-tuned, as strategies see it: gradients, losses and steps.

Each method works on the global batch, however processes and micro-batches divide it.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from clonetk.core import UsageError
from clonetk.learning import distributed
from clonetk.learning.distributed import World
from clonetk.learning.finetune.ledger import Ledger
from clonetk.learning.finetune.losses import Item, Logits, Term
from clonetk.learning.finetune.optimizers import (
    learning_rate,
    make_optimizer,
    optimizer_state,
    restore_optimizer,
)
from clonetk.learning.learner import State
from clonetk.learning.settings import TuningSettings
from clonetk.models.blanks import Blank, Guess
from clonetk.models.families import load_filler
from clonetk.models.packed import flatten

if TYPE_CHECKING:
    from clonetk.learning.finetune.adapter import Adapter

ADAPTER_FOLDER = "adapter"


class Trainee:
    def __init__(self, name: str, settings: TuningSettings, world: World) -> None:
        if world.sharded and settings.optimizer == "adafactor":
            cause = "Adafactor's row and column statistics cannot be sharded by FSDP"
            raise UsageError(cause, "Give --optimizer adamw, or launch data-parallel.")
        self.settings, self.world = settings, world
        self.filler = filler = load_filler(name, settings.prompt, settings.target)
        self.lr = learning_rate(settings, filler.default_lr)
        self.ledger = Ledger(self.lr)
        self._adapter = self._add_lora() if settings.lora else None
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

    @property
    def adapter(self) -> "Adapter":
        assert self._adapter, "the run has no --lora"
        return self._adapter

    def autocast(self) -> AbstractContextManager[Any]:
        bf16 = self.settings.precision == "bf16"
        return torch.autocast(self.world.device.type, torch.bfloat16, enabled=bf16)

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Draw from `seed` inside, and leave the caller's random state as it was."""
        with torch.random.fork_rng([self.world.device] if self.world.device.type == "cuda" else []):
            torch.manual_seed(seed)
            yield

    def backward(self, terms: Sequence[Term], keep_logits: int = 0) -> list[Logits]:
        """Set the gradient to that of the terms' sum. Return some of their logits, if asked."""
        self.optimizer.zero_grad()
        self.filler.train()
        loss = torch.zeros((), device=self.world.device)
        kept, entropies = [], []
        for batch in self._micro_batches(terms):
            logits = self._logits(batch)
            values, own = _term_values(batch, logits)
            value = values.sum()
            entropies.append(own)
            # FSDP averages over processes, and the weights already make a mean.
            (value * self.world.size if self.world.sharded else value).backward()
            loss += value.detach()
            if keep_logits:
                kept += _largest_logits([term.item for term in batch], logits, keep_logits)
        self.filler.eval()
        losses = torch.zeros(1 + len(terms), device=self.world.device)
        mine = losses[1 + self.world.rank :: self.world.size]
        losses[0] = loss
        if len(mine):
            mine.copy_(torch.cat(entropies)[: len(mine)])
        self.world.sum_([losses])
        self.ledger.add(losses, [term.item for term in terms])
        for weight in self.parameters:
            if weight.grad is None:
                weight.grad = torch.zeros_like(weight)
        if not self.world.sharded:
            self.world.sum_(self.gradient())
        return self.world.join(kept[: len(self.world.share(terms))]) if keep_logits else []

    @torch.no_grad()
    def losses(self, items: Sequence[Item]) -> list[float]:
        """Each item's mean cross-entropy, without dropout."""
        terms = [Term(item, 1 / len(item.labels)) for item in items]
        values = []
        for batch in self._micro_batches(terms):
            values += _term_values(batch, self._logits(batch))[0].tolist()
        distributed.reshard(self.filler)
        return self.world.join(values[: len(self.world.share(terms))])

    @torch.no_grad()
    def logits(self, items: Sequence[Item]) -> list[Tensor]:
        """Each item's logits as [label token, vocabulary], without dropout, on the CPU."""
        found: list[Tensor] = []
        for batch in self._micro_batches([Term(item, 0.0) for item in items]):
            parts = self._logits(batch).float().split([len(term.item.labels) for term in batch])
            found += [part.to("cpu", copy=True) for part in parts]
        distributed.reshard(self.filler)
        return self.world.join(found[: len(self.world.share(items))])

    def gradient(self) -> list[Tensor]:
        """The gradient itself, not a copy. The next `backward` makes a new one and leaves this."""
        with torch.no_grad():
            return [distributed.local(w.grad) for w in self.parameters if w.grad is not None]

    def dot(self, one: Sequence[Tensor], other: Sequence[Tensor]) -> float:
        """The inner product of two gradients, over all parameters."""
        parts = [torch.dot(a.flatten(), b.flatten()) for a, b in zip(one, other, strict=True)]
        total = torch.stack(parts).cpu().double().sum()
        if self.world.sharded:
            self.world.sum_([total])
        return float(total)

    def largest(self, tensors: dict[str, Tensor]) -> float:
        """The largest entry of tensors that are placed as the weights are."""
        parts = [distributed.local(tensor) for tensor in tensors.values()]
        mine = max((float(part.max()) for part in parts if part.numel()), default=-torch.inf)
        return max(self.world.gather(mine))

    def copy_weights(self) -> dict[str, Tensor]:
        """A copy of the weights that are trained, by name."""
        return {name: weight.detach().clone() for name, weight in self.named.items()}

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
        one tensor at a time by a throwaway optimiser, so no copy of the model or the state is made.
        """
        self._clip()
        with torch.no_grad():
            for weight in self.parameters:
                assert weight.grad is not None
                true = weight.clone()
                stand_in = make_optimizer(self.settings, [weight], self.lr)
                stand_in.state[weight] = {
                    key: value.clone() if isinstance(value, Tensor) else value
                    for key, value in self.optimizer.state.get(weight, {}).items()
                }
                stand_in.step()
                stand_in.state.clear()
                weight.grad.copy_(true)
        try:
            yield
        finally:
            with torch.no_grad():
                for weight in self.parameters:
                    assert weight.grad is not None
                    weight.copy_(weight.grad)
            self.optimizer.zero_grad()

    def step(self) -> None:
        self._clip()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def predict(self, blanks: Sequence[Blank], top_k: int) -> list[list[Guess]]:
        self.ledger.read()
        mine = self.world.share(blanks)
        with distributed.gathered(self.filler), self.autocast():
            return self.world.join(self.filler.generate(mine, self.settings.beams, top_k))

    def whole(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: distributed.whole(tensor, self.world) for name, tensor in tensors.items()}

    def state(self) -> State:
        self.ledger.read()
        optimizer = optimizer_state(self.optimizer, self.named, self.world)
        tensors = self.whole(self.named) | optimizer.tensors
        for place, matrices in enumerate(self._adapter.merged if self._adapter else []):
            tensors |= {f"merged-{place}/{name}": matrix for name, matrix in matrices.items()}
        return State(tensors, optimizer.values)

    @torch.no_grad()
    def restore(self, state: State) -> None:
        for name, weight in self.named.items():
            weight.copy_(distributed.sliced_like(state.tensors[name], weight))
        moments = {name: tensor for name, tensor in state.tensors.items() if name not in self.named}
        for place in count():
            names = {name: f"merged-{place}/{name}" for name in self.named}
            if not moments.keys() & names.values():
                break
            self.adapter.merge({name: moments.pop(key) for name, key in names.items()})
        restore_optimizer(self.optimizer, self.named, State(moments, state.values))

    def export(self, folder: Path) -> None:
        self.ledger.read()
        if self.world.sharded:
            distributed.make_whole(self.filler.model, self.world)
        if self.world.is_main:
            if self._adapter:
                self._adapter.export(folder / ADAPTER_FOLDER)
            self.filler.save(folder)

    def _clip(self) -> None:
        if not self.settings.max_grad_norm:
            return
        gradient = self.gradient()
        if (norm := self.dot(gradient, gradient) ** 0.5) > self.settings.max_grad_norm:
            for part in gradient:
                part.mul_(self.settings.max_grad_norm / norm)

    def _add_lora(self) -> "Adapter":
        from clonetk.learning.finetune.adapter import Adapter

        with self.seeded(self.settings.seed):
            return Adapter(self.filler.model, self.settings.lora)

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
        # No more than a batch and its replay at once, however many candidates MIR scores.
        size = self.settings.micro_batch or self.settings.batch_size + self.settings.replay_size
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
            now = own.gather(1, torch.tensor(term.anchor.ids, device=own.device))
            losses = (now - own.new_tensor(term.anchor.values)).square().mean(1)
        total = losses.sum()
        if term.extra_loss:
            total = total + term.extra_loss(own).sum()
        values.append(term.weight * total)
    return torch.stack(values), torch.stack([own.sum() for own in by_token.detach().split(lengths)])


def _largest_logits(items: Sequence[Item], logits: Tensor, count: int) -> list[Logits]:
    """For each label token, its own logit and the largest others, `count` in all."""
    labels = [item.labels for item in items]
    logits = logits.detach().float()
    ranked = logits.scatter(1, flatten(labels, logits.device)[:, None], torch.inf)
    ids = ranked.topk(min(count, logits.shape[1])).indices
    lengths = list(map(len, labels))
    pairs = zip(ids.split(lengths), logits.gather(1, ids).split(lengths), strict=True)
    return [Logits(own.tolist(), values.tolist()) for own, values in pairs]
