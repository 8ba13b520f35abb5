"""Latent factors: principal and independent components, factor analysis, and the topics of documents."""

from likely.factors._pca import PCA

SAVED_CLASSES = (PCA,)

__all__ = ["PCA"]
