"""The error for faults that the user can mend."""


class InputError(ValueError):
    """Bad input. The message names the file, row, column or key, and the mend."""

    def within(self, source: object) -> "InputError":
        """A copy whose message begins, just once, with `source`: the file that it is about."""
        return InputError(f"{source}: {str(self).removeprefix(f'{source}: ')}")
