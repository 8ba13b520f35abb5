"""A Numba type for 16 float32 values that stay in vector registers.

Numba's own vectoriser cannot keep a tile of sums in registers. These operations are plain LLVM
vector code, which compiles on any processor. After editing them, delete the cache of `_jit.py`.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

from likely.neighbors._layout import PANEL_ROWS

_VECTOR = ir.VectorType(ir.FloatType(), PANEL_ROWS)


class _Lanes(types.Type):
    pass


_lanes = _Lanes(name="lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
    function = get_or_insert_function(builder.module, signature, f"llvm.{name}.v{PANEL_ROWS}f32")
    return builder.call(function, vectors)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The values from a flat offset into a C-ordered float32 array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature.args[0], *arguments)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return _lanes(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, offset: Any, values: Any) -> Any:
    """The reverse of `load`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature.args[0], *arguments[:2])
        builder.store(arguments[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.void(array, types.intp, _lanes), build


@intrinsic
def repeat(_: Any, array: Any, offset: Any) -> Any:
    """The one value at a flat offset, in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = builder.load(_address(context, builder, signature.args[0], *arguments))
        first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), PANEL_ROWS)(None))

    return _lanes(array, types.intp), build


@intrinsic
def zeros(_: Any) -> Any:
    return _lanes(), lambda *_: _VECTOR(None)


@intrinsic
def add_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left * right"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", arguments[1], arguments[2], arguments[0])

    return _lanes(_lanes, _lanes, _lanes), build


@intrinsic
def add_gap(_: Any, total: Any, left: Any, right: Any) -> Any:
    """total + |left - right|"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(arguments[0], _call(builder, "fabs", builder.fsub(*arguments[1:])))

    return _lanes(_lanes, _lanes, _lanes), build


@intrinsic
def at_most(_: Any, left: Any, right: Any) -> Any:
    """An integer with bit i set where left[i] <= right[i]."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *arguments), ir.IntType(PANEL_ROWS))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_lanes, _lanes), build


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), build
