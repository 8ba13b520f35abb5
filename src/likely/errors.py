"""The error for input that cannot be used."""


class InputError(ValueError):
    """Data, a file or a setting that cannot be used. The message names the cause and the remedy."""
