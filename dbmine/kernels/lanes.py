"""Vectors of floats that stay in the processor's registers, for loops that treat many rows at once.

Numba vectorises a single loop well, but cannot keep a block of sums in registers across one. A wide vector fills
several registers, as many as leave room for four such sums. Any argument after the first may be a plain number.
"""

import math
from collections.abc import Callable
from typing import Any

import llvmlite.binding
import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from dbmine.kernels.jit import address, helper, operation

_FEATURES = numba.config.CPU_FEATURES
_FEATURES = llvmlite.binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES
_HAS_AVX512 = "+avx512f" in _FEATURES
DOUBLES = 32 if _HAS_AVX512 else 8
"""The length of a wide vector of float64."""
SINGLES = 2 * DOUBLES
REGISTER = 8 if _HAS_AVX512 else 4 if "+avx2" in _FEATURES else 2
"""The length of a narrow vector of float64: one register."""

Lanes = Any


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"Vector({element}, {count})")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.DoubleType() if self.element.bitwidth == 64 else ir.FloatType(), self.count)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _wide(element: Any) -> _Vector:
    return _Vector(element, DOUBLES * 64 // element.bitwidth)


def _spread(context: Any, builder: Any, value: Any, given: Any, vector: _Vector) -> Any:
    if isinstance(given, _Vector):
        return value
    blank, number = ir.Constant(vector.llvm, None), ir.IntType(32)
    first = builder.insert_element(blank, context.cast(builder, value, given, vector.element), number(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(number, vector.count), None))


def _lanewise(build: Callable[..., Any], *given: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        pairs = zip(values, given, strict=True)
        return build(builder, *(_spread(context, builder, value, kind, given[0]) for value, kind in pairs))

    return given[0](*given), generate


def _intrinsic(builder: Any, name: str, *values: Any, returns: Any = None, **options: Any) -> Any:
    vector = values[-1].type
    declared = ir.FunctionType(returns or vector, [value.type for value in values])
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, full_name), values, **options)


def _loading(array: Any, vector: _Vector) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        source = address(context, builder, array, *values, count=vector.count)
        return builder.load(builder.bitcast(source, vector.llvm.as_pointer()), align=4)

    return vector(array, types.int64), generate


@operation
def load(_typing: Any, array: Any, position: Any) -> Any:
    """A wide vector from a contiguous array, taken as flat."""
    return _loading(array, _wide(array.dtype))


@operation
def load_narrow(_typing: Any, array: Any, position: Any) -> Any:
    return _loading(array, _Vector(array.dtype, REGISTER))


@operation
def at(_typing: Any, array: Any, position: Any) -> Any:
    """One element of a contiguous array, taken as flat."""
    return array.dtype(array, types.int64), lambda context, builder, _, values: builder.load(
        address(context, builder, array, *values)
    )


