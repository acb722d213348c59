"""From a fitted file and logs to a page on the disk."""

import os
from pathlib import Path
from typing import Any

from capture_ros.bands import BandPredictor, load_bands
from capture_ros.bands import storage as band_storage
from capture_ros.certify import MissionCertificate, load_certificate
from capture_ros.conformal import scores_needed
from capture_ros.errors import InputError
from capture_ros.files.archive import read_fitted, unpack
from capture_ros.files.disk import atomic_write, require_kind
from capture_ros.files.kinds import Kind, kind_of
from capture_ros.files.log_files import Logs
from capture_ros.regions import RegionPredictor, load_regions
from capture_ros.regions import storage as region_storage
from capture_ros.reports.bands import Verdicts, bands_page
from capture_ros.reports.certificate import certificate_page
from capture_ros.reports.evidence import Headline
from capture_ros.reports.inputs import Input, log_inputs, task_inputs
from capture_ros.reports.page import Subject
from capture_ros.reports.regions import regions_page
from capture_ros.reports.verifier import verifier_page
from capture_ros.roa import Verifier, load_verifier
from capture_ros.roa import storage as roa_storage
from capture_ros.tasks import Task

Fitted = RegionPredictor | BandPredictor | Verifier | MissionCertificate
_FORMATS = {
    RegionPredictor: (region_storage.FORMAT, region_storage.VERSION),
    BandPredictor: band_storage.FORMAT,
    Verifier: roa_storage.FORMAT,
}


def write_report(
    path: Path | str,
    task: Task,
    fitted: Fitted | Path | str,
    logs: Logs | None = None,
    *,
    alpha: float | None = None,
    seed: int = 0,
    file: Path | str | None = None,
    were_fitted: bool = False,
    step: int = 1,
    verdicts: Verdicts | None = None,
) -> Headline:
    """Write one self-contained HTML page: a claim, its assumptions, its evidence and its limits.

    Args:
        path: The page to write, atomically. Only an earlier report is replaced.
        task: The robot, from `load_task`.
        fitted: Regions, bands, a verifier or a certificate; or the file that holds one.
        logs: Runs to check the claim on, in any form that `read_logs` takes. For a certificate,
            they are tables of outcomes.
        alpha: For regions or bands, a miscoverage rate in place of the fit's.
        seed: For the model's noise, and the cases that are drawn.
        file: Where `fitted` is saved, if it is given as an object, so that the page has its digest.
        were_fitted: Whether the fit used these logs. If not given, the page looks for their traces.
        step: For regions, a number of steps ahead to show besides the usual ones.
        verdicts: For bands, the path of a table of queries, and its rows (verdict, time, reason).

    Returns:
        The top of the page.

    Raises:
        InputError: A file is unreadable or is not for this task, or `path` holds something else.
    """
    if not isinstance(task, Task):
        raise InputError(f"task: is a {type(task).__name__}; give what load_task returns")
    if alpha is not None:
        scores_needed(alpha)  # refuses a bad one
    require_kind(Path(path), Kind.REPORT)
    sources = log_inputs(logs, were_fitted)
    if isinstance(fitted, str | os.PathLike):
        file = Path(fitted)
        fitted = _load(task, file)
    if not isinstance(fitted, Fitted):
        what = type(fitted).__name__
        raise InputError(f"fitted: is a {what}; give what a fit returns, or a path")
    if alpha is not None and not isinstance(fitted, RegionPredictor | BandPredictor):
        raise InputError("alpha: only regions and bands can take another; leave it out")
    entry, header = _stored(fitted, Path(file) if file else None)
    subject = Subject(task, sources, were_fitted, seed, header)
    if isinstance(fitted, RegionPredictor):
        page = regions_page(subject, fitted, alpha, step)
    elif isinstance(fitted, BandPredictor):
        page = bands_page(subject, fitted, alpha, verdicts)
    elif isinstance(fitted, Verifier):
        page = verifier_page(subject, fitted)
    else:
        page = certificate_page(subject, fitted)
    html = page.html(subject, [*task_inputs(task, page.code), entry])
    with atomic_write(Path(path)) as out:
        out.write(html)
    return page.headline


def _load(task: Task, file: Path) -> Fitted:
    read_fitted(file)  # refuses what is no readable file
    kind = kind_of(file)
    if kind is Kind.REGIONS:
        return load_regions(file, task.system)
    if kind is Kind.BANDS:
        return load_bands(file, task.black_box)
    if kind is Kind.ROA:
        return load_verifier(file, task.black_box)
    if kind is Kind.PARAMS:
        return load_certificate(file)
    raise InputError(
        f"{file}: is not a fitted file or a certificate; give what `capture regions fit`, "
        "`roa fit`, `bands fit` or `certify` wrote"
    )


def _stored(fitted: Fitted, file: Path | None) -> tuple[Input, dict[str, Any]]:
    """The entry of any `file` that holds what was `fitted`, and its header."""
    role = "Certificate" if isinstance(fitted, MissionCertificate) else "Fitted file"
    if file is None:
        return Input(role, "not in a file", {}), {}
    entry = Input.of(role, file)
    for kind, form in _FORMATS.items():
        if isinstance(fitted, kind):
            header, _ = unpack(read_fitted(file), *form, file)
            return entry._replace(note=f"format version {header['version']}"), header
    return entry, {}
