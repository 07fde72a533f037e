"""A SIMD value for Numba: a run of floats that + − × ÷ act on together.

Numba's own vectoriser cannot keep a running sum in registers across an inner loop, and does not
vectorise exp. With lanes, the hot loops read as scalar code and do both. LLVM splits a value over
whatever vector registers the processor has. Everything here but `aligned` and `padded` exists
only inside compiled functions. A scalar may stand wherever lanes are expected.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from svmqp.numerics.linking import internal

_HAS_AVX512 = "+avx512f" in codegen.get_host_cpu_features()
# Four registers: enough independent work to hide an FMA's latency, and few enough not to spill.
BYTES = 256 if _HAS_AVX512 else 128
CACHE_LINE = 64
# So much of a set of lanes that the registers hold five such parts.
PART_BYTES = BYTES if _HAS_AVX512 else BYTES // 2

Lanes = Any


def padded(count: int, dtype: Any) -> int:
    """The least multiple of the number of lanes that holds `count` values."""
    lanes: int = BYTES // np.dtype(dtype).itemsize
    return -(-count // lanes) * lanes


def aligned(rows: int, columns: int, dtype: Any) -> Any:
    """An uninitialised matrix whose rows are whole lanes, starting on a cache line."""
    columns = padded(columns, dtype)
    memory = np.empty(rows * columns * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray((rows, columns), dtype, memory, -memory.ctypes.data % CACHE_LINE)


@internal
def lane_matrix(rows: int, columns: int) -> Any:
    """`aligned` for compiled code, in float64."""
    columns = -(-columns // (BYTES // 8)) * (BYTES // 8)
    memory = np.empty(rows * columns + CACHE_LINE // 8)
    first = -np.intp(memory.ctypes.data) % CACHE_LINE // 8
    return memory[first : first + rows * columns].reshape(rows, columns)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, size: int = BYTES) -> None:
        self.dtype = dtype
        self.count = size * 8 // dtype.bitwidth
        super().__init__(f"lanes({dtype}, {self.count})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        scalar = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(scalar, lanes.count))


def _widen(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if isinstance(given, LanesType):
        return value
    if not isinstance(wanted, LanesType):
        return context.cast(builder, value, given, wanted)
    empty = context.get_value_type(wanted)(ir.Undefined)
    scalar = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(empty, scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, wanted.count)(None))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's code generator for `emit`, which sees every argument as the result's type."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        wanted = signature.return_type
        return emit(builder, *(_widen(context, builder, *pair, wanted) for pair in pairs))

    return lower


def _elementwise(emit: Callable[..., Any], *arguments: Any) -> Any:
    result = next((kind for kind in arguments if isinstance(kind, LanesType)), types.float64)
    return result(*arguments), _lowering(emit)


def _call(builder: Any, name: str, *values: Any, result: Any = None) -> Any:
    kind = values[0].type
    vector = isinstance(kind, ir.VectorType)
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if vector else kind.intrinsic_name
    signature = ir.FunctionType(result or kind, [kind] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _define_operator(function: Any, emit: Callable[..., Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        return next((kind for kind in (left, right) if isinstance(kind, LanesType)), None)

    type_callable(function)(lambda context: typer)
    for kinds in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(function, *kinds)(_lowering(emit))


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Any) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    if isinstance(index_kind, types.BaseTuple):
        pairs = list(zip(cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True))
    else:
        pairs = [(values[1], index_kind)]
    index = [context.cast(builder, *pair, types.intp) for pair in pairs]
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


def _primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(definition)  # type: ignore[no-any-return]


def _lanes_like(kind: Any) -> LanesType:
    return kind if isinstance(kind, LanesType) else LanesType(kind.dtype)


def _loading(array: Any, index: Any, lanes: LanesType) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, lanes), align=4)

    return lanes(array, index), lower


@_primitive
def width(typing: Any, like: Any) -> Any:
    """How many values these lanes hold, or how many of this array's make one set of lanes."""
    count = _lanes_like(like).count
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, count)


@_primitive
def load(typing: Any, array: Any, index: Any) -> Any:
    """The lanes that start at array[index]. Bounds are not checked: pad the array."""
    return _loading(array, index, LanesType(array.dtype))


@_primitive
def load_part(typing: Any, array: Any, index: Any) -> Any:
    """As `load`, for a loop that keeps several sums in registers."""
    return _loading(array, index, LanesType(array.dtype, PART_BYTES))


@_primitive
def load_line(typing: Any, array: Any, index: Any) -> Any:
    """As `load`, for one cache line."""
    return _loading(array, index, LanesType(array.dtype, CACHE_LINE))


