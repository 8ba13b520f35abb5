"""The public data sets under `LIKELY_DATA`, as cases and tests use them."""

import gzip
import json
import os
from pathlib import Path

import numpy as np


def data_path(name: str) -> Path:
    if "LIKELY_DATA" not in os.environ:
        raise SystemExit("Set LIKELY_DATA to the folder that holds the public data sets.")
    return Path(os.environ["LIKELY_DATA"]) / name


def threads() -> int:
    """The thread count of this run, for peers that must be told."""
    return int(os.environ["OMP_NUM_THREADS"])


def index() -> dict[str, dict]:
    """The entries of index.json, by the file's name without folder, suffixes or "_train"."""
    entries = json.loads(data_path("index.json").read_text())
    return {Path(entry["file"]).name.split(".")[0].removesuffix("_train"): entry for entry in entries}


def table(name: str, part: str = "file"):
    """A labelled table as pandas, less the columns to drop, and its target. `part` may be "test_file"."""
    import pandas as pd

    entry = index()[name]
    missing = ["", " ", "NA", *entry.get("na_values", [])]
    frame = pd.read_csv(
        data_path(entry[part]), sep=entry.get("sep", ","), na_values=missing, keep_default_na=False
    )
    return frame.drop(columns=entry["drop"]), entry["target"]


def split_rows(n_rows: int, seed: int = 0, train_share: float = 0.7) -> tuple[np.ndarray, np.ndarray]:
    """Seeded training and test rows, each in file order."""
    order = np.random.default_rng(seed).permutation(n_rows)
    cut = round(train_share * n_rows)
    return np.sort(order[:cut]), np.sort(order[cut:])


def arrays(name: str, seed: int = 0) -> tuple[np.ndarray, ...]:
    """X_train, y_train, X_test, y_test of an all-numeric table.

    It uses the table's own test file, else its standard split number `seed`, else a seeded 70/30 split.
    """
    entry, (frame, target) = index()[name], table(name)
    if "test_file" in entry:
        parts = frame, table(name, "test_file")[0]
    elif "splits" in entry:
        with gzip.open(data_path(entry["splits"]), "rt") as lines:
            test = np.array(lines.readlines()[seed].replace(",", " ").split(), int)
        parts = frame.drop(index=test), frame.iloc[test]
    else:
        parts = tuple(frame.iloc[rows] for rows in split_rows(len(frame), seed))
    pairs = [(np.ascontiguousarray(p.drop(columns=target), float), p[target].to_numpy()) for p in parts]
    return (*pairs[0], *pairs[1])


def texts(name: str) -> tuple[np.ndarray, ...]:
    """The same for a table of documents, with a seeded 70/30 split."""
    frame, target = table(name)
    parts = (frame.iloc[rows] for rows in split_rows(len(frame)))
    return tuple(part[column].to_numpy(object) for part in parts for column in ("text", target))


def vectorised(name: str, words) -> tuple:
    """Those documents as matrices, by a vectoriser that learns from the training ones."""
    train, y, test, y_test = texts(name)
    return words.fit_transform(train), y, words.transform(test), y_test


def standardised(train: np.ndarray, test: np.ndarray) -> list[np.ndarray]:
    """Both, by the columns of `train`."""
    return [(X - train.mean(axis=0)) / train.std(axis=0) for X in (train, test)]


def mnist() -> tuple[np.ndarray, ...]:
    """X_train, y_train, X_test, y_test, with pixels as float32 from 0 to 1."""

    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(
            gzip.decompress(data_path(f"mnist/{name}-ubyte.gz").read_bytes()), np.uint8, offset=header
        )

    parts = []
    for part in ("train", "t10k"):
        parts.append(read(f"{part}-images-idx3", 16).reshape(-1, 784) / np.float32(255))
        parts.append(read(f"{part}-labels-idx1", 8).astype(int))
    return tuple(parts)
