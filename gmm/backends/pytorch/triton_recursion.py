"""The time recursion as one Triton kernel: a program to an utterance, and a node to a thread.

Each frame's values pass through memory, behind a barrier, so that neighbours can read them.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from gmm.model import IMPOSSIBLE

NEVER = tl.constexpr(IMPOSSIBLE)


@triton.jit(do_not_specialize=["utterances", "frames", "nodes", "arcs", "back"])
def recursion(
    scores: tl.tensor,
    links: tl.tensor,
    lengths: tl.tensor,
    predictions: tl.tensor,
    alphas: tl.tensor,
    gammas: tl.tensor,
    used: tl.tensor,
    totals: tl.tensor,
    utterances: tl.int32,
    frames: tl.int32,
    nodes: tl.int32,
    arcs: tl.int32,
    back: tl.int32,
    ARCS: tl.constexpr,
    NODES: tl.constexpr,
) -> None:
    u = tl.program_id(0).to(tl.int64)
    node, k = tl.arange(0, NODES), tl.arange(0, ARCS)[:, None]
    real, plane, own = node < nodes, utterances * nodes, u * nodes
    first = u * frames * nodes
    last = first + (tl.load(lengths + u) - 1) * nodes

    source = node[None, :] + back - k
    linked = (k < arcs) & real[None, :] & (source >= 0) & (source < nodes)
    arriving = tl.load(links + k * plane + own + node[None, :], linked, NEVER)
    predicted = tl.load(links + arcs * plane + own + node, real, NEVER)
    alpha, total, row = predicted, tl.zeros((), tl.float64), first
    while row <= last:
        alpha = predicted + tl.load(scores + row + node, real, 0.0)
        peak = tl.maximum(tl.max(alpha, 0), NEVER / 4)
        alpha = tl.maximum(alpha - peak, NEVER)
        total += peak.to(tl.float64)
        tl.store(predictions + row + node, predicted, real)
        tl.store(alphas + row + node, alpha, real)
        tl.debug_barrier()
        paths = tl.load(alphas + row + source, linked, NEVER) + arriving
        best = tl.max(paths, 0)
        predicted = best + tl.log(tl.sum(tl.exp(paths - best[None, :]), 0))
        row += nodes

    leaving = alpha + tl.load(links + (arcs + 1) * plane + own + node, real, NEVER)
    peak = tl.max(leaving, 0)
    gamma = tl.exp(leaving - peak)
    mass = tl.sum(gamma, 0)
    total += peak.to(tl.float64) + tl.log(mass).to(tl.float64)
    tl.store(totals + u, total)
    gamma = tl.where(total > NEVER / 8, gamma / mass, 0.0)
    tl.store(gammas + last + node, gamma, real)
    tl.store(used + (arcs + 1) * plane + own + node, gamma, real)

    target = node[None, :] + k - back
    linked = (k < arcs) & real[None, :] & (target >= 0) & (target < nodes)
    departing = tl.load(links + k * plane + own + target, linked, NEVER)
    flows, row = tl.zeros((ARCS, NODES), tl.float32), last - nodes
    while row >= first:
        tl.debug_barrier()
        paths = tl.load(alphas + row + node, real, NEVER)[None, :] + departing
        onward = tl.load(gammas + row + nodes + target, linked, 0.0)
        share = paths - tl.load(predictions + row + nodes + target, linked, 0.0)
        flow = tl.where(paths > NEVER / 2, onward * tl.exp(tl.minimum(share, 0.0)), 0.0)
        gamma = tl.sum(flow, 0)
        # Rounding would otherwise let the total drift from one over a long utterance.
        scale = 1 / tl.maximum(tl.sum(gamma, 0), 1e-30)
        gamma *= scale
        flows += flow * scale
        tl.store(gammas + row + node, gamma, real)
        row -= nodes
    tl.store(used + k * plane + own + target, flows, linked)
    tl.store(used + arcs * plane + own + node, gamma, real)


def occupancies(
    scores: Tensor, links: Tensor, back: int, lengths: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """As `gmm.backends.pytorch.recursion.occupancies`."""
    scores, links, arcs = scores.contiguous(), links.contiguous(), len(links) - 2
    predictions, alphas = torch.empty_like(scores), torch.empty_like(scores)
    gammas, used = torch.zeros_like(scores), torch.zeros_like(links)
    totals = scores.new_empty(len(scores), dtype=torch.float64)
    # Few shapes, since each is compiled.
    nodes = max(triton.next_power_of_2(scores.shape[2]), 256)
    with torch.cuda.device_of(scores):
        recursion[(len(scores),)](
            *(scores, links, lengths, predictions, alphas, gammas, used, totals),
            *(*scores.shape, arcs, back),
            ARCS=max(triton.next_power_of_2(arcs), 4),
            NODES=nodes,
            num_warps=min(nodes // 64, 32),
        )
    return totals.masked_fill(totals <= IMPOSSIBLE / 8, torch.nan), gammas, used.double()
