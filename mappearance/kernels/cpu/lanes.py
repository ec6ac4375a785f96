"""A Numba type for a short vector of float32, so that kernels are vectorised by construction.

Arithmetic on lanes reads like scalar code, and a scalar operand is broadcast. LLVM lowers each
operation to whatever the machine has (AVX-512, AVX2, NEON), where its loop vectoriser would give
up on early exits and on arrays that might alias. Loads and stores are not bounds-checked.
"""

import itertools
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin, models, register_model

_FLOAT, _INT, _BIT = ir.FloatType(), ir.IntType(32), ir.IntType(1)

# OpenMP shares torch's threads. Numba prefers TBB where it is installed, whose own threads then
# compete with torch's spinning ones and make two cores no faster than one.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]

# No reassociation: `exp2` depends on the order of its additions.
_jit: Any = partial(numba.njit, error_model="numpy", fastmath={"contract"}, no_cfunc_wrapper=True)
inline = _jit(forceinline=True, no_cpython_wrapper=True)
serial = _jit(cache=True, nogil=True)
parallel = _jit(
    cache=True,
    nogil=True,
    # Only explicit loops: Numba would otherwise compile a thread launch for every `np.zeros`.
    parallel=dict.fromkeys(["comprehension", "reduction", "setitem", "numpy", "stencil"], False)
    | {"fusion": False, "inplace_binop": False, "prange": True},
)


class Lanes(types.Type):
    def __init__(self, width: int, is_mask: bool = False) -> None:
        self.width, self.is_mask = width, is_mask
        super().__init__(f"{'Mask' if is_mask else 'Lanes'}{width}")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(_BIT if kind.is_mask else _FLOAT, kind.width))


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(picks))(picks))


def _vectors(context: Any, builder: Any, kinds: Any, values: Any, width: int) -> list[Any]:
    def broadcast(kind: Any, value: Any) -> Any:
        scalar = context.cast(builder, value, kind, types.float32)
        vector = builder.insert_element(ir.VectorType(_FLOAT, width)(None), scalar, _INT(0))
        return _shuffle(builder, vector, vector, [0] * width)

    pairs = zip(kinds, values, strict=True)
    return [value if isinstance(kind, Lanes) else broadcast(kind, value) for kind, value in pairs]


def _call(builder: Any, name: str, vector: Any) -> Any:
    kind = ir.FunctionType(vector.type, [vector.type])
    name = f"llvm.{name}.v{vector.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


def _signature(kinds: Any, to_mask: bool = False) -> Any:
    widths = {kind.width for kind in kinds if isinstance(kind, Lanes)}
    return Lanes(widths.pop(), to_mask)(*kinds) if len(widths) == 1 else None


