"""The time recursion of forward-backward, as `gmm.backends.cpu.forward_backward` describes it."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from gmm.model import IMPOSSIBLE


def _sources(alpha: Tensor, arcs: Tensor, back: int) -> Tensor:
    """[k, utterance, node]: the score of each path that arrives by arc k."""
    padded = pad(alpha, (len(arcs) - 1 - back, back), value=IMPOSSIBLE)
    return padded.unfold(1, alpha.shape[1], 1).transpose(0, 1).flip(0) + arcs


def occupancies(
    scores: Tensor, links: Tensor, back: int, lengths: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Run over [utterance, frame, node] scores; `links` is the arcs, then enter and leave.

    Returns the log likelihoods [utterance], the occupancies [utterance, frame, node] and the
    expected use of each link [k, utterance, node].
    """
    arcs, enter, leave = links[:-2], links[-2], links[-1]
    count, frames, nodes = scores.shape
    alphas, peaks = torch.empty_like(scores), scores.new_empty(count, frames)
    for t in range(frames):
        predicted = _sources(alphas[:, t - 1], arcs, back).logsumexp(dim=0) if t else enter
        alpha = predicted + scores[:, t]
        peaks[:, t] = alpha.amax(dim=1).clamp(min=IMPOSSIBLE / 4)
        alphas[:, t] = (alpha - peaks[:, t, None]).clamp(min=IMPOSSIBLE)

    everyone, steps = (
        torch.arange(count, device=scores.device),
        torch.arange(frames, device=scores.device),
    )
    leaving = alphas[everyone, lengths - 1] + leave
    totals = (peaks.double() * (steps < lengths[:, None])).sum(dim=1) + leaving.logsumexp(dim=1)
    possible = totals > IMPOSSIBLE / 8
    used = torch.zeros_like(links, dtype=torch.float64)
    gamma = torch.zeros_like(scores)
    used[-1] = gamma[everyone, lengths - 1] = leaving.softmax(dim=1) * possible[:, None]
    origins = (
        torch.arange(nodes, device=scores.device)
        + back
        - torch.arange(len(arcs), device=scores.device)[:, None]
    )
    origins = origins.clamp(0, nodes - 1).flatten()
    for t in range(frames - 2, -1, -1):
        flow = _sources(alphas[:, t], arcs, back).softmax(dim=0) * gamma[:, t + 1]
        flow = torch.threshold(flow, 1e-20, 0.0)  # denormals are slow
        used[:-2] += flow
        gamma[:, t].index_add_(1, origins, flow.transpose(0, 1).flatten(1))
    used[-2] = gamma[:, 0]
    return totals.masked_fill(~possible, torch.nan), gamma, used
