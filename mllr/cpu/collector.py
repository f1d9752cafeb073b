"""The kernel that sums adaptation statistics, with one row of the transform to a vector lane."""

from gmm.native.compiler import export, inline, kernel
from gmm.native.simd import Vector, double, item, lane_numbers, load, splat, store, where
from gmm.native.types import LANES, Double1, Float1, Float2, Int1
from mllr.collecting import Gaussians
from mllr.cpu.calls import Slots
from mllr.layout import CONSTANT, MLLRCOV, MLLRMEAN, OCCUPANCY, SQUARES, Blocks


@inline
def _add(out: Double1, at: int, sums: Vector, lanes: int) -> None:
    store(out, at, load(out, at) + where(lanes > lane_numbers(), sums, 0.0))


@kernel
def _flush(blocks: Blocks, slots: Slots, klass: int, out: Double1, origin: int) -> None:
    """Add the class's outer products to the statistics at `origin`, four elements at a time."""
    elements, width, stride = slots.elements, slots.weights.shape[2], slots.elements.shape[2]
    for block in range(len(blocks.rows) - 1):
        first, size = blocks.rows[block], blocks.rows[block + 1] - blocks.rows[block]
        count, zeta = size + blocks.bias, klass * elements.shape[1] * stride + first + block
        for row in range(0, size, LANES):
            rows = klass * slots.weights.shape[1] * width + first + row
            at = origin + blocks.offsets[block] + row
            for a in range(-1, count):  # -1 stands for k
                table = slots.weights if a >= 0 else slots.targets
                for b in range(max(a, 0), count, 4):
                    p = q = r = s = splat(0.0)
                    for slot in range(slots.used[klass]):
                        z = zeta + slot * stride
                        scaled = load(table, rows + slot * width) * (
                            item(elements, z + a) if a >= 0 else 1.0
                        )
                        p += scaled * item(elements, z + b)
                        q += scaled * item(elements, z + b + 1)
                        r += scaled * item(elements, z + b + 2)
                        s += scaled * item(elements, z + b + 3)
                    for _ in range(min(4, count - b)):
                        _add(out, at, p, size - row)
                        p, q, r, at = q, r, s, at + size
    slots.used[klass] = 0


@inline
def _open_slot(
    blocks: Blocks,
    slots: Slots,
    klass: int,
    slot: int,
    sources: Float2,
    source: int,
    means: Float2,
    mean: int,
) -> None:
    width = slots.weights.shape[2]
    rows = (klass * slots.weights.shape[1] + slot) * width
    for i in range(0, width, LANES):
        store(slots.weights, rows + i, splat(0.0))
        store(slots.targets, rows + i, splat(0.0))
    zeta = (klass * slots.elements.shape[1] + slot) * slots.elements.shape[2]
    for block in range(len(blocks.rows) - 1):
        end = item(blocks.rows, block + 1)
        for i in range(item(blocks.rows, block), end + 1, LANES):
            vector = double(load(sources, source + i))
            if blocks.kind == MLLRCOV:
                vector = vector - double(load(means, mean + i))
            # Ones beyond the block give its bias element; the next block overwrites the rest.
            store(slots.elements, zeta + block + i, where(end - i > lane_numbers(), vector, 1.0))


@export
def collect(
    blocks: Blocks,
    gaussians: Gaussians,
    frames: Float2,
    starts: Int1,
    frame: Int1,
    component: Int1,
    weight: Float1,
    slots: Slots,
    out: Double1,
) -> int:
    """Add each group's posteriors to `out`, which is [group, class, statistic] flattened."""
    width, classes, size = (
        slots.weights.shape[2],
        len(slots.used),
        blocks.offsets[len(blocks.offsets) - 1],
    )
    sources, targets = (
        (gaussians.means, frames) if blocks.kind == MLLRMEAN else (frames, gaussians.means)
    )
    for group in range(len(starts) - 1):
        for entry in range(starts[group], starts[group + 1]):
            t, m, gamma = item(frame, entry), item(component, entry), item(weight, entry)
            g = item(gaussians.gaussian, m)
            klass, mean = item(gaussians.class_of, g), g * width
            observed = t * frames.shape[1] + item(gaussians.column, m)
            key, source, target = (
                (g, mean, observed) if blocks.kind == MLLRMEAN else (t, observed, mean)
            )
            origin = (group * classes + klass) * size

            key &= slots.lookup.shape[1] - 1
            slot = slots.lookup[klass, key]
            if (
                blocks.kind == MLLRCOV
                or slot >= slots.used[klass]
                or slots.source[klass, slot] != source
            ):
                if slots.used[klass] == slots.source.shape[1]:
                    _flush(blocks, slots, klass, out, origin)
                slot = slots.lookup[klass, key] = slots.used[klass]
                slots.used[klass] += 1
                slots.source[klass, slot] = source
                _open_slot(blocks, slots, klass, slot, sources, source, gaussians.means, mean)

            rows = (klass * slots.weights.shape[1] + slot) * width
            for i in range(0, width, LANES):
                precision = double(load(gaussians.precisions, mean + i)) * gamma
                store(slots.weights, rows + i, load(slots.weights, rows + i) + precision)
                if blocks.kind != MLLRCOV:
                    y, at = double(load(targets, target + i)), klass * width + i
                    store(slots.targets, rows + i, load(slots.targets, rows + i) + precision * y)
                    store(slots.squares, at, load(slots.squares, at) + precision * y * y)
            out[origin + OCCUPANCY] += gamma
            out[origin + CONSTANT] -= 0.5 * item(gaussians.gconsts, g) * gamma

        for klass in range(classes):
            origin = (group * classes + klass) * size
            if slots.used[klass]:
                _flush(blocks, slots, klass, out, origin)
            for i in range(blocks.rows[len(blocks.rows) - 1]):
                out[origin + SQUARES + i], slots.squares[klass, i] = slots.squares[klass, i], 0
    return 0
