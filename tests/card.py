"""A graphics card made of the host's memory: it has a size, and NumPy cannot read from it."""

import weakref

import torch
from torch.utils._python_dispatch import TorchDispatchMode


class Card(TorchDispatchMode):
    """Counts the storage of every tensor that an operator makes, for as long as it lives."""

    def __init__(self, megabytes):
        super().__init__()
        self.size, self.hidden = megabytes << 20, 0
        """`hidden` bytes are taken, but are reported as free."""
        self.stored, self.shortages = {}, 0

    def free(self, device=None):
        return self.size - sum(self.stored.values())

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        result = operator(*arguments, **(keywords or {}))
        for tensor in result if isinstance(result, tuple | list) else [result]:
            if isinstance(tensor, torch.Tensor):
                self._claim(tensor.untyped_storage())
        return result

    def _claim(self, storage):
        if (key := id(storage)) in self.stored:
            return
        if storage.nbytes() > self.free() - self.hidden:
            self.shortages += 1
            raise torch.cuda.OutOfMemoryError("the card is full")
        self.stored[key] = storage.nbytes()
        weakref.finalize(storage, self.stored.pop, key)
