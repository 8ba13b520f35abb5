"""Every command from a cold process at two sizes, beside a cold script that uses the peer of its model.

A peer's script reads the same file with pandas and writes its results, but no page. The quality of both sides is in
`tenfold_models` and `tenfold_functions`.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks import generated
from benchmarks.case import named, two_sizes

ROOT = Path(__file__).parents[2]
# A child's peak starts at its parent's size, so a small process starts the command and reports the peak.
LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print("", usage.ru_maxrss)
sys.exit(status != 0)
"""


def cold(arguments, folder):
    """Runs Python in the folder, and gives its peak memory in megabytes."""
    paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    done = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, sys.executable, *arguments],
        cwd=folder.name,
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2])
    return int(done.stdout.split()[-1]) / 1024


def command(line, folder):
    return cold(["-m", "likely", *line.split()], folder)


def script(function, folder):
    return cold(["-c", f"from {__name__} import {function.__name__} as job; job()"], folder)


# Inputs. Each function writes its files in `place`.


def write_csv(place, columns):
    import pandas as pd

    pd.DataFrame(columns).to_csv(place / "table.csv", index=False)


def labelled(place, n):
    s = generated.messy(n, "class")
    write_csv(place, s.X.assign(y=s.y))


def numbers(place, n, make=generated.numbers):
    write_csv(place, {f"x{j}": column.round(4) for j, column in enumerate(make(n).X.T)})


def texts(place, n):
    counts = generated.documents(n).X
    words = np.array(["".join(chr(97 + int(digit)) for digit in f"{j:05}") for j in range(counts.shape[1])])
    rows = np.split(
        words[counts.indices].repeat(counts.data.astype(int)), counts.sum(axis=1).cumsum().astype(int)
    )
    write_csv(place, {"text": [" ".join(row) for row in rows[:-1]]})


def ratings(place, n):
    s = generated.ratings(n)
    write_csv(place, {"user": s.X[:, 0], "item": s.X[:, 1], "rating": s.y})


def baskets(place, n):
    (place / "table.csv").write_text("".join(",".join(basket) + "\n" for basket in generated.baskets(n)))


def write_png(path, pixels):
    from PIL import Image

    Image.fromarray(np.rint(255 * np.clip(pixels, 0, 1)).astype(np.uint8)).save(path)


def spoilt_picture(make, place, n_pixels):
    _, seen, mask = make(n_pixels)
    write_png(place / "image.png", seen)
    write_png(place / "mask.png", mask)


def patches_and_photo(place, n):
    s = generated.patches(n)
    for i, (patch, is_object) in enumerate(zip(s.X, s.y, strict=True)):
        (place / str(is_object)).mkdir(exist_ok=True)
        write_png(place / str(is_object) / f"{i}.png", patch / 255)
    write_png(place / "image.png", generated.picture(500 * n))


def folder_of(write, n):
    folder = tempfile.TemporaryDirectory()
    write(Path(folder.name), n)
    return folder


@cache
def trained():
    """A folder in which both sides have fitted the usual table."""
    folder = folder_of(labelled, 2000)
    command("fit table.csv -t y", folder)
    script(fit, folder)
    return folder


def rows_and_model(place, n):
    shutil.copytree(trained().name, place, dirs_exist_ok=True)
    s = generated.messy(2 * n, "class")
    write_csv(place, s.X_test.assign(y=s.y_test))


# The peers' scripts


def read():
    import pandas as pd

    return pd.read_csv("table.csv")


def write(values):
    import pandas as pd

    pd.DataFrame(values).to_csv("out.csv", index=False)


def standardised():
    X = read().to_numpy()
    return (X - X.mean(axis=0)) / X.std(axis=0)


def fit():
    from benchmarks.cases import automl

    X = read()
    model = automl.catboost(False, list(X.select_dtypes(exclude="number")))
    Path("table.pickle").write_bytes(pickle.dumps(model.fit(X.drop(columns="y"), X["y"])))


def chances(X):
    return pickle.loads(Path("table.pickle").read_bytes()).predict_proba(X.drop(columns="y"))


def predict():
    write(chances(read()))


