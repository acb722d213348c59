"""`capture certify`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capture_ros.cli.options import Cluster, Json, MazeName, Report, Seed, TaskName
from capture_ros.cli.outputs import require_report, require_writable
from capture_ros.cli.report import certified_task
from capture_ros.errors import InputError
from capture_ros.files.kinds import Kind

if TYPE_CHECKING:
    from capture_ros.certify import MissionCertificate

_logger = logging.getLogger(__name__)


def certify(
    task_name: TaskName,
    failure: Annotated[float, typer.Option(help="The share of missions that may fail, as 0.02.")],
    out: Annotated[
        Path, typer.Option(metavar="PARAMS", help="The parameter file to write, if certified.")
    ],
    confidence: Annotated[float, typer.Option(help="The confidence in that share.")] = 0.95,
    outcomes: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Real missions, in place of simulated ones."),
    ] = None,
    maze: MazeName = None,
    map_file: Annotated[
        Path | None, typer.Option("--map", metavar="FILE", help="A Nav2 map for the rover.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="As for the demo; for a wheeled robot, planner or shield.")
    ] = None,
    fitted: Annotated[
        Path | None, typer.Option(help="The regions; by default, calibrated on first use.")
    ] = None,
    params: Annotated[Path | None, typer.Option(help="Parameters to lay over the nodes'.")] = None,
    knob: Annotated[
        str | None,
        typer.Option(help="The parameter to turn; by default, caution or alpha."),
    ] = None,
    values: Annotated[
        str | None, typer.Option(metavar="A,B", help="The knob's values, from the most careful.")
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(help="For each setting. With more, it may fail a few.")
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(help="Seconds after which a mission has failed; 600 by default.")
    ] = None,
    report: Report = None,
    cluster: Cluster = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Certify how seldom a whole mission fails, at the quickest setting that can be certified."""
    from capture_ros.certify import certify_mission, certify_outcomes, save_certificate
    from capture_ros.parallel import on_cluster

    inputs = [Path(task_name), outcomes, map_file, fitted, params]
    require_writable(out, Kind.PARAMS, inputs)
    require_report(report, [out, *inputs])
    given = {"maze": maze, "map": map_file, "method": method, "fitted": fitted}
    options: dict[str, Any] = {key: str(value) for key, value in given.items() if value}
    options |= {"params": params, "knob": knob}
    simulated = {"values": values, "episodes": episodes, "time_limit": time_limit}
    simulated = {key: value for key, value in simulated.items() if value is not None}
    if outcomes:
        for key in [*simulated, *["cluster"] * bool(cluster)]:
            raise InputError(f"--{key.replace('_', '-')} is only for simulation; leave it out")
        certificate = certify_outcomes(task_name, outcomes, failure, confidence, **options)
    else:
        options |= simulated | {"values": _numbers(values), "seed": seed}
        with on_cluster(cluster):
            certificate = certify_mission(task_name, failure, confidence, **options)
    if certificate.certified:
        save_certificate(out, certificate)
    elif out.exists():
        _logger.warning("%s is from an earlier certificate, and is left as it was", out)
    if report:
        from capture_ros.reports import write_report

        task = certified_task(certificate, task_name, maze)
        written = out if certificate.certified else None
        write_report(report, task, certificate, outcomes, file=written)
    print(json.dumps(_summary(certificate, out)) if as_json else _text(certificate, out))


def _numbers(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [*map(float, text.replace(",", " ").split())]
    except ValueError:
        raise InputError(f"--values: '{text}' is not a list of numbers, as 100,150") from None


def _summary(certificate: "MissionCertificate", out: Path) -> dict[str, Any]:
    best = certificate.best
    return {
        "certified": certificate.certified,
        "episodes": best.episodes,
        "failures": best.failures,
        "bound": certificate.bound,
        "value": best.value,
        "seconds": best.seconds,
        "clean_runs_needed": certificate.clean_runs_needed(best),
        "claim": certificate.claim(),
        "out": str(out) if certificate.certified else None,
        **certificate.model_dump(mode="json"),
    }


def _text(certificate: "MissionCertificate", out: Path) -> str:
    lines = [f"{certificate.claim()}."]
    for trial in certificate.trials:
        setting = f"{certificate.knob} = {trial.value:g}: " if certificate.knob else ""
        line = f"  {setting}{trial.failures:,} of {trial.episodes:,} failed"
        if trial.timeouts:
            line += f", {trial.timeouts:,} by timing out"
        if trial.seconds is not None:
            line += f"; {trial.seconds:.1f} s a mission"
        if certificate.test(trial).passes(trial.failed):
            line += "; passed"
        elif needed := certificate.clean_runs_needed(trial):
            line += f"; {needed:,} more without a failure would certify it"
        if trial.failed_seeds:
            line += f"; seed {trial.failed_seeds[0]} fails"
        lines.append(line)
    lines.append(f"Parameters: {out}" if certificate.certified else "No parameters are written")
    return "\n".join(lines)
