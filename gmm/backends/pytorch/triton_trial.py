"""The smallest Triton kernel, by which to learn whether any can run."""

import torch
import triton
import triton.language as tl


@triton.jit
def _set_one(cell):  # type: ignore[no-untyped-def]
    tl.store(cell, 1.0)


def launch(device: torch.device) -> None:
    cell = torch.zeros(1, device=device)
    with torch.cuda.device_of(cell):
        _set_one[(1,)](cell)
    cell.cpu()  # which waits for the launch, and so for any error
