"""Vectors of LANES floats for Numba kernels.

LLVM's auto-vectoriser will not keep a tile of sums in registers, and has no vector `exp`. These
types say it outright, and LLVM splits them to fit any processor. Arithmetic and comparisons work
lane by lane, and a scalar operand is repeated in every lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from gmm.runtime.compiler import inline
from gmm.runtime.types import LANES

Vector = Any
_INDEX = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"{element}x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def _widen(context: Any, builder: Any, value: Any, given: Any, wanted: _VectorType) -> Any:
    if given == wanted:
        return value
    blank = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    scalar = context.cast(builder, value, given, wanted.element)
    first = builder.insert_element(blank, scalar, _INDEX(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INDEX, LANES), None))


def _lanewise(build: Callable[..., Any], result: Any = None) -> Any:
    """An intrinsic of two operands, at least one of them a vector."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, _VectorType) else right

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return build(builder, *(_widen(context, builder, *pair, vector) for pair in pairs))

        return (result or vector)(left, right), generate

    return apply


def _define(symbol: Any, build: Callable[..., Any], result: Any = None) -> None:
    apply = _lanewise(build, result)

    @overload(symbol, jit_options={"forceinline": True, "_nrt": False})
    def implement(left, right):  # type: ignore[no-untyped-def]
        if isinstance(left, _VectorType) or isinstance(right, _VectorType):
            return lambda left, right: apply(left, right)
        return None


_FUSABLE = ("contract",)
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSABLE))
_define(operator.iadd, lambda builder, a, b: builder.fadd(a, b, flags=_FUSABLE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSABLE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSABLE))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(
    operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), _VectorType(types.bool_)
)

maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
"""The larger of each pair, or the second where the first is NaN."""
minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        other = _widen(context, builder, values[2], otherwise, chosen)
        return builder.select(values[0], values[1], other)

    return chosen(mask, chosen, otherwise), generate


@intrinsic
def choose(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """One of two scalars, with no branch to mispredict."""
    common = typing.unify_types(chosen, otherwise)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        selected = builder.select(*values)
        selected.set_metadata("unpredictable", builder.module.add_metadata([]))
        return selected

    return common(types.bool_, common, common), generate


@intrinsic
def splat(typing: Any, scalar: Any) -> Any:
    vector = _VectorType(scalar)
    return vector(scalar), lambda c, builder, _, values: _widen(
        c, builder, values[0], scalar, vector
    )


def _extend(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    if signature.args[-1] == signature.return_type:
        return values[-1]
    return builder.fpext(values[-1], context.get_value_type(signature.return_type))


@intrinsic
def double(typing: Any, vector: Any) -> Any:
    """The vector in float64."""
    return _VectorType(types.float64)(vector), _extend


@intrinsic
def as_in(typing: Any, array: Any, vector: Any) -> Any:
    """A float32 vector in the array's precision."""
    return _VectorType(array.dtype)(array, vector), _extend


@intrinsic
def item_bytes(typing: Any, array: Any) -> Any:
    """Unlike `itemsize`, it is known when compiling."""
    size = array.dtype.bitwidth // 8
    return types.int64(array), lambda context, *_: context.get_constant(types.int64, size)


def _address(context: Any, builder: Any, signature: Any, values: Any, element: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, values[0]).data
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(
        builder.gep(start, [offset]), context.get_value_type(element).as_pointer()
    )


def _reader(result: Callable[[Any], Any]) -> Any:
    @intrinsic
    def read(typing: Any, array: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature, values, signature.return_type)
            return builder.load(address, align=4)

        return result(array.dtype)(array, offset), generate

    return read


load = _reader(_VectorType)
"""`load(array, offset)`: the vector at an offset into the flattened array."""
item = _reader(lambda dtype: dtype)
"""`item(array, offset)`: one element likewise, without indexing's test for a negative offset."""


@intrinsic
def gather(typing: Any, array: Any, offset: Any, stride: Any, count: Any) -> Any:
    """Elements `stride` apart. Lanes from `count` on repeat the one before."""
    vector = _VectorType(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, signature, values, array.dtype)
        result = ir.Constant(context.get_value_type(vector), ir.Undefined)
        last = builder.sub(values[3], values[3].type(1))
        for lane in map(last.type, range(LANES)):
            row = builder.select(builder.icmp_signed("<", lane, last), lane, last)
            element = builder.load(builder.gep(first, [builder.mul(row, values[2])]))
            result = builder.insert_element(result, element, lane)
        return result

    return vector(array, offset, types.int64, types.int64), generate


@intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        declared, name = ir.FunctionType(values[0].type, [values[0].type]), f"llvm.sqrt.v{LANES}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), values)

    return vector(vector), generate


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, value), align=4)

    return (types.void(array, offset, value), generate) if value.element == array.dtype else None


