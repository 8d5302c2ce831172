"""SIMD dot products of vectors quantised to bytes, four times as many per instruction as in float32.

A query's code is unsigned, with QUERY_OFFSET added, and a point's is signed. Products are summed in 16 bits with
wraparound. That is exact if the codes' norms are at most MAX_CODE_NORM, since then the true sum fits.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from fiedler.backends.cpu.lanes import Lanes, get_data, intrinsic, load_at, splat, store_at
from fiedler.backends.cpu.shortlists import PANEL

MAX_CODE_NORM = 181  # 181² < 2¹⁵
# With these ranges the sum of two products fits 16 bits, where the instruction would saturate.
QUERY_OFFSET, MAX_QUERY_CODE, MAX_POINT_CODE = 64, 63, 127
GROUP = 4  # coordinates of one point that are stored together
HAS_AVX2 = "+avx2" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_BYTES, _WORDS, _DWORDS = ir.VectorType(_I8, 32), ir.VectorType(_I16, 16), ir.VectorType(_I32, 8)
_REGISTERS = PANEL // _DWORDS.count  # that hold one group of a panel


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _shuffle(builder: Any, first: Any, second: Any, indices: range) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(indices))(list(indices)))


def _add_adjacent(builder: Any, vector: Any) -> Any:
    return builder.add(*(_shuffle(builder, vector, vector, range(first, vector.type.count, 2)) for first in (0, 1)))


def _multiply_byte_pairs(builder: Any, unsigned: Any, signed: Any) -> Any:
    if HAS_AVX2:
        return _call(builder, "llvm.x86.avx2.pmadd.ub.sw", _WORDS, unsigned, signed)
    wide = ir.VectorType(_I16, _BYTES.count)
    return _add_adjacent(builder, builder.mul(builder.zext(unsigned, wide), builder.sext(signed, wide)))


def _add_word_pairs(builder: Any, words: Any) -> Any:
    if HAS_AVX2:
        return _call(builder, "llvm.x86.avx2.pmadd.wd", _DWORDS, words, _WORDS([1] * _WORDS.count))
    return _add_adjacent(builder, builder.sext(words, ir.VectorType(_I32, _WORDS.count)))


def _concatenate(builder: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [_shuffle(builder, first, second, range(2 * first.type.count)) for first, second in pairs]
    return vectors[0]


@intrinsic
def multiply_codes(_: Any, queries: Any, row: Any, codes: Any, initial: Any, panel: Any, like: Any) -> Any:
    """The dot products of two rows of `queries`, from `row`, with a panel's points, in the precision of `like`.

    `queries` is uint8, row x coordinate. `codes` is int8, panel x group x point x GROUP. `initial` is int16,
    panel x point x 2, and cancels QUERY_OFFSET in each point's two partial sums.
    """
    lanes = Lanes(like.dtype, PANEL)
    result = types.UniTuple(lanes, 2)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        def locate(kind: Any, array: Any, index: Any, stride: Any) -> Any:
            return builder.gep(get_data(context, builder, kind, array), [builder.mul(index, stride)])

        width = builder.extract_value(context.make_array(queries)(context, builder, args[0]).shape, 1)
        rows = [locate(queries, args[0], builder.add(args[1], _I64(offset)), width) for offset in range(2)]
        points = locate(codes, args[2], args[4], builder.mul(width, _I64(PANEL)))
        starts = locate(initial, args[3], args[4], _I64(2 * PANEL))
        firsts = [load_at(builder, starts, _I64(i * _WORDS.count), _WORDS) for i in range(_REGISTERS)]
        sums = [[cgutils.alloca_once_value(builder, first) for first in firsts] for _ in rows]
        with cgutils.for_range_slice(builder, _I64(0), width, _I64(GROUP)) as (coordinate, _):
            group = builder.gep(points, [builder.mul(coordinate, _I64(PANEL))])
            registers = [load_at(builder, group, _I64(i * _BYTES.count), _BYTES) for i in range(_REGISTERS)]
            for query, totals in zip(rows, sums, strict=True):
                packed = builder.load(builder.bitcast(builder.gep(query, [coordinate]), _I32.as_pointer()))
                repeated = builder.bitcast(splat(builder, packed, _DWORDS), _BYTES)
                for register, total in zip(registers, totals, strict=True):
                    products = _multiply_byte_pairs(builder, repeated, register)
                    builder.store(builder.add(builder.load(total), products), total)
        dots = [_concatenate(builder, [_add_word_pairs(builder, builder.load(t)) for t in totals]) for totals in sums]
        return context.make_tuple(builder, result, [builder.sitofp(d, context.get_value_type(lanes)) for d in dots])

    return result(queries, types.int64, codes, initial, types.int64, like), emit


@intrinsic
def store_bytes(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Store lanes from 0 to 255 as bytes, rounded down."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        integers = builder.fptosi(args[2], ir.VectorType(_I32, value.count))
        narrow = builder.trunc(integers, ir.VectorType(_I8, value.count))
        store_at(builder, get_data(context, builder, array, args[0]), args[1], narrow)

    return types.void(array, types.int64, value), emit


def _select_larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _reduce(builder: Any, vector: Any, combine: Any) -> Any:
    while (count := vector.type.count) > 1:
        halves = range(count // 2), range(count // 2, count)
        vector = combine(*(_shuffle(builder, vector, vector, half) for half in halves))
    return builder.extract_element(vector, _I32(0))


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    return first(first, second), lambda _, builder, __, args: _select_larger(builder, *args)


@intrinsic
def reduce_max(_: Any, value: Any) -> Any:
    return value.dtype(value), lambda _, builder, __, args: _reduce(builder, args[0], partial(_select_larger, builder))


@intrinsic
def reduce_sum(_: Any, value: Any) -> Any:
    return value.dtype(value), lambda _, builder, __, args: _reduce(builder, args[0], builder.fadd)
