"""Jobs for models: the data, what is asked of a fitted model, and how its answers are judged."""

import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from benchmarks import generated
from benchmarks.case import named
from benchmarks.cases import automl, baskets, neighbors
from benchmarks.generated import Split


class Answer(NamedTuple):
    values: Any
    model: Any = None
    ask: Callable | None = None  # rows to values; a peer that fits and predicts in one call has none
    seconds: float = 0.0


class Job(NamedTuple):
    make: Callable[[int], Split]
    answer: Callable[[Any, Any], Any]  # model and rows to values
    quality: Callable[[Split, Answer], dict[str, float]]  # the first figure is the headline


def in_stages(fit, answer, s):
    model, start = fit(s), time.process_time()
    return Answer(answer(model, s.X_test), model, partial(answer, model), time.process_time() - start)


def at_once(contender, s):
    return Answer(contender(s))


def score(job, s, answer):
    quality = job.quality(s, answer)
    if answer.ask is not None:
        one_row = timeit.repeat(
            partial(answer.ask, s.X_test[:1]), timer=time.process_time, number=1, repeat=5
        )
        quality |= {"predict_s": answer.seconds, "one_row_ms": 1000 * min(one_row)}
    return quality


def calling(method):
    return lambda model, X: getattr(model, method)(X)


def mean_and_interval(model, X):
    dist = model.predict_dist(X)
    dist.mean(), dist.interval(0.9)
    return dist


def pinball(s, answer):
    """The values are a distribution, quantiles, or the means and spreads of normal distributions."""
    values = answer.values
    if isinstance(values, tuple):
        values = (values[0] + special.ndtri(automl.LEVELS)[:, None] * values[1]).T
    excess = s.y_test[:, None] - (
        values if isinstance(values, np.ndarray) else values.quantile(automl.LEVELS)
    )
    return {
        "pinball": np.maximum(automl.LEVELS * excess, (automl.LEVELS - 1) * excess).mean(),
        "coverage": np.mean((excess[:, 0] >= 0) & (excess[:, -1] <= 0)),
    }


def rmse(s, answer):
    means = answer.values if isinstance(answer.values, np.ndarray) else answer.values.mean()
    return {"rmse": np.sqrt(np.mean((means - s.y_test) ** 2))}


def count_loss(s, answer):
    from scipy import stats

    is_mean = isinstance(answer.values, np.ndarray)
    log_p = stats.poisson.logpmf(s.y_test, answer.values) if is_mean else answer.values.logpdf(s.y_test)
    return {"log_loss": -log_p.mean()}


def joint_loss(s, answer):
    log_p = answer.values[0] if answer.model is None else answer.model.predict_dist(s.X_test).logpdf(s.y_test)
    return {"log_loss": -log_p.mean()}


def ridge_rmse(s, answer):
    from sklearn.linear_model import RidgeCV

    ridge = RidgeCV(np.logspace(-4, 4, 9)).fit(answer.ask(s.X[:2000]), s.y[:2000])
    return rmse(s, Answer(ridge.predict(answer.values)))


def blank_rmse(s, answer):
    return {"rmse": np.sqrt(np.mean((answer.values - s.y_test)[np.isnan(s.X_test)] ** 2))}


def source_match(s, answer):
    n_sources = s.y.shape[1]
    correlations = np.corrcoef(s.y_test.T, answer.values.T)[:n_sources, n_sources:]
    return {"correlation": np.abs(correlations).max(axis=1).mean()}


def same_topic(s, answer):
    """How often the nearest training document, by cosine, has the same main topic."""
    from sklearn.neighbors import KNeighborsClassifier

    nearest = KNeighborsClassifier(1, metric="cosine").fit(answer.ask(s.X), s.y)
    return {"accuracy": nearest.score(answer.values, s.y_test)}


def word_loss(s, answer):
    model = answer.model
    topics = answer.values if model is None else (model.components_, model.doc_topic_prior_)
    quality = named("factors/topics-reviews").score((s.X, s.X_test, None), topics)
    return {"log_loss": -quality["held_out"], "topics": quality["topics"]}


def auc(s, answer):
    from sklearn.metrics import roc_auc_score

    return {"auc": roc_auc_score(s.y_test, answer.values)}


def few_labels(n):
    """Only 100 rows keep their class, and the rest have -1."""
    s = generated.numbers(n, "class")
    return s._replace(y=np.where(np.arange(n) < 100, s.y, -1))


def baskets_less_an_item(n):
    train, test, hidden, items = baskets.hide_one(partial(generated.baskets, round(n / 0.7)))
    return Split(train, items, test, hidden)


def hidden_item(s, answer):
    return baskets.hidden_item_quality((s.X, s.X_test, s.y_test, s.y), answer.values)


def class_loss(s, answer):
    return {"log_loss": -np.log(answer.values[np.arange(len(s.y_test)), s.y_test].clip(1e-15)).mean()}


CLASSES = Job(partial(generated.numbers, target="class"), calling("predict_proba"), class_loss)
NUMBERS = Job(generated.numbers, mean_and_interval, pinball)
MESSY_CLASSES = CLASSES._replace(make=partial(generated.messy, target="class"))
MESSY_NUMBERS = NUMBERS._replace(make=generated.messy)
FEW_LABELS = CLASSES._replace(make=few_labels)
LEVELS = CLASSES._replace(make=partial(generated.numbers, target="level"))
COUNTS = Job(partial(generated.numbers, target="count"), mean_and_interval, count_loss)
LABELS = Job(partial(generated.numbers, target="labels"), calling("predict_proba"), joint_loss)
DENSITY = Job(generated.numbers, calling("score_samples"), lambda s, a: {"log_density": a.values.mean()})
FACTORS = Job(generated.numbers, calling("transform"), lambda s, a: {"log_density": a.model.score(s.X_test)})
GRAPH = FACTORS._replace(answer=calling("score"))
BASIS = Job(generated.numbers, calling("transform"), ridge_rmse)
SEARCH = Job(
    generated.numbers,
    lambda index, X: index.query(X, neighbors.K)[1],
    lambda s, a: neighbors.recall(s[::2], a.values, 200),
)
SOURCES = Job(generated.mixed_sources, calling("transform"), source_match)
DOCUMENTS = Job(generated.documents, calling("transform"), same_topic)
TOPICS = DOCUMENTS._replace(quality=word_loss)
BLANKS = Job(generated.blanks, calling("transform"), blank_rmse)
RATINGS = Job(generated.ratings, calling("predict_dist"), rmse)
BASKETS = Job(baskets_less_an_item, calling("predict_proba"), hidden_item)
PATCHES = Job(generated.patches, lambda model, X: model.predict_proba(X)[:, 1], auc)
