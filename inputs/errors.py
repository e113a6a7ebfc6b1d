"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file, array or setting that cannot be used. The message names the cause; commands exit with status 2."""
