"""The error for faults that the user can mend."""


class InputError(ValueError):
    """Bad input. The message names the file, row, column or key, and the mend."""
