"""Reading and writing tables, and text as model input."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.case import Case
from benchmarks.data import texts, threads
from benchmarks.scores import loss_and_accuracy

LEVELS = np.array(["north", "south", "east", "west", "central", "overseas"], object)
ENCODINGS = 20  # of one frame, since one is too quick to time


def csv_file(n_rows, n_numbers, n_categories):
    """A folder that holds table.csv, with 2% of the numbers blank, and the sum of those that are not."""
    rng, folder, total = np.random.default_rng(0), tempfile.TemporaryDirectory(), 0.0
    amounts = np.round(rng.normal(100, 50, 100_000), 2)
    amounts[:2000] = 0
    written = np.array([""] * 2000 + [f"{amount:.2f}" for amount in amounts[2000:]], object)
    step = max(1, 200_000 // n_numbers)
    with (Path(folder.name) / "table.csv").open("w") as file:
        file.write(",".join(f"c{j}" for j in range(n_numbers + n_categories)) + "\n")
        for start in range(0, n_rows, step):
            picks = rng.integers(len(amounts), size=(min(step, n_rows - start), n_numbers))
            cells = np.hstack([written[picks], rng.choice(LEVELS, (len(picks), n_categories))])
            file.writelines(",".join(row) + "\n" for row in cells.tolist())
            total += amounts[picks].sum()
    return folder, total


def likely_read(data):
    from likely.tables import infer_schema, read_table

    table = read_table(Path(data[0].name) / "table.csv")
    features = infer_schema(table).read(table)
    return lambda: sum(np.nansum(features.values[:, j]) for j in np.flatnonzero(features.n_levels == 0))


def pandas_read(data):
    import pandas as pd

    frame = pd.read_csv(Path(data[0].name) / "table.csv")
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    return lambda: np.nansum(frame.select_dtypes("number").to_numpy())


def polars_read(data):
    import polars as pl

    frame = pl.read_csv(Path(data[0].name) / "table.csv").cast({pl.String: pl.Categorical})
    return lambda: np.nansum(frame.select(pl.selectors.numeric()).to_numpy())


def reading(name, *shape, repeats=1, contenders=None):
    return Case(
        f"tables/{name}",
        partial(csv_file, *shape),
        contenders or {"likely": likely_read, "pandas": pandas_read, "polars": polars_read},
        lambda data, total: {"error of sum": abs(total() / data[1] - 1)},
        warm_up=lambda _: csv_file(30_000, 15, 5),
        repeats=repeats,
    )


def likely_stream(data):
    """Two passes: one for the schema and a sample, and one for the features."""
    from likely.tables import infer_schema, scan_table

    stream = scan_table(Path(data[0].name) / "table.csv")
    stream.sample(100_000)
    schema = infer_schema(stream)
    numbers = [column.kind == "number" for column in schema.columns]
    total = sum(np.nansum(schema.read(chunk).values.T[numbers]) for chunk in stream)
    return lambda: total


def pandas_stream(data):
    """Two passes: one for the categories, and one for the columns."""
    import pandas as pd

    path, levels, total = Path(data[0].name) / "table.csv", {}, 0.0
    for chunk in pd.read_csv(path, chunksize=65_000):
        for name, column in chunk.select_dtypes(exclude="number").items():
            levels.setdefault(name, set()).update(column.unique())
    types = {name: pd.CategoricalDtype(sorted(values)) for name, values in levels.items()}
    for chunk in pd.read_csv(path, chunksize=65_000, dtype=types):
        total += np.nansum(chunk.select_dtypes("number").to_numpy())
    return lambda: total


def streaming(name, n_rows):
    contenders = {"likely": likely_stream, "pandas": pandas_stream}
    return reading(name, n_rows, 15, 5, contenders=contenders)


def predictions():
    rng, n_rows = np.random.default_rng(0), 1_000_000
    columns = {"id": np.array([f"K{i}" for i in range(n_rows)], object)}
    return columns | {name: rng.lognormal(size=n_rows) for name in ("mean", "median", "lower", "upper")}


def written_size(write):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder) / "out.csv")
        return (Path(folder) / "out.csv").stat().st_size


def likely_write(columns):
    from likely.tables import write_table

    return written_size(partial(write_table, columns))


def pandas_write(columns):
    import pandas as pd

    return written_size(partial(pd.DataFrame(columns).to_csv, index=False))


def polars_write(columns):
    import polars as pl

    return written_size(pl.DataFrame(columns | {"id": columns["id"].tolist()}).write_csv)


def fitted_frame(n_rows, n_numbers, n_categories):
    """A pandas frame, and both contenders' ways from it to a matrix, fitted to other rows."""
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    from likely.tables import DenseEncoder, infer_schema

    rng = np.random.default_rng(0)
    numbers = {f"x{j}": rng.normal(size=100 + n_rows) for j in range(n_numbers)}
    categories = {f"c{j}": rng.choice(LEVELS, 100 + n_rows) for j in range(n_categories)}
    frame = pd.DataFrame(numbers | categories)
    schema = infer_schema(frame[:100])
    steps = (StandardScaler(), list(numbers)), (OneHotEncoder(sparse_output=False), list(categories))
    peer = make_column_transformer(*steps).fit(frame[:100])
    return frame[100:], schema, DenseEncoder().fit(schema.read(frame[:100])), peer