def evaluate():
    from sklearn.metrics import log_loss

    X = read()
    print(log_loss(X["y"], chances(X)))


def neighbors():
    from sklearn.neighbors import NearestNeighbors

    write(np.hstack(NearestNeighbors().fit(standardised()).kneighbors()))


def cluster():
    from benchmarks.cases.mixtures import bic_loop

    X = standardised()
    write(bic_loop([X]).predict_proba(X))


def reduce():
    from sklearn.decomposition import PCA

    write(PCA(0.9).fit_transform(standardised()))


def topics():
    from scipy import sparse
    from sklearn.feature_extraction.text import CountVectorizer

    counts = sparse.csr_array(CountVectorizer(min_df=2, dtype=float).fit_transform(read()["text"]))
    write(named("factors/topics-reviews").contenders["tomotopy"]([counts])[0])


def graph():
    write(named("graphs/sachs").contenders["sklearn"]([standardised()]).precision_)


def impute():
    from benchmarks.cases.tenfold_models import iterative_imputer

    write(iterative_imputer().fit_transform(read()))


def recommend():
    """Implicit's ALS has no ratings to predict, but unlike myFM it gives lists."""
    from benchmarks.cases import recommender

    pairs = read()[["user", "item"]].to_numpy()
    write(recommender.als(recommender.Split(pairs, None, pairs, None)))


def rules():
    import pandas as pd

    from benchmarks.cases.tenfold_functions import mlxtend_rules

    items = pd.Series(Path("table.csv").read_text().splitlines()).str.split(",").explode()
    write(mlxtend_rules(pd.get_dummies(items).groupby(level=0).any()))


def read_png(name):
    from PIL import Image

    return np.asarray(Image.open(name)) / 255


def inpaint():
    from skimage.restoration import inpaint_biharmonic

    write_png("out.png", inpaint_biharmonic(read_png("image.png"), read_png("mask.png") > 0))


def denoise():
    write_png(
        "out.png", named("images/denoise-camera").contenders["non-local means"]([None, read_png("image.png")])
    )


SK = "scikit-learn"
COMMANDS = [  # name, usual size, input, command line, peers
    ("fit", 1000, labelled, "fit table.csv -t y", {"catboost": fit}),
    ("predict", 2000, rows_and_model, "predict table.likely table.csv -o out.csv", {"catboost": predict}),
    ("predict+explain", 200, rows_and_model, "predict table.likely table.csv -o out.csv --explain", {}),
    ("evaluate", 2000, rows_and_model, "evaluate table.likely table.csv", {"catboost": evaluate}),
    ("explore", 2000, labelled, "explore table.csv -t y", {}),
    ("neighbors", 2000, numbers, "neighbors table.csv -o out.csv", {SK: neighbors}),
    ("cluster", 2000, numbers, "cluster table.csv", {SK: cluster}),
    ("reduce", 2000, numbers, "reduce table.csv", {SK: reduce}),
    ("topics", 500, texts, "topics table.csv", {"tomotopy": topics}),
    ("graph", 2000, numbers, "graph table.csv", {SK: graph}),
    ("impute", 2000, partial(numbers, make=generated.blanks), "impute table.csv", {SK: impute}),
    ("recommend", 10_000, ratings, "recommend table.csv", {"implicit": recommend}),
    ("baskets", 2000, baskets, "baskets table.csv --min-support 0.004", {"mlxtend": rules}),
    ("inpaint", 100_000, partial(spoilt_picture, generated.scratched), "inpaint image.png --mask mask.png",
     {"scikit-image": inpaint}),
    ("denoise", 100_000, partial(spoilt_picture, generated.noisy), "denoise image.png", {"scikit-image": denoise}),
    ("detect", 200, patches_and_photo, "detect image.png --positives 1 --negatives 0 --effort 0.1", {}),
]  # fmt: skip
CASES = [
    case
    for name, size, write_input, line, peers in COMMANDS
    for case in two_sizes(
        f"tenfold_commands/{name}",
        size,
        partial(folder_of, write_input),
        {"likely": partial(command, line)} | {peer: partial(script, job) for peer, job in peers.items()},
        lambda folder, peak: {"command_peak_mb": peak},
        repeats=1,
    )
]
