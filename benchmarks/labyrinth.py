"""The planning study. Its parts take 10 to 40 minutes each, on two cores.

defaults:   the demo as shipped, calibrated on each board
methods:    every contender, tuned once, on whole boards and short sections
camera:     the demo through the camera, on fresh boards
conditions: the same weights on a changed robot, each with a new log
tune:       the tuning itself, which rewrites _study/tuned.json; not run unless named
"""

from argparse import Namespace
from itertools import product
from typing import Any

from benchmarks._common import demo_settings, parser, run_parts
from benchmarks._episodes import record
from benchmarks._study.boards import Course, fresh, sections
from benchmarks._study.camera import through_camera
from benchmarks._study.contenders import CONTENDERS, Knobs, calibrate
from benchmarks._study.plants import PLANTS
from benchmarks._study.trials import Result, Trial, attempt_all, outcomes, paired
from benchmarks._study.tuning import retune, tuned
from benchmarks.mazes import LEVELS
from capture_ros.conformal import Proportion

_BOARDS = {"easy": 4, "medium": 4, "hard": 10}
_CHANGED = [condition for condition in PLANTS if condition != "nominal"]
_RIVALS = ["soft-margin", "uncalibrated+", "capture+hold"]
Rows = list[dict[str, Any]]


def _fresh(level: str, options: Namespace) -> list[Course]:
    return fresh(level, options.seed, min(_BOARDS[level], options.episodes))


def defaults(options: Namespace) -> Rows:
    """Each board has a seed of its own. Fresh boards get two or three times the episodes."""
    groups = {maze: [Course(maze)] for maze in options.mazes or LEVELS}
    if not options.mazes:
        groups |= {f"fresh {level}": _fresh(level, options) for level in LEVELS}
    rows = []
    for label, boards in groups.items():
        results, covered = [], []
        count = options.episodes * {"fresh hard": 3, "fresh easy": 2, "fresh medium": 2}.get(
            label, 1
        )
        for seed, board in enumerate(boards, options.seed):
            recording = record(
                demo_settings("labyrinth", maze=board.maze, seed=seed), -(-count // len(boards))
            )
            period = recording.task.spec.period
            results += [
                Result(run.outcome, period * len(run.actions)) for run in recording.episodes
            ]
            covered += [verdict.covered for verdict in recording.verdicts]
        share = Proportion(sum(covered), len(covered)).share
        rows.append({"boards": label, **outcomes(results), "coverage": share})
    return rows


def camera(options: Namespace) -> Rows:
    """The regions and the filter are from the `medium` board, and the rest is as shipped."""
    groups = {maze: [Course(maze)] for maze in options.mazes or ()}
    groups = groups or {f"fresh {level}": _fresh(level, options) for level in options.levels}
    return [
        {"boards": label, **through_camera(boards, options.episodes, options.seed)}
        for label, boards in groups.items()
    ]


def _contest(
    entries: dict[str, tuple[str, Knobs]],
    courses: list[Course],
    count: int,
    condition: str,
    seed: int,
) -> dict[str, list[Result]]:
    """The same `count` trials for each entry, which is a contender and its knobs."""
    runs = [(courses[index % len(courses)], seed + index) for index in range(count)]
    return {
        label: attempt_all(
            [Trial(*run, *entry, condition) for run in runs], f"{label}, {condition}"
        )
        for label, entry in entries.items()
    }


def _table(results: dict[str, list[Result]], **labels: str) -> Rows:
    ours = next(iter(results.values()))
    return [
        {**labels, "method": name, **outcomes(own), **paired(own, ours)}
        for name, own in results.items()
    ]


def _entries(names: list[str]) -> dict[str, tuple[str, Knobs]]:
    """`capture` comes first, as the others are tested against it."""
    return {name: (name, tuned(name)) for name in ["capture", *names]}


def methods(options: Namespace) -> Rows:
    """Whole boards are mostly 40-pit ones, as the others seldom tell the contenders apart."""
    names = options.methods or list(CONTENDERS)
    calibrate(["nominal"], names)
    boards = [Course(maze) for maze in options.mazes or LEVELS]
    if not options.mazes:
        boards += [
            *_fresh("easy", options)[:1],
            *_fresh("medium", options)[:2],
            *_fresh("hard", options),
        ]
    short = [part for board in boards for part in sections(board)]
    entries = _entries(names) | {"capture, as shipped": ("capture", {})}
    return [
        row
        for label, courses, count in (
            ("whole", boards, options.episodes),
            ("sections", short, 2 * options.episodes),
        )
        for row in _table(_contest(entries, courses, count, "nominal", options.seed), courses=label)
    ]


def conditions(options: Namespace) -> Rows:
    """Fresh 16-pit and 40-pit boards in turn, and then all the conditions together."""
    names = options.methods or _RIVALS
    calibrate(options.conditions, ["capture", *names])
    boards = [Course(maze) for maze in options.mazes or ()]
    boards = boards or [*_fresh("medium", options), *_fresh("hard", options)[:4]]
    rows, pooled = [], {}
    for condition in options.conditions:
        entries = _entries(names)
        if options.retuned:
            entries["soft-margin, retuned"] = "soft-margin", tuned("soft-margin", condition)
        results = _contest(entries, boards, options.episodes, condition, options.seed)
        rows += _table(results, condition=condition)
        pooled = {name: pooled.get(name, []) + own for name, own in results.items()}
    return rows + _table(pooled, condition="all")


def tune(options: Namespace) -> Rows:
    """Every contender on the nominal robot, and the soft margin on each changed one too."""
    names = options.methods or [name for name, one in CONTENDERS.items() if not one.holds]
    calibrate(["nominal"], names)
    calibrate(options.conditions, ["capture"])
    jobs = [*product(names, ["nominal"]), *product({"soft-margin"} & {*names}, options.conditions)]
    return [
        {"method": name, "condition": condition, "knobs": retune(name, condition, options.trials)}
        for name, condition in jobs
    ]


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--episodes", type=int, default=100, help="for each row, or a multiple of it")
    line.add_argument("--trials", type=int, default=120, help="to tune each contender")
    line.add_argument("--mazes", nargs="+", help="names or files, in place of the study's boards")
    line.add_argument("--methods", nargs="+", choices=CONTENDERS, help="to compare with capture")
    line.add_argument("--levels", nargs="+", choices=LEVELS, default=LEVELS, help="for the camera")
    line.add_argument("--conditions", nargs="+", choices=_CHANGED, default=_CHANGED)
    line.add_argument(
        "--retuned", action="store_true", help="add the soft margin as `tune` set it for each"
    )
    run_parts(line, [defaults, camera, methods, conditions], [tune])
