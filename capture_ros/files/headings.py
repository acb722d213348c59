"""Finding a table's optional columns, so that no near miss of a name falls back to a default."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from capture_ros.errors import InputError
from capture_ros.files.signals import Signals
from capture_ros.files.tables import Table
from capture_ros.files.units import RADIANS, SI, seconds_in, with_units


class Column(NamedTuple):
    """An optional column, such as `next_x`, whose name joins a word to a state or an action.

    Attributes:
        name: Its proper heading.
        spellings: Forms of the word that are read as it. The first is the usual one.
        doubtful: Words that may be meant for it, and are refused.
        of: The state or action, if any.
    """

    name: str
    spellings: tuple[str, ...]
    doubtful: tuple[str, ...] = ()
    of: str = ""


_NUMBERED = ("", "s", "id", "no", "nr", "num", "number", "idx", "index", "name")
EPISODE = Column(
    "episode",
    tuple(f"episode{ending}" for ending in _NUMBERED),
    tuple(f"ep{ending}" for ending in ("", "id", "no", "num", "idx")),
)
ROLE = Column("role", ("role", "roles", "rolename", "episoderole"))
_TIME_WORDS = ("t", "time", "timestamp", "stamp")  # the first that a table has is its time
_LIKE_SETPOINT = ("sp", "set", "setpt", "ref", "reference", "goal", "target", "des", "desired")


def is_misspelt(text: str, word: str) -> bool:
    """Whether `text` is `word` but for a letter or so. Words of under four letters never are."""
    if len(word) < 4 or abs(len(text) - len(word)) > 1:
        return False
    swapped = text[0] == word[0] and sorted(text) == sorted(word)
    return swapped or SequenceMatcher(None, text, word).ratio() >= 0.8


def letters(heading: str) -> str:
    """`heading` without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", heading.lower())


class TimeColumn(NamedTuple):
    """A log's column of times.

    Attributes:
        heading: Its heading.
        unit: The seconds in one of its units, or None if the heading does not tell.
    """

    heading: str
    unit: float | None


class Headings:
    """Finds optional columns among the headings that the task does not use itself.

    Args:
        table: The table to look in.
        task: Its states and actions are not optional columns.
        but: Those of the actions that may be, all the same.

    Attributes:
        spare: The headings that are searched.
    """

    def __init__(self, table: Table, task: Signals, but: Sequence[str] = ()) -> None:
        taken = {name.lower() for name in (*task.state, *task.action) if name not in but}
        self._source = table.source
        self._angles = task.angles
        self.spare = [heading for heading in table.header if heading.lower() not in taken]

    def find(self, column: Column) -> str | None:
        """The heading of `column`, or None if nothing is like it. Raises as `find_each` does."""
        return self.find_each([column])[0]

    def find_each(self, columns: Sequence[Column]) -> list[str | None]:
        """The heading of each of `columns`, or None. None of them takes another's heading.

        Raises InputError for a heading that is doubtful, or is in units that would need converting.
        """
        exact = {heading.lower(): heading for heading in self.spare}
        matched = [exact.get(column.name.lower()) for column in columns]
        for doubtful in (False, True):
            free = [heading for heading in self.spare if heading not in matched]
            for place, column in enumerate(columns):
                if matched[place] is not None:
                    continue
                for heading in free:
                    unit = _unit_if_like(heading, column, doubtful)
                    if unit is None:
                        continue
                    if doubtful or matched[place] or heading in matched:
                        raise self.near_miss(heading, column.name)
                    self._require_unit(heading, unit, column)
                    matched[place] = heading
        return matched

    def time(self) -> TimeColumn | None:
        """The column of times, such as `t`, `%time` or `timestamp (ms)`, if there is one."""
        matches = []
        for place, heading in enumerate(self.spare):
            for name, unit in [(heading, ""), *with_units(heading)]:
                word = letters(name)
                is_other = word == "t" and unit and not seconds_in(unit)  # as T (K) is
                if word in _TIME_WORDS and not is_other:
                    size = seconds_in(unit) or (1.0 if word == "t" else None)
                    rank = (_TIME_WORDS.index(word), heading.lower() != word, place)
                    matches.append((rank, TimeColumn(heading, size)))
        return min(matches, key=lambda match: match[0])[1] if matches else None

    def near_miss(self, heading: str, name: str) -> InputError:
        """The error for a `heading` that may be meant for the column `name`."""
        return InputError(
            f"{self._source}: column '{heading}' may be meant for '{name}'; "
            "call it that, or else rename or remove it"
        )

    def _require_unit(self, heading: str, unit: str, column: Column) -> None:
        if column.of in self._angles:
            known = RADIANS
            needed = "radians"
        else:
            known = SI
            needed = f"the units of '{column.of}'"
        if unit and column.of and not re.fullmatch(known, unit):
            raise InputError(
                f"{self._source}: column '{heading}' is in {unit}; "
                f"give it in {needed}, and call it '{column.name}'"
            )


def setpoint_headings(table: Table, task: Signals) -> dict[str, str]:
    """The heading in `table` for each state name of `task` that its setpoint moves, if it has one.

    It is in the columns setpoint_NAME, or else in the action's, if that is the setpoint. A part
    that is left out gets its proper heading, so that it is refused as missing.
    """
    if named := _named_setpoint(table, task):
        return {name: f"setpoint_{name}" for name in task.setpoint} | named
    actions = task.setpoint_actions
    headings = Headings(table, task, but=actions)
    matched = headings.find_each([Column(action, ("",), of=action) for action in actions])
    if not any(matched):
        return {}
    names = zip(task.setpoint, actions, matched, strict=True)
    return {name: heading or action for name, action, heading in names}


def _named_setpoint(table: Table, task: Signals) -> dict[str, str]:
    """The heading of setpoint_NAME, for each state name that has one."""
    # Beside the proper columns, a goal or a reference is something else.
    proper = ([f"setpoint_{name}" for name in task.setpoint], task.setpoint_actions)
    is_complete = not task.setpoint or any(
        names and all(name in table for name in names) for names in proper
    )
    doubtful = () if is_complete else _LIKE_SETPOINT
    columns = [
        Column(f"setpoint_{name}", ("setpoint", "setpoints"), doubtful, name) for name in task.state
    ]
    headings = Headings(
        table, task, but=[column.name for column in columns if column.name in task.action]
    )
    matched = zip(task.state, headings.find_each(columns), strict=True)
    named = {name: heading for name, heading in matched if heading}
    for heading in headings.spare:
        if not named and "setpoint" in letters(heading):
            raise headings.near_miss(heading, "setpoint_NAME")
    return named


def _unit_if_like(heading: str, column: Column, doubtful: bool) -> str | None:
    """The unit that a heading for this column states, if any. None if it is not for it."""
    stem = letters(column.of)
    for name, unit in [(heading, ""), *with_units(heading)]:
        text = letters(name)
        for word in {text.removeprefix(stem), text.removesuffix(stem)}:
            if stem and word == text:
                continue
            slip = word in column.doubtful or is_misspelt(word, column.spellings[0])
            if word in column.spellings or (doubtful and slip):
                return unit
    return None
