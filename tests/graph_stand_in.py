"""A stand-in for CUDA graphs on the CPU, with the same constraints, and a counter of reads."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
_READS = {"item", "tolist", "numpy", "cpu", "__bool__", "__float__", "__int__", "__index__"}
_DATA_DEPENDENT = (torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape)
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
_SCATTERS = (aten.scatter, aten.scatter_add, aten.scatter_add_, aten.index_add, aten.index_add_)


def tensors_in(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def waits(operation, arguments):
    """Whether a GPU would have to finish its work and report, before Python could go on."""
    if operation.overloadpacket in _INDEXING:
        return any(index.dtype == torch.bool for index in tensors_in(arguments[1]))
    return any(tag in operation.tags for tag in _DATA_DEPENDENT)


class Reads(TorchFunctionMode):
    """Counts the calls that bring a tensor's values to Python, and can refuse them."""

    def __init__(self, allowed=True):
        super().__init__()
        self.allowed, self.count = allowed, 0

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        if getattr(function, "__name__", "") in _READS:
            assert self.allowed, f"{function.__name__} reads during a capture"
            self.count += 1
        result = function(*arguments, **keywords or {})
        # BART may draw a number for LayerDrop even at a rate of 0. That is never on the GPU.
        return 1.0 if function is torch.rand and not result.dim() else result


class _Tape(TorchDispatchMode):
    """Notes each kernel with the memory that it reads and writes."""

    def __init__(self):
        super().__init__()
        self.kernels, self.overwritten = [], []

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        keywords = keywords or {}
        assert not waits(operation, arguments), f"{operation} waits during a capture"
        # In their deterministic forms, these are not known to be safe in a graph.
        assert operation.overloadpacket not in (*_SCATTERS, *_INDEXING[1:]), operation
        assert operation is not aten.lift_fresh.default, "Python values are copied in a capture"
        if operation._schema.is_mutable:
            self.overwritten += [(t.detach(), t.clone()) for t in tensors_in(arguments[0])]
        result = operation(*arguments, **keywords)
        if not operation.is_view and torch.Tag.inplace_view not in operation.tags:
            memory = tree_map_only(torch.Tensor, torch.detach, (arguments, keywords, result))
            self.kernels.append((operation, *memory))
        return result


class StandIn:
    """As `CudaRecorder`: a capture has no effect, and a replay runs kernels and no Python code."""

    def __init__(self, device):
        self.outputs = []

    def warm_up(self, work):
        return work()

    def capture(self, work):
        with torch.random.fork_rng([]), Reads(allowed=False), _Tape() as tape:
            outputs = work()
        for tensor, before in reversed(tape.overwritten):
            tensor.copy_(before)
        kernels, shared = tape.kernels, self.outputs
        shared += outputs

        @torch.no_grad()
        def replay():
            for output in shared:
                output.fill_(torch.nan)
            for operation, arguments, keywords, result in kernels:
                fresh = operation(*arguments, **keywords)
                for place, value in zip(tensors_in(result), tensors_in(fresh), strict=True):
                    place.copy_(value)

        return replay, outputs
