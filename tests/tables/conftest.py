import pytest

from likely.tables import _delimited, _sources, infer_schema, read_table


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def features_of():
    def read(source):
        table = read_table(source)
        return infer_schema(table).read(table)

    return read


@pytest.fixture
def as_large(monkeypatch):
    """Once called, small files go through the compiled loops as large ones do, in blocks of about `block_bytes`."""

    def switch(block_bytes=1 << 20):
        monkeypatch.setattr(_delimited, "_FEWEST_BYTES", 0)
        monkeypatch.setattr(_delimited, "_COLUMN_BYTES", 0)
        monkeypatch.setattr(_sources, "_BLOCK_BYTES", block_bytes)

    return switch
