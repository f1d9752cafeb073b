"""The time recursion of forward-backward, as `gmm.backends.cpu.backward` describes it."""

import torch
from torch import Tensor

from gmm.model import IMPOSSIBLE


def one_node(
    scores: Tensor, links: Tensor, back: int, lengths: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """As `occupancies`, where a lone mixture holds every frame."""
    used = torch.zeros_like(links, dtype=torch.float64)
    used[back, :, 0], used[-2:] = lengths - 1, 1
    gamma = (torch.arange(scores.shape[1], device=scores.device) < lengths[:, None])[..., None]
    totals = (scores * gamma).sum(dim=(1, 2), dtype=torch.float64) + (used * links).sum(dim=(0, 2))
    possible = totals > IMPOSSIBLE / 8
    gamma = (gamma & possible[:, None, None]).float()
    return totals.masked_fill(~possible, torch.nan), gamma, used * possible[:, None]


def occupancies(
    scores: Tensor, links: Tensor, back: int, lengths: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Run over [utterance, frame, node] scores; `links` is the arcs, then enter and leave.

    Returns the log likelihoods [utterance], the occupancies [utterance, frame, node] and the
    expected use of each link [k, utterance, node]. The loops make few calls, as each is a launch.
    """
    arcs, enter, leave = links[:-2].flip(0), links[-2], links[-1]
    (count, frames, nodes), ahead, device = scores.shape, len(arcs) - 1 - back, scores.device
    padded = scores.new_full((frames, count, ahead + nodes + back), IMPOSSIBLE)
    alphas, peaks = padded[..., ahead : ahead + nodes], scores.new_empty(frames, count, 1)
    sources = padded.unfold(2, nodes, 1).transpose(1, 2).unbind()  # each [k, utterance, node]
    for t, (own, alpha, peak) in enumerate(zip(scores.unbind(1), alphas, peaks, strict=True)):
        reached = ((sources[t - 1] + arcs).logsumexp(dim=0) if t else enter) + own
        torch.clamp(reached.amax(dim=1, keepdim=True), min=IMPOSSIBLE / 4, out=peak)
        torch.clamp(reached - peak, min=IMPOSSIBLE, out=alpha)

    everyone, steps = torch.arange(count, device=device), torch.arange(frames, device=device)
    leaving = alphas[lengths - 1, everyone] + leave
    totals = (peaks[..., 0].double() * (steps[:, None] < lengths)).sum(dim=0) + leaving.logsumexp(
        dim=1
    )
    possible = totals > IMPOSSIBLE / 8
    gamma, flows = torch.zeros_like(scores), torch.zeros_like(arcs, dtype=torch.float64)
    last = gamma[everyone, lengths - 1] = leaving.softmax(dim=1) * possible[:, None]
    # Each arc's flow is written under the node that it leaves, so that a sum gives the occupancy.
    spread = scores.new_zeros(len(arcs), count, ahead + nodes + back)
    skewed = spread.as_strided(arcs.shape, (spread.stride(0) + 1, spread.stride(1), 1))
    leaving_each, rows = spread[..., ahead : ahead + nodes], gamma.unbind(1)
    for t in range(frames - 2, -1, -1):
        flow = (sources[t] + arcs).softmax(dim=0) * rows[t + 1]
        skewed.copy_(torch.threshold(flow, 1e-20, 0.0))  # denormals are slow
        flows.add_(skewed)
        rows[t].add_(leaving_each.sum(dim=0))
    used = torch.cat([flows.flip(0), gamma[None, :, 0], last[None]])
    return totals.masked_fill(~possible, torch.nan), gamma, used
