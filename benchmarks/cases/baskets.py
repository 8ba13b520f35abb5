"""Itemsets against mlxtend, and `BasketModel` against popularity and the rules.

Both miners get the same data frame of booleans, which is the input that mlxtend wants, and return a data frame.
"""

from functools import partial

import numpy as np

from benchmarks.case import Case
from benchmarks.data import data_path, split_rows, table


def groceries():
    lines = data_path("baskets/groceries.csv").read_text().splitlines()
    return [[item.strip() for item in line.split(",")] for line in lines]


def loans():
    """Dense baskets: each of credit_g's columns gives an item, its category or its half."""
    columns = [
        [f"{name}={value}" for value in (column > column.median() if column.dtype.kind in "if" else column)]
        for name, column in table("credit_g")[0].items()
    ]
    return [list(basket) for basket in zip(*columns, strict=True)]


def pixels():
    """Dense and correlated: whether each of satellite's 36 readings is above its median."""
    frame = table("satellite")[0].select_dtypes("number")
    return [list(frame.columns[row]) for row in (frame > frame.median()).to_numpy()]


def simulated(n, n_items=1000):
    """Sparse: each basket is most of two overlapping patterns, and two stray items."""
    rng = np.random.default_rng(0)
    patterns = rng.integers(n_items, size=(n_items, 5))
    weights = rng.exponential(size=n_items)
    chosen = patterns[rng.choice(n_items, (n, 2), p=weights / weights.sum())].reshape(n, -1)
    items = np.c_[
        np.where(rng.random(chosen.shape) < 0.8, chosen, chosen[:, :1]), rng.integers(n_items, size=(n, 2))
    ]
    return [sorted(set(row)) for row in items.tolist()]


def _frame(load):
    import pandas as pd

    from likely.baskets import read_baskets

    data = read_baskets(load(), layout="lines")
    return pd.DataFrame(data.matrix.toarray(), columns=list(map(str, data.items)))


def _ours(support, frame):
    from likely import itemsets

    return itemsets(frame, support)


def _mlxtend(method, support, frame, **options):
    from mlxtend import frequent_patterns

    return getattr(frequent_patterns, method)(frame, support, use_colnames=True, **options)


def _found(frame, found):
    return {"itemsets": len(found), "total_support": float(found["support"].sum())}


def _repeated(call, times, frame):
    return [call(frame) for _ in range(times)][-1]


def _mining(name, load, support, calls=1):
    """A job of a few milliseconds is timed over several `calls`."""
    miners = {
        "likely": partial(_ours, support),
        "fpgrowth": partial(_mlxtend, "fpgrowth", support),
        "apriori-low-memory": partial(_mlxtend, "apriori", support, low_memory=True),
    }
    if calls > 1:  # on the larger jobs it takes too much memory
        miners["apriori"] = partial(_mlxtend, "apriori", support)
    contenders = {label: partial(_repeated, miner, calls) for label, miner in miners.items()}
    return Case(f"baskets/{name}", partial(_frame, load), contenders, _found, lambda X: X.iloc[:200, :6])


def hide_one(load):
    """Training baskets, and test baskets that each lack one item."""
    baskets, rng = load(), np.random.default_rng(0)
    train, test = ([baskets[i] for i in rows] for rows in split_rows(len(baskets)))
    known = {item for basket in train for item in basket}
    test = [kept for basket in test if len(kept := [item for item in basket if item in known]) > 1][:3000]
    hidden = [basket.pop(rng.integers(len(basket))) for basket in test]
    return train, test, hidden, sorted(known)


def by_model(data):
    from likely import BasketModel

    return BasketModel().fit(data[0]).predict_proba(data[1])


def by_popularity(data):
    train, test, _, items = data
    counts = np.unique([item for basket in train for item in basket], return_counts=True)[1]
    return counts * np.array([~np.isin(items, basket) for basket in test])


def by_rules(support, significant, data):
    """The highest confidence of any rule that applies, with popularity as the rule with no antecedent."""
    from likely import rules

    train, _, _, items = data
    found = rules(train, support, 0.0, max_size=4)
    found = found[found["significant"]] if significant else found
    place = {item: j for j, item in enumerate(items)}
    scores = by_popularity(data) / len(train)
    held = np.ascontiguousarray(scores.T == 0)
    for antecedent, consequent, confidence in found[["antecedent", "consequent", "confidence"]].to_numpy():
        j = place[consequent]
        rows = np.flatnonzero(held[[place[item] for item in antecedent]].all(axis=0) & ~held[j])
        scores[rows, j] = np.maximum(scores[rows, j], confidence)
    return scores


def hidden_item_quality(data, scores):
    truth = scores[np.arange(len(scores)), np.searchsorted(data[3], data[2])][:, None]
    rank = (scores > truth).sum(axis=1) + ((scores == truth).sum(axis=1) + 1) / 2
    return {
        "log_loss": float(-np.log(truth[:, 0] / scores.sum(axis=1)).mean()),
        "top_1": float(np.mean(rank <= 1)),
        "top_5": float(np.mean(rank <= 5)),
        "reciprocal_rank": float(np.mean(1 / rank)),
    }


def _hidden(name, load, supports):
    contenders = {"likely": by_model, "popularity": by_popularity}
    contenders |= {f"rules-{support}": partial(by_rules, support, False) for support in supports}
    contenders["significant-rules"] = partial(by_rules, supports[0], True)
    return Case(f"baskets/hidden-{name}", partial(hide_one, load), contenders, hidden_item_quality, _few)


def _few(data):
    train = data[0][:30]
    return train, train[:2], None, sorted({item for basket in train for item in basket})


CASES = [
    _mining("groceries-0.01", groceries, 0.01, calls=40),
    _mining("groceries-0.001", groceries, 0.001),
    _mining("sparse-100k", partial(simulated, 100_000), 0.001),
    _mining("dense-loans", loans, 0.1),
    _mining("dense-pixels", pixels, 0.35),
    _hidden("groceries", groceries, (0.001, 0.003, 0.01)),
    _hidden("loans", loans, (0.02, 0.1)),
    _hidden("simulated", partial(simulated, 10_000), (0.001,)),
]