@intrinsic
def put(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """The counterpart of `item`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        element = context.cast(builder, values[2], value, array.dtype)
        builder.store(element, _address(context, builder, signature, values, array.dtype))

    return types.void(array, offset, value), generate


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element's cache line in. The offset need not be in bounds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, types.int8)
        declared = ir.FunctionType(ir.VoidType(), [address.type, *[_INDEX] * 3])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.void(array, offset), generate


def _fold(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def fold(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value, size = values[0], LANES
            while size := size // 2:
                halves = (list(range(start, start + size)) for start in (0, size))
                picks = (ir.Constant(ir.VectorType(_INDEX, size), half) for half in halves)
                value = combine(builder, *[builder.shuffle_vector(value, value, p) for p in picks])
            return builder.extract_element(value, _INDEX(0))

        return vector.element(vector), generate

    return fold


lane_sum = _fold(lambda builder, a, b: builder.fadd(a, b))
lane_max = _fold(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A comparison's result as an integer, with lane 0 in the lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def lowest_bit(typing: Any, number: Any) -> Any:
    return number(number), lambda c, builder, _, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def highest_bit(typing: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sub(values[0].type(63), builder.ctlz(values[0], cgutils.true_bit))

    return types.int64(types.int64), generate


_WORDS = ir.VectorType(_INDEX, LANES)
_SINGLES = _VectorType(types.float32)
_MANTISSA_BITS = 23


def _words(value: int) -> Any:
    return ir.Constant(_WORDS, [value] * LANES)


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, 2, ... in float32."""
    numbers = [float(lane) for lane in range(LANES)]
    return _SINGLES(), lambda context, *_: ir.Constant(context.get_value_type(_SINGLES), numbers)


@intrinsic
def _shift_into_exponent(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shifted = builder.shl(builder.bitcast(values[0], _WORDS), _words(_MANTISSA_BITS))
        return builder.bitcast(shifted, values[0].type)

    return _SINGLES(_SINGLES), generate


@intrinsic
def _split_exponent(typing: Any, vector: Any) -> Any:
    """(m, e) with m·2^e equal to the argument and m between √½ and √2."""
    root_half = int(np.float32(math.sqrt(0.5)).view(np.int32))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words, floats, shift = builder.bitcast(values[0], _WORDS), values[0].type, _words(23)
        exponent = builder.ashr(builder.sub(words, _words(root_half)), shift)
        mantissa = builder.bitcast(builder.sub(words, builder.shl(exponent, shift)), floats)
        pair = mantissa, builder.sitofp(exponent, floats)
        return context.make_tuple(builder, signature.return_type, pair)

    return types.UniTuple(_SINGLES, 2)(_SINGLES), generate


# Adding this leaves the nearest integer, plus float32's exponent bias, in the lowest bits.
_ROUNDER = 1.5 * 2**_MANTISSA_BITS + 127
_LN2 = math.log(2)


@inline
def exp(x: Vector) -> Vector:
    """e^x in float32 for x < 88, to 2 parts in 10⁷. Below -40 it stays at e^-40.

    The floor keeps the product of two results clear of denormals, whose arithmetic is slow.
    """
    x = maximum(x, -40.0)
    rounded = x * (1 / _LN2) + _ROUNDER
    r = x - (rounded - _ROUNDER) * _LN2
    r2 = r * r
    tail = (r * (1 / 120) + 1 / 24) + r2 * (1 / 720)
    return ((r + 1.0) + r2 * ((r * (1 / 6) + 0.5) + r2 * tail)) * _shift_into_exponent(rounded)


@inline
def log(x: Vector) -> Vector:
    """ln x in float32, for positive normal x."""
    mantissa, exponent = _split_exponent(x)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    s2 = s * s
    return exponent * _LN2 + s * ((s2 * (2 / 3) + 2.0) + s2 * s2 * (s2 * (2 / 7) + 2 / 5))


# ln(1 + u) / u, interpolated at Chebyshev's points on [0, 1].
_SOFT = tuple(
    np.polynomial.Chebyshev.interpolate(lambda u: np.log1p(u) / u, 8, [0, 1])
    .convert(kind=np.polynomial.Polynomial)
    .coef
)


@inline
def log_add(a: Vector, b: Vector) -> Vector:
    """ln(e^a + e^b) in float32, for half the work of two `exp` and a `log`."""
    larger = maximum(a, b)
    u = exp(minimum(a, b) - larger)
    u2 = u * u
    low = (u * _SOFT[1] + _SOFT[0]) + u2 * (u * _SOFT[3] + _SOFT[2])
    high = (u * _SOFT[5] + _SOFT[4]) + u2 * (u * _SOFT[7] + _SOFT[6] + u2 * _SOFT[8])
    return larger + u * (low + u2 * u2 * high)
