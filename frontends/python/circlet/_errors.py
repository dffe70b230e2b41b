"""What Circlet raises where the command would exit with 2. A difference is no error: it is in the report."""


class Error(Exception):
    """There is no result. Raised as it is for a limit that was passed."""


class InputError(Error, ValueError):
    """A file, option or array is damaged or does not fit, or the model has no result for these inputs."""


class UnsupportedError(Error, NotImplementedError):
    """The model is valid, but Circlet or the target cannot do what it asks."""
