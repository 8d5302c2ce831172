"""SIMD values for Numba, which does not vectorise a short loop nested in a sparse one.

A kernel takes a `shape` from `lane_shape`: a tuple whose length, known when compiling, is the number of lanes.
Offsets count elements from the start of a contiguous array, and nothing is checked.
"""

import operator
from functools import cache
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from fiedler.backends.cpu.pages import CACHE_LINE

TILE_ROWS = 8

# Untyped, because callers do not pass an intrinsic's first argument, the typing context.
intrinsic: Any = extending.intrinsic

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FUSE = ["contract"]
# Half of the vector registers hold a tile's sums.
_ACCUMULATOR_BYTES = 1024 if binding.get_host_cpu_features().get("avx512f") else 256


@cache
def lane_shape(width: int, widest: int = 16) -> tuple[int, ...]:
    """The most lanes that divide a row of `width` columns, which must be a multiple of four."""
    return (0,) * min(width & -width, widest)


def flag(value: bool) -> tuple[int, ...]:
    """A truth value that is known when compiling, as a length."""
    return (0,) * value


@cache
def row_layout(width: int, itemsize: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Lanes for a sparse kernel, and a flag for whether they span a row. Five of these serve all widths.

    The kernel holds four sets of lanes: a row's own values, a neighbour's and two sums.
    """
    shape = lane_shape(width, 32 if 4 * 32 * itemsize <= _ACCUMULATOR_BYTES else 16)
    return shape, flag(width <= 16)


class Lanes(types.Type):
    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype} x {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


def get_data(context: Any, builder: Any, array_type: types.Array, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


def load_at(builder: Any, base: Any, offset: Any, vector: ir.VectorType) -> Any:
    return builder.load(builder.bitcast(builder.gep(base, [offset]), vector.as_pointer()), align=4)


def store_at(builder: Any, base: Any, offset: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(builder.gep(base, [offset]), value.type.as_pointer()), align=4)


def _prefetch(builder: Any, base: Any, offset: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(builder.gep(base, [offset]), cgutils.voidptr_t), _I32(0), _I32(3), _I32(1)])


def splat(builder: Any, scalar: Any, vector: ir.VectorType) -> Any:
    first = builder.insert_element(vector(None), scalar, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, vector.count)(None))


def _convert(builder: Any, value: Any, source: Any, vector: ir.VectorType, target: Any) -> Any:
    return (builder.fpext if target.dtype.bitwidth > source.dtype.bitwidth else builder.fptrunc)(value, vector)


@intrinsic
def zeros(_: Any, like: Any, shape: Any) -> Any:
    """Zero lanes of an array's precision."""
    lanes = Lanes(like.dtype, len(shape))
    return lanes(like, shape), lambda context, *_: context.get_value_type(lanes)(None)


@intrinsic
def load(_: Any, array: Any, offset: Any, shape: Any) -> Any:
    lanes = Lanes(array.dtype, len(shape))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return load_at(builder, get_data(context, builder, array, args[0]), args[1], context.get_value_type(lanes))

    return lanes(array, types.int64, shape), emit


@intrinsic
def element(_: Any, array: Any, offset: Any) -> Any:
    """array[offset], without the test for a negative index."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(builder.gep(get_data(context, builder, array, args[0]), [args[1]]))

    return array.dtype(array, types.int64), emit


def _select(builder: Any, condition: Any, first: Any, second: Any) -> Any:
    chosen = builder.select(condition, first, second)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@intrinsic
def choose(_: Any, use_first: Any, first: Any, second: Any) -> Any:
    """One of two integers, without a branch to mispredict."""
    return types.int64(types.boolean, types.int64, types.int64), lambda _, builder, __, args: _select(builder, *args)


@intrinsic
def load_either(_: Any, use_first: Any, first: Any, first_at: Any, second: Any, second_at: Any, shape: Any) -> Any:
    """Load from one of two arrays without a branch to mispredict."""
    lanes = Lanes(first.dtype, len(shape))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        places = (
            builder.gep(get_data(context, builder, t, args[i]), [args[i + 1]]) for i, t in ((1, first), (3, second))
        )
        return load_at(builder, _select(builder, args[0], *places), _I64(0), context.get_value_type(lanes))

    return lanes(types.boolean, first, types.int64, second, types.int64, shape), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Store lanes, converting them to the array's precision."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        target = context.get_value_type(Lanes(array.dtype, value.count))
        converted = _convert(builder, args[2], value, target, array)
        store_at(builder, get_data(context, builder, array, args[0]), args[1], converted)

    return types.void(array, types.int64, value), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching a cache line. Any offset is safe."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        _prefetch(builder, get_data(context, builder, array, args[0]), args[1])

    return types.void(array, types.int64), emit


@intrinsic
def prefetch_either(_: Any, use_first: Any, first: Any, second: Any, offset: Any, shape: Any) -> Any:
    """Start fetching all of the lanes at an offset in one of two arrays."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        bases = (get_data(context, builder, t, args[i]) for i, t in ((1, first), (2, second)))
        base = _select(builder, args[0], *bases)
        for line in range(0, len(shape), 8 * CACHE_LINE // first.dtype.bitwidth):
            _prefetch(builder, base, builder.add(args[3], _I64(line)))

    return types.void(types.boolean, first, second, types.int64, shape), emit


@intrinsic
def lanes_below(_: Any, value: Any, limit: Any) -> Any:
    """An integer whose bit q says that lane q is below the limit."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        below = builder.fcmp_ordered("<", args[0], splat(builder, args[1], args[0].type))
        return builder.zext(builder.bitcast(below, ir.IntType(value.count)), _I64)

    return types.int64(value, value.dtype), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], cgutils.true_bit)


def _define_arithmetic(symbol: Any, instruction: str) -> None:
    """Lanes on the right. On the left a number or lanes, which take the precision of the right."""

    @type_callable(symbol)
    def _(_: Any) -> Any:
        return lambda left, right: right if isinstance(right, Lanes) else None

    @lower_builtin(symbol, Lanes, Lanes)
    @lower_builtin(symbol, types.Number, Lanes)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        if isinstance(left, Lanes):
            first = _convert(builder, args[0], left, args[1].type, right)
        else:
            first = splat(builder, context.cast(builder, args[0], left, right.dtype), args[1].type)
        return getattr(builder, instruction)(first, args[1], flags=_FUSE)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")


@intrinsic
def tile_product(_: Any, a: Any, a_at: Any, b: Any, b_at: Any, c: Any, c_at: Any, sizes: Any, shape: Any) -> Any:
    """Add Σₜ a[r, t] b[t, lanes] to TILE_ROWS rows of c, with the sums held in registers.

    `a_at` is (offset, step between rows r, step between terms t), and `b_at` and `c_at` are (offset, row step).
    `sizes` is (rows of a, terms): where a has fewer rows than the tile, its last one is repeated.
    """
    lanes = len(shape)
    rows_at_once = min(max(_ACCUMULATOR_BYTES * 8 // (lanes * a.dtype.bitwidth), 1), TILE_ROWS)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        vector = context.get_value_type(Lanes(a.dtype, lanes))
        a_data, b_data, c_data = (get_data(context, builder, t, args[i]) for i, t in ((0, a), (2, b), (4, c)))
        (a_start, a_row, a_term), (b_start, b_term), (c_start, c_row), (n_rows, n_terms) = (
            cgutils.unpack_tuple(builder, args[i]) for i in (1, 3, 5, 6)
        )

        def at(start: Any, index: Any, step: Any) -> Any:
            return builder.add(start, builder.mul(index, step))

        last = builder.sub(n_rows, _I64(1))
        for first in range(0, TILE_ROWS, rows_at_once):
            rows = [_I64(r) for r in range(first, first + rows_at_once)]
            sources = [at(a_start, builder.select(builder.icmp_signed("<", r, last), r, last), a_row) for r in rows]
            targets = [at(c_start, r, c_row) for r in rows]
            sums = [cgutils.alloca_once_value(builder, load_at(builder, c_data, where, vector)) for where in targets]
            with cgutils.for_range(builder, n_terms) as loop:
                shared = load_at(builder, b_data, at(b_start, loop.index, b_term), vector)
                _prefetch(builder, a_data, at(sources[0], builder.add(loop.index, n_terms), a_term))
                for source, total in zip(sources, sums, strict=True):
                    factor = builder.load(builder.gep(a_data, [at(source, loop.index, a_term)]))
                    term = builder.fmul(splat(builder, factor, vector), shared, flags=_FUSE)
                    builder.store(builder.fadd(builder.load(total), term, flags=_FUSE), total)
            for where, total in zip(targets, sums, strict=True):
                store_at(builder, c_data, where, builder.load(total))

    pair, triple = types.UniTuple(types.int64, 2), types.UniTuple(types.int64, 3)
    return types.void(a, triple, b, pair, c, pair, pair, shape), emit
