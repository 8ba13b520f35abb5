"""What `Recommender.fit` is given, checked and turned into codes."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import column_or_1d

from likely.completion.recommender._columns import Description, Listing, features_of
from likely.completion.recommender._identifiers import Identifiers, read_pairs
from likely.completion.recommender._interactions import Interactions
from likely.completion.recommender._ratings import Scale
from likely.errors import InputError, counted


class TrainingData(NamedTuple):
    data: Interactions  # with one more user and one more item, which stand for any unknown one
    scale: Scale | None  # None for clicks
    users: Identifiers
    items: Identifiers
    names: list[str] | None  # of the two columns of a table of pairs
    columns: tuple[np.ndarray, np.ndarray]  # the users' features, and the items'
    user_description: Description | None
    notices: list[str]


def read_training(pairs: Any, ratings: Any, users: Any, items: Any) -> TrainingData:
    *named, names = read_pairs(pairs, None)
    if (n_pairs := len(named[0].codes)) < 2:
        raise InputError(f"A recommender cannot be fitted to {n_pairs} sample(s). Give at least two pairs.")
    values, scale = checked_ratings(ratings, n_pairs), None
    if values is not None:
        if values.min() == values.max():
            raise InputError(
                f"Every rating is {values[0]:g}. Leave the ratings out, to model them as clicks."
            )
        scale = Scale.of(values)
        values = scale(values)
    listings = list(map(Listing.read, (users, items), names or (None, None), ("user", "item")))
    known, notices = [], []
    for own, listing in zip(named, listings, strict=True):
        known.append(Identifiers.of(own, listing.mentions if listing else None))
        notices += listing.notices(own, known[-1]) if listing else []
    del own
    notices += [*known[0].case_notices("user"), *known[1].case_notices("item")]
    # Each column's own codes are let go as soon as it has its final ones.
    codes = [identifiers.codes(named.pop(0)) for identifiers in known]
    data = Interactions.of(codes[0], codes[1], values, (len(known[0]) + 1, len(known[1]) + 1))
    if n_repeats := n_pairs - len(data.items):
        counts = "Each pair counts once." if values is None else "The last rating of each counts."
        notices.append(f"{counted(n_repeats, 'row repeats', 'rows repeat')} an earlier pair. {counts}")
    descriptions = list(map(Description.fit, listings))
    user_columns, item_columns = map(features_of, descriptions, listings, known)
    return TrainingData(
        data, scale, known[0], known[1], names, (user_columns, item_columns), descriptions[0], notices
    )


def checked_ratings(ratings: Any, n_pairs: int) -> np.ndarray | None:
    if ratings is None:
        return None
    try:
        values = column_or_1d(ratings, warn=True)
        values = values if values.dtype.kind in "fiu" else values.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Ratings must be numbers, in one column ({error}). Leave them out for clicks."
        ) from error
    if values.shape != (n_pairs,):
        raise InputError(
            f"There are {n_pairs:,} pairs, but the ratings have shape {values.shape}. Give each pair one."
        )
    if (odd := ~np.isfinite(values)).any():
        raise InputError(
            f"The rating in row {odd.argmax() + 1} is {values[odd.argmax()]}. Leave that row out."
        )
    return values
