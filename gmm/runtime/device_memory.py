"""How much of a PyTorch device's memory one step of work may take."""

from collections import defaultdict

import torch

_ON_HOST = 1 << 32
shares: dict[torch.device, float] = defaultdict(lambda: 0.5)
"""Of the free memory. A back end lowers it while the device has lately run out."""


def free_bytes(device: torch.device) -> int:
    """With what PyTorch keeps for reuse."""
    if device.type != "cuda":
        return _ON_HOST
    kept = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return int(torch.cuda.mem_get_info(device)[0] + kept)


def items_that_fit(device: torch.device, bytes_each: float, most: int) -> int:
    """At least one. It is a power of two, or `most`, so that it seldom changes within a run."""
    count = max(int(free_bytes(device) * shares[device] / bytes_each), 1)
    return min(1 << count.bit_length() - 1, most)
