"""The error for faults that the user can mend."""


class InputError(ValueError):
    """Bad input. The message names the file, row, column or key, and the mend."""

    def within(self, source: object) -> "InputError":
        """A copy whose message begins, just once, with `source`: the file that it is about."""
        return InputError(f"{source}: {str(self).removeprefix(f'{source}: ')}")


def require_part(value: object, part: type, attribute: str) -> None:
    """Raise InputError unless `value` is a `part`, which a task gives as its `attribute`."""
    if not isinstance(value, part):
        raise InputError(f"{attribute}: is a {type(value).__name__}; give task.{attribute}")
