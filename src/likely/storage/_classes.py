"""The fixed list of classes that a model file may name."""

from functools import cache
from importlib import import_module

# Each of these packages lists its own in `SAVED_CLASSES`. None is imported until a file names it.
_PACKAGES = (
    "auto",
    "baskets",
    "completion",
    "distributions",
    "factors",
    "graphs",
    "images",
    "kernels",
    "linear",
    "mixtures",
    "neighbors",
    "neural",
    "selection",
    "tables",
    "trees",
)


@cache
def _classes_of(package: str) -> dict[str, type]:
    if package not in _PACKAGES:
        return {}
    return {cls.__name__: cls for cls in import_module(f"likely.{package}").SAVED_CLASSES}


def saved_name(cls: type) -> str | None:
    """The name that files know `cls` by, such as "linear.LinearRegressor"; None if it is not listed."""
    root, _, module = cls.__module__.partition(".")
    package = module.partition(".")[0]
    if root == "likely" and _classes_of(package).get(cls.__name__) is cls:
        return f"{package}.{cls.__name__}"
    return None


def saved_class(name: str) -> type:
    """The class of that name. Raises KeyError for any name that is not listed."""
    package, _, class_name = name.partition(".")
    return _classes_of(package)[class_name]
