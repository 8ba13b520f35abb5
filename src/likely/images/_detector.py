"""`WindowDetector`."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from likely.compute import threads
from likely.distributions import Categorical, Classifier
from likely.errors import InputError
from likely.images._convnet import ConvNet
from likely.images._examples import as_patches, read_examples, split, windows_of
from likely.images._odds import Odds, box_odds, box_probabilities, patch_odds
from likely.images._pixels import as_grey
from likely.images._scanning import find_boxes
from likely.images._training import is_symmetric, scores_of, train

_STEPS, _MOST_STEPS, _STEPS_PER_SCENE = 1500, 6000, 40
_SCANNED_PIXELS, _MOST_SCANNED_PIXELS = 1_000_000, 200_000_000
_MOST_ENLARGED = 3  # a smaller box holds too few pixels to tell by, and the scan grows with the square


class WindowDetector(Classifier):
    """Learns an object from patches, and finds it in photos.

    A small convolutional network is trained on varied copies of the patches. Between rounds it looks for
    its own false alarms, in the negative photos and in clutter made from the negative patches, and trains
    on those too. A tenth of the patches is held out to calibrate its probabilities. It sees brightness
    only, and finds objects that are about as upright and as closely framed as the positives.

    Parameters
    ----------
    effort : float
        Scales the training steps and the search for false alarms, and so the time.
    n_jobs : int, optional
        Threads; all usable cores by default. The model does not depend on it.
    random_state : int, RandomState or None

    Attributes
    ----------
    patch_shape_ : tuple of float
        The positives' median height and width. Boxes have this shape.
    held_out_ : dict
        `auc`, the area under the ROC curve on the held-out patches.

    Examples
    --------
    >>> detector = WindowDetector().fit(patches, is_face)  # doctest: +SKIP
    >>> detector.detect("party.jpg")  # doctest: +SKIP
    """

    network_: ConvNet
    patch_shape_: tuple[float, float]
    patch_odds_: Odds
    box_odds_: Odds

    def __init__(self, *, effort: float = 1.0, n_jobs: int | None = None, random_state: Any = 0) -> None:
        self.effort = effort
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """X holds images or their paths, of any sizes; y is 1 or True where one shows the object.

        A negative that is at least twice the positives' height and width is searched for false alarms.
        """
        if not isinstance(self.effort, Real) or not 0 < float(self.effort) <= 100:
            raise InputError(
                f"effort must be above 0 and at most 100, not {self.effort!r}. The default is 1."
            )
        patches = as_patches(X)
        classes, is_positive = _two_classes(y, len(patches))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        with threads(self.n_jobs):
            examples, cells, self.patch_shape_ = read_examples(patches, is_positive, rng)
            training, held_out = split(examples, rng)
            mirror = is_symmetric(training.positives)
            n_steps = math.ceil(self.effort * np.clip(len(training.positives) / 3, _STEPS, _MOST_STEPS))
            self.network_ = train(training, cells, n_steps, mirror, rng)
            self.patch_odds_ = patch_odds(self.network_, held_out, mirror, rng)
            self.box_odds_ = box_odds(self.network_, held_out, mirror, 2 + n_steps // _STEPS_PER_SCENE, rng)
            scores = scores_of(self.network_, np.concatenate(held_out[:2]))
        self.held_out_ = {
            "auc": float(roc_auc_score(np.arange(len(scores)) < len(held_out.positives), scores))
        }
        self.classes_ = classes
        return self

    def predict_dist(self, X: Any) -> Categorical:
        """Whether each patch shows the object, if as large a share of them do as in training."""
        check_is_fitted(self)
        with threads(self.n_jobs):
            scores = scores_of(self.network_, windows_of(as_patches(X), self.network_.window))
        log_odds = self.patch_odds_(scores).clip(-30, 30)
        return Categorical(expit(np.column_stack([-log_odds, log_odds])), self.classes_)

    def detect(self, image: Any, *, min_probability: float = 0.5, min_size: float | None = None) -> Any:
        """Scan a photo at every size, and give a box for each object.

        Parameters
        ----------
        image : array or path
        min_probability : float
            Less probable boxes are left out.
        min_size : float, optional
            The width in pixels of the smallest box to look for; `default_min_size` by default.
            Under a third of the default for a small photo, it is refused.

        Returns
        -------
        pandas.DataFrame
            `left`, `top`, `width` and `height` in pixels, and `probability`; the most probable first.
        """
        import pandas as pd

        check_is_fitted(self)
        if not 0 <= min_probability <= 1:
            raise InputError(f"The least probability must be from 0 to 1, not {min_probability}. Try 0.5.")
        grey = as_grey(image)
        shape = self._box_shape(self.default_min_size(grey.shape) if min_size is None else min_size)
        scanned_pixels = grey.size * math.prod(self.network_.window) / math.prod(shape)
        if scanned_pixels > _MOST_SCANNED_PIXELS:
            raise InputError(
                f"A search for boxes of {min_size} pixels is too long for this photo. Raise min_size (--min-size)."
            )
        with threads(self.n_jobs):
            boxes = find_boxes(self.network_, grey, shape)
        probability = box_probabilities(self.box_odds_(boxes.scores), scanned_pixels)
        kept = probability >= min_probability
        top, left, bottom, right = np.rint(boxes.edges[kept]).clip(0, grey.shape * 2).astype(int).T
        return pd.DataFrame(
            {
                "left": left,
                "top": top,
                "width": right - left,
                "height": bottom - top,
                "probability": probability[kept],
            }
        )

    def default_min_size(self, shape: tuple[int, ...]) -> int:
        """The network's window, or more in a photo of over a megapixel, so that no scan takes longer than that."""
        check_is_fitted(self)
        shrunk = max(1, math.sqrt(shape[0] * shape[1] / _SCANNED_PIXELS))
        smallest_area = min(math.prod(self.network_.window), math.prod(self.patch_shape_))
        return round(shrunk * math.sqrt(smallest_area * self.patch_shape_[1] / self.patch_shape_[0]))

    def _box_shape(self, width: float) -> tuple[float, float]:
        least = math.ceil(self.default_min_size((1, 1)) / _MOST_ENLARGED)
        if not least <= width < math.inf:
            raise InputError(
                f"This detector cannot recognise a box of width {width}. "
                f"Give a min_size (--min-size) of {least} pixels or more."
            )
        return width * self.patch_shape_[0] / self.patch_shape_[1], width

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.classifier_tags.multi_class = False
        return tags


def _two_classes(y: Any, n_patches: int) -> tuple[np.ndarray, np.ndarray]:
    labels = np.asarray(y)
    if labels.shape != (n_patches,):
        raise InputError(
            f"y has shape {labels.shape}, but there are {n_patches} patches. Give each one label."
        )
    # Which of two names is the object would be a guess.
    if labels.dtype.kind not in "biuf" or np.unique(labels).tolist() not in ([0, 1], [-1, 1]):
        raise InputError(
            "y must hold both 1 (or True), for patches of the object, and 0 (or False) for the others."
        )
    return np.unique(labels), labels == 1
