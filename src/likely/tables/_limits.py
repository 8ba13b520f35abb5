"""The largest input that is read. Past a limit the refusal is quick."""

MAX_COLUMNS = 1_000_000
MAX_CELL_LENGTH = 10_000_000  # characters
MAX_JSON_DEPTH = 32
MAX_GRID_CELLS = 200_000_000  # of a sheet or a JSON file, whose blank cells take no room on disk

# A packed file may grow to the larger of these two sizes.
_UNPACKED_BYTES = 256 << 20
_UNPACKED_RATIO = 100


def max_unpacked(packed_bytes: int) -> int:
    return max(_UNPACKED_BYTES, _UNPACKED_RATIO * packed_bytes)
