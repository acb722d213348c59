"""Certifying a mission: in the task's simulator, in one of the user's, or from real runs."""

import hashlib
import logging
import math
from collections.abc import Callable, Generator, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from capture_ros.certify.knobs import Knob, nodes_with, usual_knob
from capture_ros.certify.ledger import Ledger, Setting
from capture_ros.certify.outcomes import outcome_evidence, read_outcomes
from capture_ros.certify.search import Episode, Goal, Search
from capture_ros.certify.simulation import require_simulator
from capture_ros.certify.stack import Stack
from capture_ros.errors import InputError
from capture_ros.files.disk import read_bytes
from capture_ros.files.schema import validate
from capture_ros.runtime.certificate import MissionCertificate
from capture_ros.runtime.evidence import Evidence
from capture_ros.tasks import Outcome, Task

TIME_LIMIT = 600.0  # seconds
_logger = logging.getLogger(__name__)


def _goal(**fields: Any) -> Goal:
    return validate(Goal, fields, "the certificate")


def certify_mission(
    task: Task | str | Path,
    failure: float,
    confidence: float = 0.95,
    *,
    params: str | Path | None = None,
    knob: str | None = None,
    values: Sequence[float] | None = None,
    episodes: int | None = None,
    time_limit: float = TIME_LIMIT,
    seed: int = 0,
    **options: Any,
) -> MissionCertificate:
    """Find the quickest setting of one knob that the task's simulator can certify.

    It runs on every core, or on the cluster within `on_cluster`. If interrupted, it resumes.

    Args:
        task: A task with a `plant`; or its file or built-in name, or `rover`.
        failure: The share of missions that may fail or time out.
        confidence: With which that is to be shown.
        params: A ROS 2 parameter file, to lay over the nodes' defaults.
        knob: The parameter to turn. By default it is the planner's `caution`, or else `alpha`.
        values: The knob's, from the most careful. By default, multiples of its present value.
        episodes: For each setting. More than the default let it fail a few times, and still pass.
        time_limit: Seconds after which a mission has failed, if its plant has not ended it.
        seed: Chooses the episodes' seeds.
        **options: Parameters for every node that has them, such as `maze`, `map` or `fitted`; and
            the `method`.

    Raises:
        InputError: The task has no simulator or no mission, or an argument is bad.
    """
    goal = _goal(failure=failure, confidence=confidence, episodes=episodes, seed=seed)
    if not 0 < time_limit < math.inf:
        raise InputError("time_limit: give a positive number of seconds")
    stack = Stack.read(task, params, options)
    require_simulator(stack)
    dial = Knob.of(stack, knob, values)
    search = Search(dial.values, goal, dial.first)
    _logger.info("Trying %s at %s", dial.name, ", ".join(f"{value:g}" for value in dial.values))
    _logger.info(search.needs())
    stacks = {value: dial.turned(stack, value) for value in dial.values}
    settings = {value: Setting(one, one.tested(), time_limit) for value, one in stacks.items()}
    evidence = search.run(Ledger(settings))
    assert evidence.best.value is not None
    best = settings[evidence.best.value]
    return MissionCertificate(
        **dict(evidence),
        source="simulation",
        mission=stack.describe(),
        knob=dial.name,
        time_limit=time_limit,
        tested=best.tested,
        parameters=best.stack.parameters(),
    )


def certify_outcomes(
    task: Task | str | Path,
    outcomes: Any,
    failure: float,
    confidence: float = 0.95,
    *,
    params: str | Path | None = None,
    knob: str | None = None,
    **options: Any,
) -> MissionCertificate:
    """Certify a mission from real runs. It stays valid if it is called after every one.

    Args:
        task: The robot's task, or its file.
        outcomes: A CSV or Parquet file, a DataFrame or a mapping of columns, with a row for every
            mission in the order that they were run. Its `outcome` is success, failure or timeout.
            It may have `seconds`, and a column with the knob's name.
        failure: The share of missions that may fail or time out.
        confidence: With which that is to be shown.
        params: The ROS 2 parameter file that the nodes ran with, if any.
        knob: The parameter that differs between rows, if it is not the usual one.
        **options: Other parameters that the nodes ran with, such as `fitted`; and the `method`.

    Raises:
        InputError: The task, the table or an argument is bad.
    """
    goal = _goal(failure=failure, confidence=confidence)
    stack = Stack.read(task, params, options).on_hardware()
    table = read_outcomes(outcomes)
    name = knob or usual_knob(stack)
    nodes = nodes_with(stack, name)
    name = name if knob or name in table else ""
    evidence = outcome_evidence(table, name, goal)
    if name:
        stack = stack.with_parameter(name, evidence.best.value, nodes)
    file = table.source if isinstance(table.source, Path) else None
    return MissionCertificate(
        **dict(evidence),
        source="hardware",
        mission=stack.describe(),
        knob=name,
        table=hashlib.sha256(read_bytes(file)).hexdigest() if file else None,
        tested=stack.tested(),
        parameters=stack.parameters(),
    )


def certify_episodes(
    run: Callable[[float, int], float | None],
    values: Sequence[float],
    failure: float,
    confidence: float = 0.95,
    *,
    first: int = 0,
    episodes: int | None = None,
    seed: int = 0,
) -> Evidence:
    """The same search as `certify_mission`, on a simulator and a controller of your own.

    Args:
        run: From the knob's value and a seed to the seconds that the mission took, or None if it
            failed. Missions of different seeds must be independent.
        values: The knob's, from the most careful.
        failure: The share of missions that may fail.
        confidence: With which that is to be shown.
        first: The index of the value to begin at. Those before it are tried only if it is refused.
        episodes: For each setting. More than the default let it fail a few times, and still pass.
        seed: Chooses the episodes' seeds.

    Raises:
        InputError: An argument is bad, or `run` returns anything else.
    """
    goal = _goal(failure=failure, confidence=confidence, episodes=episodes, seed=seed)

    def runner(wanted: Sequence[tuple[float, int]], label: str) -> Generator[Episode, None, None]:
        return (_episode(run(*pair)) for pair in wanted)

    search = Search(values, goal, first)
    _logger.info(search.needs())
    return search.run(runner)


def _episode(seconds: Any) -> Episode:
    if seconds is None:
        return Episode(Outcome.FAILURE, math.nan)
    is_number = isinstance(seconds, Real) and not isinstance(seconds, bool)
    if not (is_number and 0 <= seconds < math.inf):
        raise InputError(f"run returned {seconds!r}; return seconds, or None for a failure")
    return Episode(Outcome.SUCCESS, float(seconds))