@operation
def store(_typing: Any, array: Any, position: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        target = address(context, builder, array, *values[:2], count=vector.count)
        builder.store(values[2], builder.bitcast(target, vector.llvm.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(array, types.int64, vector), generate


@operation
def fill(_typing: Any, like: Any, value: Any) -> Any:
    """A number in every lane of a vector like another, or of a wide one that suits an array."""
    vector = like if isinstance(like, _Vector) else _wide(like.dtype)
    return vector(like, value), lambda context, builder, _, values: _spread(context, builder, values[1], value, vector)


@operation
def add(_typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(ir.IRBuilder.fadd, a, b)


@operation
def subtract(_typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(ir.IRBuilder.fsub, a, b)


@operation
def times(_typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(ir.IRBuilder.fmul, a, b)


@operation
def over(_typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(ir.IRBuilder.fdiv, a, b)


@operation
def fma(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return _lanewise(lambda builder, *values: _intrinsic(builder, "fmuladd", *values), a, b, c)


@operation
def fused(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c with one rounding, also where the processor would be quicker with two."""
    if isinstance(a, _Vector):
        return _lanewise(lambda builder, *values: _intrinsic(builder, "fma", *values), a, b, c)
    return types.float64(*[types.float64] * 3), lambda context, builder, _, values: builder.fma(*values)


@operation
def root(_typing: Any, a: Any) -> Any:
    return _lanewise(lambda builder, value: _intrinsic(builder, "sqrt", value), a)


def _if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@operation
def if_less(_typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return _lanewise(_if_less, a, b, then, otherwise)


@operation
def lesser(_typing: Any, a: Any, b: Any) -> Any:
    """The lesser in each lane, or b if either is NaN."""
    return _lanewise(lambda builder, a, b: _if_less(builder, a, b, a, b), a, b)


@operation
def greater(_typing: Any, a: Any, b: Any) -> Any:
    """The greater in each lane, or b if either is NaN."""
    return _lanewise(lambda builder, a, b: _if_less(builder, b, a, a, b), a, b)


@operation
def total(_typing: Any, vector: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        element = vector.llvm.element
        return _intrinsic(builder, "vector.reduce.fadd", element(-0.0), *values, returns=element, fastmath=("reassoc",))

    return vector.element(vector), generate


@operation
def minimum(_typing: Any, vector: Any) -> Any:
    return vector.element(vector), lambda context, builder, _, values: _intrinsic(
        builder, "vector.reduce.fmin", *values, returns=vector.llvm.element, fastmath=("nnan",)
    )


@operation
def turn(_typing: Any, points: Any, rows: Any, lane: Any, column: Any, factor: Any, tile: Any) -> Any:
    """tile[column + j, lane + i] = factor * points[rows[lane + i], column + j], for each i and j below 8."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        source, target, number = _Vector(points.dtype, 8), _Vector(tile.dtype, 8), ir.IntType(64)
        width, stride = (
            builder.extract_value(context.make_array(kind)(context, builder, value).shape, 1)
            for kind, value in ((points, values[0]), (tile, values[5]))
        )
        scale, lines = _spread(context, builder, values[4], factor, source), []
        for offset in range(8):
            row = builder.load(address(context, builder, rows, values[1], builder.add(values[2], number(offset))))
            start = builder.add(builder.mul(builder.sext(row, number), width), values[3])
            place = address(context, builder, points, values[0], start, count=8)
            pointer = builder.bitcast(place, source.llvm.as_pointer())
            lines.append(builder.fptrunc(builder.fmul(builder.load(pointer, align=8), scale), target.llvm))
        # Interleaving each line with the one four on, three times over, transposes them.
        masks = [
            ir.Constant(ir.VectorType(ir.IntType(32), 8), [h + n // 2 + n % 2 * 8 for n in range(8)]) for h in (0, 4)
        ]
        for _ in range(3):
            lines = [builder.shuffle_vector(lines[n], lines[n + 4], mask) for n in range(4) for mask in masks]
        for offset, line in enumerate(lines):
            start = builder.add(builder.mul(builder.add(values[3], number(offset)), stride), values[2])
            place = address(context, builder, tile, values[5], start, count=8)
            builder.store(line, builder.bitcast(place, target.llvm.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(points, rows, types.int64, types.int64, factor, tile), generate


def _shifting(vector: Any, shift: Callable[..., Any]) -> Any:
    def build(builder: Any, value: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), vector.count)
        return builder.bitcast(shift(builder, builder.bitcast(value, words), ir.Constant(words, 52)), vector.llvm)

    return _lanewise(build, vector)


@operation
def _low_bits_as_exponent(_typing: Any, vector: Any) -> Any:
    return _shifting(vector, ir.IRBuilder.shl)


@operation
def _exponent_as_low_bits(_typing: Any, vector: Any) -> Any:
    """The exponent's bits as the last ones of the number 2^52."""
    return _shifting(
        vector, lambda builder, word, by: builder.or_(builder.lshr(word, by), ir.Constant(word.type, 0x433 << 52))
    )


_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06
_ROUNDER = 2.0**52 + 1023
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))


@helper
def exp(x: Lanes) -> Lanes:
    """For doubles from -700 to 700, to within a few units in the last place: 2^n times a Taylor series."""
    rounded = fma(x, 1 / math.log(2), _ROUNDER)
    power = subtract(rounded, _ROUNDER)
    rest = fma(power, -_LN2_LOW, fma(power, -_LN2_HIGH, x))
    series = fill(x, 0.0)
    for term in _EXP_SERIES:
        series = fma(series, rest, term)
    return times(series, _low_bits_as_exponent(rounded))


@helper
def log(x: Lanes) -> Lanes:
    """For doubles from 1e-300 to 1e300: n ln 2, plus twice the atanh of (m - 1) / (m + 1) for the rest m."""
    rounded = _exponent_as_low_bits(times(x, math.sqrt(2)))
    rest = over(x, _low_bits_as_exponent(rounded))
    ratio = over(subtract(rest, 1.0), add(rest, 1.0))
    square, series = times(ratio, ratio), fill(x, 0.0)
    for term in _ATANH_SERIES:
        series = fma(series, square, term)
    return fma(subtract(rounded, _ROUNDER), math.log(2), times(series, ratio))
