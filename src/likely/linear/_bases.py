"""Bases: transformers that let a linear model fit curves."""

from likely.linear._basis_polynomial import Polynomial
from likely.linear._basis_radial import RadialBasis
from likely.linear._basis_splines import Splines

__all__ = ["Polynomial", "RadialBasis", "Splines"]

SAVED_CLASSES = (Polynomial, RadialBasis, Splines)
