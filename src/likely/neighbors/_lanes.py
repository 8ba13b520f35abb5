"""A Numba type for 16 floats that stay in vector registers.

Numba's own vectoriser cannot keep a tile of sums in registers. These operations are plain LLVM
vector code, which compiles on any processor. After editing them, delete the cache of `_jit.py`.
Offsets are flat, into C-ordered arrays.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import models, register_model

from likely.neighbors._layout import PANEL_ROWS

# Callers leave out an intrinsic's first argument, which type checkers cannot know.
intrinsic: Any = extending.intrinsic


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, PANEL_ROWS))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    """Of the first argument, an array, at the offset that is the second."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), context.get_value_type(pointee).as_pointer())


def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments, signature.return_type), align=4)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    vector = vectors[0].type
    full_name = f"llvm.{name}.v{PANEL_ROWS}{vector.element.intrinsic_name}"
    function = get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * len(vectors)), full_name
    )
    return builder.call(function, vectors)


@intrinsic
def item(_: Any, array: Any, offset: Any) -> Any:
    """One value, without the check for a negative index."""
    return array.dtype(array, types.intp), _read


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    return _Lanes(array.dtype)(array, types.intp), _read


@intrinsic
def store(_: Any, array: Any, offset: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, values), align=4)

    return types.void(array, types.intp, _Lanes(array.dtype)), build


@intrinsic
def repeat(_: Any, value: Any) -> Any:
    """The value in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(empty, arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), PANEL_ROWS)(None))

    return _Lanes(value)(value), build


@intrinsic
def widen(_: Any, values: Any) -> Any:
    """As float64."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fpext(arguments[0], context.get_value_type(signature.return_type))

    return _Lanes(types.float64)(values), build


@intrinsic
def add_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left * right"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", arguments[1], arguments[2], arguments[0])

    return total(total, total, total), build


@intrinsic
def add_square(_: Any, total: Any, left: Any, right: Any) -> Any:
    """total + (left - right)^2"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        gap = builder.fsub(*arguments[1:])
        return _call(builder, "fmuladd", gap, gap, arguments[0])

    return total(total, total, total), build


@intrinsic
def add_gap(_: Any, total: Any, left: Any, right: Any) -> Any:
    """total + |left - right|"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(arguments[0], _call(builder, "fabs", builder.fsub(*arguments[1:])))

    return total(total, total, total), build


@intrinsic
def at_most(_: Any, left: Any, right: Any) -> Any:
    """An integer with bit i set where left[i] <= right[i]."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *arguments), ir.IntType(PANEL_ROWS))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(left, left), build


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), build
