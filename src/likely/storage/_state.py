"""A model's state as JSON plus named members (arrays and long texts), and back.

None, booleans, whole and finite numbers, short strings and lists are plain JSON. Every other
value is an object with one `kind` key. An object or array that is held twice is stored once.
"""

import datetime
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from likely.errors import InputError
from likely.storage._classes import saved_class, saved_name

Member = np.ndarray | str

_LONG_TEXT = 4096
_SCALAR_KINDS = "biufU"
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_TIMES: dict[str, Any] = {"datetime": datetime.datetime, "date": datetime.date, "time": datetime.time}
_SPARSE = ("csr_array", "csc_array", "csr_matrix", "csc_matrix")


class StateWriter:
    """Encodes values, and gathers their arrays and long texts in `members`."""

    def __init__(self) -> None:
        self.members: dict[str, Member] = {}
        self._seen: dict[int, tuple[Any, dict[str, Any]]] = {}

    def encode(self, value: Any, where: str) -> Any:
        """`where` is the value's path from the model, to name it by if it cannot be saved."""
        kind = type(value)
        if kind is str and len(value) > _LONG_TEXT:
            return {"kind": "text", "member": self._add(value, "txt")}
        if kind is float and not math.isfinite(value):
            return {"kind": "float", "value": repr(value)}
        if value is None or kind in (bool, int, float, str):
            return value
        if kind is list:
            return [self.encode(item, f"{where}[{i}]") for i, item in enumerate(value)]
        if kind in _COLLECTIONS.values():
            return {"kind": kind.__name__, "items": self.encode(list(value), where)}
        if kind is dict:
            items = [[self.encode(k, where), self.encode(v, f"{where}[{k!r}]")] for k, v in value.items()]
            return {"kind": "dict", "items": items}
        for name, time_class in _TIMES.items():
            if isinstance(value, time_class):
                return {"kind": name, "value": value.isoformat()}
        if isinstance(value, np.generic) and value.dtype.kind in _SCALAR_KINDS:
            return {"kind": "scalar", "dtype": value.dtype.str, "value": self.encode(value.item(), where)}
        if isinstance(value, np.random.RandomState | np.random.Generator):
            return None  # a seed matters only while fitting
        if id(value) in self._seen:
            return self._seen[id(value)][1]
        node = self._encode_shared(value, where)
        self._seen[id(value)] = (value, {"kind": "same", "id": node.setdefault("id", len(self._seen))})
        return node

    def _encode_shared(self, value: Any, where: str) -> dict[str, Any]:
        if isinstance(value, np.ndarray) and value.dtype.hasobject:
            items = self.encode(value.ravel().tolist(), where)
            return {"kind": "objects", "shape": list(value.shape), "items": items}
        if isinstance(value, np.ndarray):
            return {"kind": "array", "member": self._add(value, "npy")}
        if sparse.issparse(value) and type(value).__name__ in _SPARSE:
            parts = self.encode([value.data, value.indices, value.indptr], where)
            shape = [int(size) for size in value.shape]
            return {"kind": "sparse", "class": type(value).__name__, "shape": shape, "parts": parts}
        name = saved_name(type(value))
        if name is None:
            what = getattr(value, "__name__", type(value).__name__)
            raise InputError(
                f"Cannot save {where}: a model file holds no code, and {what} is not one of likely's own "
                "models or settings. Fit without it, or keep this model with pickle or joblib."
            )
        state = {key: self.encode(item, f"{where}.{key}") for key, item in _state_of(value).items()}
        return {"kind": "object", "class": name, "state": state}

    def _add(self, member: Member, suffix: str) -> str:
        name = f"{len(self.members)}.{suffix}"
        self.members[name] = member
        return name


def _state_of(value: Any) -> dict[str, Any]:
    """A named tuple's fields, or an object's attributes less what its `cached_property`s can rebuild."""
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    cls = type(value)
    return {k: v for k, v in vars(value).items() if not isinstance(getattr(cls, k, None), cached_property)}


class StateReader:
    """Decodes what `StateWriter` encoded. It only makes listed classes and sets their attributes."""

    def __init__(self, read_member: Callable[[str], Any]) -> None:
        self._read_member = read_member
        self._seen: dict[int, Any] = {}

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        value = self._decode_kind(node["kind"], node)
        if "id" in node:
            self._seen[node["id"]] = value
        return value

    def _decode_kind(self, kind: str, node: dict[str, Any]) -> Any:
        match kind:
            case "same":
                return self._seen[node["id"]]
            case "array" | "text":
                return self._read_member(node["member"])
            case "float":
                return float(node["value"])
            case "scalar" if np.dtype(node["dtype"]).kind in _SCALAR_KINDS:
                return np.dtype(node["dtype"]).type(self.decode(node["value"]))
            case "dict":
                return dict(self.decode(node["items"]))
            case "objects":
                items = self.decode(node["items"])
                return np.fromiter(items, object, len(items)).reshape(node["shape"])
            case "sparse" if node["class"] in _SPARSE:
                matrix = getattr(sparse, node["class"])(
                    tuple(self.decode(node["parts"])), tuple(node["shape"])
                )
                matrix.check_format()
                return matrix
            case "object":
                return _restore(
                    saved_class(node["class"]), {k: self.decode(v) for k, v in node["state"].items()}
                )
            case _ if kind in _TIMES:
                return _TIMES[kind].fromisoformat(node["value"])
        return _COLLECTIONS[kind](self.decode(node["items"]))


def _restore(cls: type, state: dict[str, Any]) -> Any:
    if issubclass(cls, tuple):
        return cls(**state)
    value: Any = object.__new__(cls)
    vars(value).update(state)
    return value
