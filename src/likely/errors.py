"""The error for input that cannot be used, and wording that messages share."""


class InputError(ValueError):
    """Data, a file or a setting that cannot be used. The message names the cause and the remedy."""


def counted(n: int, one: str, many: str = "") -> str:
    """Such as "1 row" or "2,000 rows". `many` is for a plural that takes more than an s."""
    return f"{n:,} {one if n == 1 else many or one + 's'}"
