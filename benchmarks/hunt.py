"""A hunt for wrong `safe` and Succ answers, over small closed loops that are drawn at random."""

import json
import tempfile
from pathlib import Path
from typing import Any

from scipy.stats import betabinom, binom

from benchmarks._common import parser, report
from benchmarks._hunt.trial import Tally, hunt
from capture_ros.bands import BandSettings
from capture_ros.conformal import Proportion
from capture_ros.conformal.ranks import conformal_rank
from capture_ros.parallel import in_parallel
from capture_ros.roa import Guarantee

ALPHA = BandSettings().alpha
FALSE_SUCC = Guarantee().false_succ


def wrong_safe_chance(tally: Tally) -> float:
    """The p-value of a `tally`'s wrong `safe` answers, if every miss of a sound tube were one."""
    rank = min(conformal_rank(tally.calibration, ALPHA), tally.calibration)
    if not rank:
        return float(not tally.wrong)
    return float(betabinom.sf(tally.wrong - 1, tally.asked, tally.calibration + 1 - rank, rank))


def wrong_succ_chance(tally: Tally) -> float:
    """The p-value of a `tally`'s wrong Succ labels, if their share were just what is certified."""
    return float(binom.sf(tally.wrong - 1, tally.passed, FALSE_SUCC))


def _hunt_one(seed: int, asked: int, effort: float | None, keep: Path | None) -> list[Tally]:
    kept = keep / f"{seed}-{asked}-{effort}.json" if keep else None
    if kept and kept.exists():
        return [Tally(*counts) for counts in json.loads(kept.read_text())]
    with tempfile.TemporaryDirectory() as folder:
        tallies = hunt(seed, Path(folder), asked, effort)
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(tallies))
    return [*tallies]


def _row(answer: str, tallies: dict[int, Tally]) -> dict[str, Any]:
    """Wrong `safe` answers are a share of all starts, and wrong Succ labels one of those labels."""
    is_safe = answer == "safe"
    shares = {
        seed: Proportion(tally.wrong, tally.asked if is_safe else tally.passed)
        for seed, tally in tallies.items()
    }
    worst = max(shares, key=lambda seed: shares[seed].share or 0)
    total = Tally(*map(sum, zip(*tallies.values(), strict=True)))
    chance = wrong_safe_chance if is_safe else wrong_succ_chance
    rate = ALPHA if is_safe else FALSE_SUCC
    mostly_good = [tally for tally in tallies.values() if tally.good > tally.asked / 2]
    return {
        "answer": answer,
        "wrong": f"{total.wrong:,} of {total.asked if is_safe else total.passed:,}",
        "worst_task": f"seed {worst}: {shares[worst]}",
        "tasks_over_rate": sum((wrong.share or 0) > rate for wrong in shares.values()),
        "least_p_value": min(map(chance, tallies.values())),
        "none_confident": str(
            Proportion(sum(not tally.confident for tally in tallies.values()), len(tallies))
        ),
        "none_passed_if_mostly_good": f"{sum(not tally.passed for tally in mostly_good)} of "
        f"{len(mostly_good)}",
        "good_starts_passed": (total.passed - total.wrong) / total.good,
    }


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--tasks", type=int, default=200)
    line.add_argument("--asked", type=int, default=1000, help="starts to ask each task about")
    line.add_argument("--effort", type=float, default=0.25, help="0 for the default settings")
    line.add_argument("--keep", type=Path, help="a folder for each task's result, to resume from")
    options = line.parse_args()
    seeds = range(options.seed, options.seed + options.tasks)
    jobs = [(seed, options.asked, options.effort or None, options.keep) for seed in seeds]
    results = zip(*in_parallel(_hunt_one, jobs, "Hunting"), strict=True)
    rows = [
        _row(answer, dict(zip(seeds, tallies, strict=True)))
        for answer, tallies in zip(("safe", "succ"), results, strict=True)
    ]
    report({"rows": rows, "tasks": options.tasks, "seed": options.seed}, options.json)