def _lowering(emit: Callable[..., Any]) -> Any:
    """`emit(builder, *vectors)` writes the code of an operation on each lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        width = signature.return_type.width
        return emit(builder, *_vectors(context, builder, signature.args, values, width))

    return lower


def _define(symbol: Any, arity: int, emit: Callable[..., Any], to_mask: bool = False) -> None:
    @templates.infer_global(symbol)
    class _Typing(templates.AbstractTemplate):
        def generic(self, kinds: Any, _: Any) -> Any:
            return _signature(kinds, to_mask)

    for kinds in itertools.product([Lanes, types.Number], repeat=arity):
        if Lanes in kinds:
            lower_builtin(symbol, *kinds)(_lowering(emit))


def _new(arity: int, emit: Callable[..., Any]) -> Any:
    def typed(*kinds: Any) -> Any:
        return _signature(kinds), _lowering(emit)

    by_arity = lambda _, x: typed(x), lambda _, x, y: typed(x, y), lambda _, x, y, z: typed(x, y, z)
    return intrinsic(by_arity[arity - 1])


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, x, y: getattr(builder, instruction)(x, y, flags=["contract"])


def _scale_by_power(builder: Any, value: Any, exponent_bits: Any) -> Any:
    whole = ir.VectorType(_INT, value.type.count)
    shifted = builder.shl(builder.bitcast(exponent_bits, whole), whole([23] * whole.count))
    return builder.bitcast(builder.add(builder.bitcast(value, whole), shifted), value.type)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), 2, _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), 2, _arithmetic(_instruction))
_define(operator.neg, 1, lambda builder, x: builder.fneg(x))
_define(operator.lt, 2, lambda builder, x, y: builder.fcmp_ordered("<", x, y), to_mask=True)
_define(operator.gt, 2, lambda builder, x, y: builder.fcmp_ordered(">", x, y), to_mask=True)
_define(operator.and_, 2, lambda builder, x, y: builder.and_(x, y), to_mask=True)
where = _new(3, lambda builder, mask, x, y: builder.select(mask, x, y))
minimum = _new(2, lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), x, y))
maximum = _new(2, lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y))
sqrt = _new(1, lambda builder, x: _call(builder, "sqrt", x))
absolute = _new(1, lambda builder, x: _call(builder, "fabs", x))
_with_exponent = _new(2, _scale_by_power)


@inline
def exp2(power: Any) -> Any:
    """2 ** power for powers within ±100, to a relative error of 4e-6."""
    shifted = power + 12582912.0  # 1.5 · 2²³: the nearest integer lands in the lowest bits
    x = power - (shifted - 12582912.0)
    series = 1.0 + x * (0.69312420 + x * (0.24022349 + x * (0.05590643 + x * 0.00966637)))
    return _with_exponent(series, shifted)


def _address(context: Any, builder: Any, kinds: Any, values: Any, width: int) -> Any:
    array = context.make_array(kinds[0])(context, builder, values[0])
    index = [
        context.cast(builder, v, k, types.intp)
        for k, v in zip(kinds[1], cgutils.unpack_tuple(builder, values[1]), strict=True)
    ]
    item = cgutils.get_item_pointer(context, builder, kinds[0], array, index)
    return builder.bitcast(item, ir.VectorType(_FLOAT, width).as_pointer())


def _is_table(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.dtype == types.float32 and kind.layout == "C"


def _loader(width: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature.args, values, width)
            return builder.load(address, align=4, typ=ir.VectorType(_FLOAT, width))

        return (Lanes(width)(array, index), emit) if _is_table(array) else None

    return load


load4, load8, load16, load64 = map(_loader, (4, 8, 16, 64))
"""`load16(array, (row, column))` reads 16 neighbours that start there."""


@intrinsic
def _store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature.args, values, lanes.width)
        builder.store(values[2], address, align=4)

    return (types.none(array, index, lanes), emit) if _is_table(array) else None


@intrinsic
def _any(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(mask.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), emit


def _halve(builder: Any, first: Any, second: Any, length: int, group: int) -> Any:
    """Add the two halves of each `group` neighbours among the first `length` of two vectors."""
    low = [lane for lane in range(length) if lane % group < group // 2]
    high = [lane + group // 2 for lane in low]
    return builder.fadd(*(_shuffle(builder, first, second, picks) for picks in (low, high)))


def _totals(builder: Any, vectors: list[Any]) -> Any:
    """One lane for each vector's sum. Folding vectors in pairs shares the shuffles among them."""
    group = vectors[0].type.count
    while group > 1:
        length = vectors[0].type.count
        if length > 16 or len(vectors) == 1:
            vectors = [_halve(builder, each, each, length, group) for each in vectors]
        else:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [_halve(builder, *pair, 2 * length, group) for pair in pairs]
        group //= 2
    return vectors[0]


@intrinsic
def _total(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(_totals(builder, list(values)), _INT(0))

    return types.float32(lanes), emit


@intrinsic
def _each_total(_: Any, several: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _totals(builder, cgutils.unpack_tuple(builder, values[0]))

    return Lanes(len(several))(several), emit


store: Any = _store
any_lane: Any = _any
total: Any = _total
totals: Any = _each_total
"""`totals((a, b, ...))` of 2, 4, 8 or 16 vectors gives their sums as lanes."""
