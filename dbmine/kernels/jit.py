"""What every kernel needs: array types, decorators, and the few machine operations that Numba has no word for."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from dbmine.kernels.compiling import array_helper as array_helper
from dbmine.kernels.compiling import helper as helper
from dbmine.kernels.compiling import kernel as kernel
from dbmine.kernels.compiling import summing_helper as summing_helper

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Bytes = NDArray[np.uint8]
Bools = NDArray[np.bool_]

wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""A number as an int64. Numba's int() leaves an int32 as it is, and would compile a callee once for each width."""

LANES = 8


def operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(definition))


def address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, *, count: int = 1) -> Any:
    """Where `count` elements of a contiguous array begin. With bounds checks on, all must lie inside it."""
    fields = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck and count:
        # Unless the index is hidden, LLVM may predict the failing step by a 128-bit division, which Numba cannot link.
        hidden = builder.asm(ir.FunctionType(index.type, [index.type]), "", "=r,0", [index], side_effect=False)
        is_past = builder.icmp_signed(">", hidden, builder.sub(fields.nitems, index.type(count)))
        with cgutils.if_unlikely(builder, builder.or_(is_past, cgutils.is_neg_int(builder, hidden))):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return builder.gep(fields.data, [index])


@operation
def intersect(_typing: Any, bits: Any, powers: Any, first: Any, second: Any, target: Any) -> Any:
    """Set row `target` of `bits` to row `first` AND row `second`, and return the sum of popcount(word) << power.

    A row is len(powers) words, a multiple of LANES. Rows are short, so a vectorised loop's set-up would dominate.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.IntType(64)
        vector = ir.VectorType(word, LANES)
        width = context.make_array(powers)(context, builder, values[1]).nitems
        total = cgutils.alloca_once_value(builder, ir.Constant(vector, None))

        def lanes(array_type: Any, array: Any, position: Any) -> Any:
            place = address(context, builder, array_type, array, position, count=LANES)
            return builder.bitcast(place, vector.as_pointer())

        def call(name: str, result: Any, argument: Any) -> Any:
            declared = ir.FunctionType(result, [vector])
            return builder.call(
                cgutils.get_or_insert_function(builder.module, declared, f"{name}.v{LANES}i64"), [argument]
            )

        with cgutils.for_range_slice(builder, word(0), width, word(LANES)) as (offset, _):
            left, right, out = (
                lanes(bits, values[0], builder.add(builder.mul(row, width), offset)) for row in values[2:]
            )
            both = builder.and_(builder.load(left, align=8), builder.load(right, align=8))
            builder.store(both, out, align=8)
            counts = builder.shl(
                call("llvm.ctpop", vector, both), builder.load(lanes(powers, values[1], offset), align=8)
            )
            builder.store(builder.add(builder.load(total), counts), total)
        return call("llvm.vector.reduce.add", word, builder.load(total))

    return types.int64(bits, powers, types.int64, types.int64, types.int64), generate


@operation
def shift_right(_typing: Any, word: Any, bits: Any) -> Any:
    """An int64 shifted right with zeros coming in."""
    return types.int64(types.int64, types.int64), lambda context, builder, signature, values: builder.lshr(*values)


@operation
def index(_typing: Any, position: Any) -> Any:
    """A position known not to be negative. As an unsigned number it spares the wrap-around test, so loops vectorise."""
    return types.uint64(types.int64), lambda context, builder, signature, values: values[0]


@operation
def load_word(_typing: Any, data: Any, position: Any) -> Any:
    """The eight bytes from `position` on, as an int64."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = address(context, builder, data, *values, count=8)
        return builder.load(builder.bitcast(place, ir.IntType(64).as_pointer()), align=1)

    return types.int64(data, types.int64), generate


@operation
def nonzero_bits(_typing: Any, flags: Any, position: Any) -> Any:
    """A bit for each of the 64 bytes from `position` on that is not 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        place = address(context, builder, flags, *values, count=vector.count)
        loaded = builder.load(builder.bitcast(place, vector.as_pointer()), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", loaded, ir.Constant(vector, None)), ir.IntType(64))

    return types.int64(flags, types.int64), generate


@operation
def lowest_bit(_typing: Any, word: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda context, builder, signature, values: builder.cttz(*values, cgutils.true_bit)


@operation
def atomic_add(_typing: Any, counters: Any, position: Any, amount: Any) -> Any:
    """Add to an int64 that threads share, and return the sum."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = address(context, builder, counters, *values[:2])
        return builder.add(builder.atomic_rmw("add", place, values[2], "monotonic"), values[2])

    return types.int64(counters, types.int64, types.int64), generate


@operation
def prefetch(_typing: Any, array: Any, position: Any) -> Any:
    """Start fetching an element that will be needed soon. Any position is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        function = builder.module.declare_intrinsic(
            "llvm.prefetch", [pointer], ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        )
        place = builder.bitcast(address(context, builder, array, *values, count=0), pointer)
        builder.call(function, [place, number(0), number(3), number(1)])
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


@helper
def read_ahead(array: NDArray[Any], position: int) -> None:
    """For a loop that streams through one array and jumps about in another, which starves the hardware's prefetch."""
    prefetch(array, position + 512)


@helper
def mix(word: int) -> int:
    """Scatter the bits of an int64, one to one (the finaliser of Steele, Lea and Flood's SplitMix64)."""
    word = (word ^ shift_right(word, 30)) * -4658895280553007687
    word = (word ^ shift_right(word, 27)) * -7723592293110705685
    return word ^ shift_right(word, 31)  # type: ignore[no-any-return]


@array_helper
def with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    """A copy of the array that can hold `size` elements and as many again."""
    grown = np.empty(2 * size, array.dtype)
    for position in range(len(array)):
        grown[position] = array[position]
    return grown


@helper
def weight_of(weights: Floats, row: int) -> float:
    """A row's weight. An empty array stands for ones."""
    return float(weights[index(row)]) if len(weights) else 1.0


def random_streams(seed: int, *uses: int) -> Int64s:
    return np.array([(seed * 0x2545F4914F6CDD1D + use * 0x632BE59BD9B4E019) % 2**63 for use in uses])


@helper
def uniform(stream: Int64s) -> float:
    """The next number in [0, 1) of a random stream, whose whole state is one integer."""
    stream[0] -= 7046029254386353131
    return shift_right(mix(stream[0]), 11) / 2.0**53  # type: ignore[no-any-return]
