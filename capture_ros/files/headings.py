"""Finding a table's optional columns, so that no near miss of a name falls back to a default."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from capture_ros.errors import InputError
from capture_ros.files.signals import Signals
from capture_ros.files.tables import Table

_SECONDS = "s|secs?|seconds?"
_FRACTIONS_OF_TIME = "[mnuµμ]s(ec)?|(milli|micro|nano)s(econds?)?|min(utes?)?|h|hours?"
_RADIANS = "rads?|radians?"
_SI = rf"-|1|(m|met(re|er)s?|{_RADIANS})(/s(\^?2|²)?)?|{_SECONDS}|n|n[ .·*]?m|kg|v|a|pa"
_NOT_SI = rf"([cmk]m|ft|in|deg(rees?)?|°)(/s)?|rpm|km/h|mph|%|kn|mn|{_FRACTIONS_OF_TIME}"
_WITH_UNIT = (
    re.compile(r"(?P<name>.+?)\s*[(\[{](?P<unit>[^(\[{]*)[)\]}]"),
    re.compile(rf"(?P<name>.+?)( in |[\s_/,]+)(?P<unit>{_SI}|{_NOT_SI})"),
)


class Column(NamedTuple):
    """An optional column, whose `name` joins a word to the state or action that it is `of`.

    Each of `spellings` is that word beyond doubt, and each of `doubtful` may be meant for it.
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
TIME = Column("t", ("t",))
_LIKE_SETPOINT = ("sp", "set", "setpt", "ref", "reference", "goal", "target", "des", "desired")


def is_misspelt(found: str, word: str) -> bool:
    """Whether a letter or so is wrong, lost, added or out of place. Short words have no slips."""
    if len(word) < 4 or abs(len(found) - len(word)) > 1:
        return False
    swapped = found[0] == word[0] and sorted(found) == sorted(word)
    return swapped or SequenceMatcher(None, found, word).ratio() >= 0.8


def letters(heading: str) -> str:
    """A heading without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", heading.lower())


class Headings:
    """The headings of a table that are not the task's states and actions, `but` for some."""

    def __init__(self, table: Table, task: Signals, but: Sequence[str] = ()) -> None:
        taken = {name.lower() for name in (*task.state, *task.action) if name not in but}
        self._source = table.source
        self._angles = task.angles
        self.spare = [heading for heading in table.header if heading.lower() not in taken]

    def find(self, column: Column) -> str | None:
        """The heading of a column, or None if nothing is like it. A doubtful one is refused."""
        return self.find_each([column])[0]

    def find_each(self, columns: Sequence[Column]) -> list[str | None]:
        """The same for columns with similar names, of which none takes another's heading."""
        exact = {heading.lower(): heading for heading in self.spare}
        found = [exact.get(column.name.lower()) for column in columns]
        for doubtful in (False, True):
            free = [heading for heading in self.spare if heading not in found]
            for place, column in enumerate(columns):
                if found[place] is not None:
                    continue
                for heading in free:
                    if (unit := _unit_if_like(heading, column, doubtful)) is None:
                        continue
                    if doubtful or found[place] or heading in found:
                        raise self.near_miss(heading, column.name)
                    self._require_unit(heading, unit, column)
                    found[place] = heading
        return found

    def near_miss(self, heading: str, name: str) -> InputError:
        """The error for a heading that may be meant for the column `name`."""
        return InputError(
            f"{self._source}: column '{heading}' may be meant for '{name}'; "
            "call it that, or else rename or remove it"
        )

    def _require_unit(self, heading: str, unit: str, column: Column) -> None:
        if column == TIME:
            known, needed = _SECONDS, "seconds"
        elif column.of in self._angles:
            known, needed = _RADIANS, "radians"
        else:
            known, needed = _SI, f"the units of '{column.of}'"
        if unit and (column.of or column == TIME) and not re.fullmatch(known, unit):
            raise InputError(
                f"{self._source}: column '{heading}' is in {unit}; "
                f"give it in {needed}, and call it '{column.name}'"
            )


def setpoint_headings(table: Table, task: Signals) -> dict[str, str]:
    """The heading for each state name that the table's setpoint moves. Empty if it gives none.

    It is in the columns setpoint_NAME, or else in the action's, if that is the setpoint. A part
    that is left out gets its proper heading, so that it is refused as missing.
    """
    if given := _named_setpoint(table, task):
        return {name: f"setpoint_{name}" for name in task.setpoint} | given
    actions = task.setpoint_actions
    headings = Headings(table, task, but=actions)
    found = headings.find_each([Column(action, ("",), of=action) for action in actions])
    if not any(found):
        return {}
    names = zip(task.setpoint, actions, found, strict=True)
    return {name: heading or action for name, action, heading in names}


def _named_setpoint(table: Table, task: Signals) -> dict[str, str]:
    """The heading of setpoint_NAME, for each state name that has one."""
    # Beside the proper columns, a goal or a reference is something else.
    proper = ([f"setpoint_{name}" for name in task.setpoint], task.setpoint_actions)
    whole = not task.setpoint or any(
        names and all(name in table for name in names) for names in proper
    )
    doubtful = () if whole else _LIKE_SETPOINT
    columns = [
        Column(f"setpoint_{name}", ("setpoint", "setpoints"), doubtful, name) for name in task.state
    ]
    headings = Headings(table, task, but=[one.name for one in columns if one.name in task.action])
    found = zip(task.state, headings.find_each(columns), strict=True)
    given = {name: heading for name, heading in found if heading}
    for heading in headings.spare if not given else ():
        if "setpoint" in letters(heading):
            raise headings.near_miss(heading, "setpoint_NAME")
    return given


def _unit_if_like(heading: str, column: Column, doubtful: bool) -> str | None:
    """The unit that a heading for this column states, if any. None if it is not for it."""
    readings = [(heading, "")]
    for pattern in _WITH_UNIT:
        if found := pattern.fullmatch(heading.lower()):
            readings.append((found["name"], found["unit"].strip()))
    stem = letters(column.of)
    for name, unit in readings:
        if column == TIME and not re.fullmatch(f"|{_SECONDS}|{_FRACTIONS_OF_TIME}", unit):
            continue  # T (K) is a temperature
        text = letters(name)
        words = [text.removeprefix(stem)] * text.startswith(stem)
        words += [text.removesuffix(stem)] * text.endswith(stem)
        for word in words:
            slip = word in column.doubtful or is_misspelt(word, column.spellings[0])
            if word in column.spellings or (doubtful and slip):
                return unit
    return None
