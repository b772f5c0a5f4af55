"""The one exception for mistakes that a user can mend."""


class CrnnError(ValueError):
    """Bad input. The message names the file, line or key, and the remedy.

    An option stands as `name` or `name=value`, in backticks; the command line shows it as its flag.
    """
