"""The verifier beside its baselines and the paper, with learning curves; and its query's speed."""

import hashlib
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from platformdirs import user_cache_path

import capture_ros
from benchmarks._common import parser, report
from benchmarks._roa_accuracy import BASELINES, measure, summarise
from capture_ros.parallel import in_parallel
from capture_ros.tasks import load_task

# For each system: half the paper's rollouts, and its adaptive F1 and uncertain share.
SYSTEMS = {
    "pendulum": (250, 0.974, 0.06),
    "cartpole": (500, 0.990, 0.01),
    "planar_quadrotor": (6000, 0.933, 0.06),
    "spatial_quadrotor": (12_500, 0.953, 0.252),
}


def cases(system: str) -> list[tuple[str, int]]:
    """(method, budget) for a `system`. The first is the default, and the last are for the curves.

    A baseline is not calibrated, so it trains on all that the verifier may spend.
    """
    total = SYSTEMS[system][0]
    budget = load_task(system).spec.budget
    whole = [("ours", budget), ("uniform", budget), *((method, total) for method in BASELINES)]
    if total > 1000:
        return [*whole, ("ours", total // 3)]
    smaller = [(method, total // k) for method in ("ours", "uniform", "classifier") for k in (3, 9)]
    return [*whole, ("flow alone", budget), *smaller]


def accuracy(
    tasks: dict[str, str], seeds: range, folder: Path, default_only: bool
) -> list[dict[str, Any]]:
    """A row for each system, method, budget and test set. Rollouts include calibration.

    `tasks` gives each system's task. The result of each of the `seeds` is kept in the `folder`.
    With `default_only`, no other method or budget is run.
    """
    chosen = slice(1 if default_only else None)
    keys = [(system, *case) for system in tasks for case in cases(system)[chosen]]
    jobs = [
        (
            tasks[system],
            method,
            budget,
            seed,
            folder / f"{Path(tasks[system]).parent.name}{system}-{method}-{budget}-{seed}.json",
        )
        for system, method, budget in keys
        for seed in seeds
    ]
    results = iter(in_parallel(measure, jobs, "Fitting"))
    rows = []
    for system, method, budget in keys:
        for runs in zip(*(next(results) for _ in seeds), strict=True):
            names = {"system": system, "test": runs[0]["test"], "method": method, "budget": budget}
            summary = summarise(list(runs))
            over_paper = summary["rollouts"] / (2 * SYSTEMS[system][0])
            rows.append({**names, **summary, "rollouts_over_paper": over_paper})
    return rows


def draw_curves(rows: list[dict[str, Any]], path: Path) -> None:
    """Draw the F1 of the `rows` on uniform starts against the budget, into the file at `path`."""
    systems = list(dict.fromkeys(row["system"] for row in rows))
    figure = Figure(figsize=(3.2 * len(systems), 3.4), layout="constrained")
    for panel, system in zip(
        figure.subplots(1, len(systems), squeeze=False)[0], systems, strict=True
    ):
        uniform = [row for row in rows if (row["system"], row["test"]) == (system, "starts")]
        for index, method in enumerate(dict.fromkeys(row["method"] for row in rows)):
            points = sorted(
                (row["budget"], row["f1_with_abstentions"])
                for row in uniform
                if row["method"] == method
            )
            if points:
                panel.plot(*zip(*points, strict=True), "o-", color=f"C{index}", label=method)
        budgets = sorted({row["budget"] for row in uniform})
        panel.set(title=system, xlabel="Budget", xscale="log")
        panel.set_xticks(budgets, map(str, budgets))
        panel.minorticks_off()
    figure.axes[0].set_ylabel("F1, with abstentions as misses")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path, dpi=90)


def results_folder() -> Path:
    """One for each version of the code that fits and scores."""
    package = Path(capture_ros.__file__).parent
    digest = hashlib.sha256()
    for folder in ("roa", "trajectories", "robots"):
        for path in sorted((package / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return user_cache_path("capture_ros") / f"bench-roa-{digest.hexdigest()[:12]}"


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--systems", nargs="*", default=list(SYSTEMS), choices=SYSTEMS)
    line.add_argument("--seeds", type=int, default=3)
    line.add_argument("--planar", default="planar_quadrotor", help="the paper's own task, by path")
    line.add_argument("--default-only", action="store_true", help="no baselines, and no curves")
    line.add_argument("--results", type=Path, help="where finished fits are kept")
    line.add_argument("--plot", type=Path, help="draw the learning curves")
    options = line.parse_args()
    tasks = {name: options.planar if "planar" in name else name for name in options.systems}
    seeds = range(options.seed, options.seed + options.seeds)
    result: dict[str, Any] = {"seeds": list(seeds)}
    if tasks:
        folder = options.results or results_folder()
        result["rows"] = accuracy(tasks, seeds, folder, options.default_only)
        result["published"] = [
            {"system": name, "budget": 2 * budget, "f1": f1, "uncertain": uncertain}
            for name, (budget, f1, uncertain) in SYSTEMS.items()
        ]
        if options.plot:
            draw_curves(result["rows"], options.plot)
    from benchmarks._roa_speed import query_times

    report({**result, "speed": query_times()}, options.json)