def likely_encode(data):
    frame, schema, encoder, _ = data
    return [encoder.transform(schema.read(frame)) for _ in range(ENCODINGS)][-1]


def sklearn_encode(data):
    frame, _, _, peer = data
    return [peer.transform(frame) for _ in range(ENCODINGS)][-1]


def encoding(name, *shape):
    return Case(
        f"tables/{name}",
        partial(fitted_frame, *shape),
        {"likely": likely_encode, "ColumnTransformer": sklearn_encode},
        lambda _, X: {"mean square": np.mean(np.square(X, dtype=float))},
    )


def likely_text(data):
    from likely import LogisticClassifier
    from likely.tables import TextEncoder, infer_schema

    earlier, y, later, _ = data
    schema = infer_schema({"text": earlier})
    features = schema.read({"text": earlier})
    encoder = TextEncoder().fit(features, y)
    model = LogisticClassifier(standardize=False).fit(encoder.transform(features), y)
    return model.predict_proba(encoder.transform(schema.read({"text": later})))


def tfidf_text(data):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV

    earlier, y, later, _ = data
    vectoriser = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    search = GridSearchCV(
        LogisticRegression(), {"C": np.logspace(1, 5, 5)}, scoring="neg_log_loss", n_jobs=threads()
    )
    return search.fit(vectoriser.fit_transform(earlier), y).predict_proba(vectoriser.transform(later))


def classifying(name, table):
    return Case(
        f"tables/{name}",
        partial(texts, table),
        {"likely": likely_text, "tuned TF-IDF": tfidf_text},
        loss_and_accuracy,
        warm_up=lambda data: tuple(part[::10] for part in data),
    )


CASES = [
    reading("read_50k", 50_000, 15, 5, repeats=3),
    reading("read_1m", 1_000_000, 15, 5),
    streaming("stream_500k", 500_000),
    streaming("stream_2m", 2_000_000),
    reading("read_wide", 60, 100_000, 0),
    Case(
        "tables/write_1m",
        predictions,
        {"likely": likely_write, "pandas": pandas_write, "polars": polars_write},
        lambda _, size: {"MB written": size / 1e6},
        warm_up=lambda columns: {name: values[:100_000] for name, values in columns.items()},
    ),
    encoding("encode_row", 1, 6, 8),
    encoding("encode_20k", 20_000, 6, 8),
    encoding("encode_wide", 25, 2300, 0),
    classifying("text_sms", "sms_spam"),
    classifying("text_reviews", "movie_review_polarity"),
]