@_primitive
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    kind = lanes if isinstance(lanes, LanesType) else LanesType(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = _widen(context, builder, values[2], lanes, kind)
        builder.store(value, _address(context, builder, signature, values, kind), align=4)

    return types.none(array, index, lanes), lower


@_primitive
def splat(typing: Any, value: Any, like: Any) -> Any:
    """`value` in every lane, at the precision of the array or lanes `like`."""
    result = _lanes_like(like)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _widen(context, builder, values[0], value, result)

    return result(value, like), lower


@_primitive
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """ab + c, fused where the processor can."""
    return _elementwise(lambda builder, *values: _call(builder, "fmuladd", *values), a, b, c)


@_primitive
def fused_multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """ab + c with a single rounding on every processor."""
    return _elementwise(lambda builder, *values: _call(builder, "fma", *values), a, b, c)


@_primitive
def magnitude(typing: Any, a: Any) -> Any:
    return _elementwise(lambda builder, value: _call(builder, "fabs", value), a)


@_primitive
def where_greater(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _elementwise(emit, a, b, then, otherwise)


@_primitive
def largest(typing: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        call = _call(builder, "vector.reduce.fmax", values[0], result=values[0].type.element)
        call.fastmath.add("nnan")
        return call

    return lanes.dtype(lanes), lower


def _constant(like: Any, value: float) -> Any:
    return like.type([like.type.element(value)] * like.type.count)


def _rounder(like: Any) -> Any:
    """Adding this rounds to a whole number, and leaves that in the low bits."""
    return _constant(like, 1.5 * 2 ** (23 if isinstance(like.type.element, ir.FloatType) else 52))


def _add_to_exponent(builder: Any, value: Any, rounded: Any) -> Any:
    bits, fraction = (32, 23) if isinstance(value.type.element, ir.FloatType) else (64, 52)
    integers = ir.VectorType(ir.IntType(bits), value.type.count)
    whole = builder.bitcast(rounded, integers)
    exponent = builder.shl(whole, _constant(whole, fraction))
    return builder.bitcast(builder.add(builder.bitcast(value, integers), exponent), value.type)


@_primitive
def times_power_of_two(typing: Any, value: Any, power: Any) -> Any:
    """value × 2^power, for a whole power and a result in the normal range."""

    def emit(builder: Any, value: Any, power: Any) -> Any:
        return _add_to_exponent(builder, value, builder.fadd(power, _rounder(power)))

    return _elementwise(emit, value, power)


LN2 = (math.log(2), 2.3190468138462996e-17)  # as a double-double
# exp is 0 below this, so that products with it stay clear of slow subnormal numbers.
EXP_UNDERFLOW = -600.0


def _exp_series(degree: int) -> list[float]:
    """Taylor's series for |r| ≤ ½ ln 2, economised as by Lanczos (1956). It still begins 1 + r."""
    reach, powers = Fraction(LN2[0]) / 2, range(degree + 6)
    series = [Fraction(1, math.factorial(power)) for power in powers]
    while len(series) > degree + 1:
        # Take away the multiple of r²T(r / reach) that has the same leading term.
        chebyshev = np.polynomial.chebyshev.cheb2poly([0] * (len(series) - 3) + [1])
        terms = [int(term) / reach**power for power, term in enumerate(chebyshev)]
        for power, term in enumerate(terms, 2):
            series[power] -= series[-1] * term / terms[-1]
        series.pop()
    return [float(term) for term in series]


@_primitive
def exp(typing: Any, lanes: Any) -> Any:
    """e^x = 2^k e^r with |r| ≤ ½ ln 2: to an ulp in float64."""
    single = lanes.dtype == types.float32
    degree, underflow = (5, -60.0) if single else (11, EXP_UNDERFLOW)
    # ln 2 in two parts, the first so short that k times it is exact.
    head = round(LN2[0] * 2**32) / 2**32
    parts = LN2[:1] if single else (head, LN2[0] - head + LN2[1])

    def emit(builder: Any, x: Any) -> Any:
        rounded = _call(builder, "fmuladd", x, _constant(x, 1 / LN2[0]), _rounder(x))
        k, r, coefficients = builder.fsub(rounded, _rounder(x)), x, _exp_series(degree)
        for part in parts:
            r = _call(builder, "fmuladd", k, _constant(x, -part), r)
        series = _constant(x, coefficients.pop())
        for coefficient in reversed(coefficients):
            series = _call(builder, "fmuladd", series, r, _constant(x, coefficient))
        in_range = builder.fcmp_ordered(">", x, _constant(x, underflow))
        return builder.select(in_range, _add_to_exponent(builder, series, rounded), _constant(x, 0))

    return _elementwise(emit, lanes)
