"""The page of a verifier."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.conformal import Proportion
from capture_ros.reports.evidence import NEW, Count, Evidence, Headline
from capture_ros.reports.page import Group, Page, Pictures, Row, Subject
from capture_ros.reports.runs import LoggedRuns, beginnings, scope, start_ranges
from capture_ros.reports.traces import Origin, origin_of
from capture_ros.reports.wording import exactly
from capture_ros.roa import Label, Verifier
from capture_ros.roa.migration import certificate_of_succ_alone
from capture_ros.trajectories.logged import Episode
from capture_ros.viz.roa_plot import slice_figure

_SAMPLED = 1000  # starts, from which the page shows what is answered


class _Judged(NamedTuple):
    """n runs' `measured` starts (n, d), their `constants` (n, c), and their true `outcomes`."""

    measured: Array
    constants: Array
    outcomes: Array

    @classmethod
    def of(cls, verifier: Verifier, paths: list[Array], rng: np.random.Generator) -> "_Judged":
        """Of the `paths` that a `verifier` answers for. `rng` gives the sensor's noise."""
        black_box = verifier.black_box
        starts, constants = beginnings(black_box.spec, paths)
        measured = black_box.measured(starts, rng)
        inside = verifier.model.starts.contains(measured)
        outcomes = black_box.extended.labels(_ends(verifier, paths))
        return cls(measured[inside], constants[inside], outcomes[inside])


def verifier_page(subject: Subject, verifier: Verifier) -> Page:
    """The page on a `subject`'s `verifier`."""
    starts = verifier.model.starts
    runs = LoggedRuns(subject, starts, True, partial(_origin, verifier))
    rng = np.random.default_rng(subject.seed)
    evidence = Evidence()
    groups = []
    table = np.zeros((len(Label), len(Label)), int)
    for title, where, paths in runs.sets():
        judged = _Judged.of(verifier, paths, rng)
        rows = [Row(label, evidence.add(one)) for label, one in _counts(verifier, judged, where)]
        groups.append(Group(title, rows))
        if where == NEW:
            np.add.at(table, (verifier.query(judged.measured).labels, judged.outcomes), 1)

    labels = verifier.query(starts.sample(_SAMPLED, rng)).labels
    values = {
        "verifier": verifier,
        "spec": verifier.black_box.spec,
        "starts": starts,
        "ranges": [*start_ranges(starts)],
        "groups": groups,
        "outcomes": table.tolist() if table.any() else [],
        "answers": [Proportion(int((labels == label).sum()), _SAMPLED) for label in Label],
    }
    headline = _headline(verifier, evidence, [*_remarks(verifier, subject.header), *runs.remarks])
    caption = "The verifier's labels over one plane of starts. They are its answers, not outcomes."
    pictures = [Pictures(caption, [slice_figure(verifier)])]
    code = ["rollout", "success", "failure"]
    return Page("verifier", headline, evidence, code, runs.logs.entries, pictures, values)


def _headline(verifier: Verifier, evidence: Evidence, remarks: list[str]) -> Headline:
    guarantee = verifier.guarantee
    succ, fail, *_ = verifier.claims
    confidence = f"with {exactly(guarantee.confidence)} confidence"
    headline = evidence.headline(
        f"Among starts drawn as the calibration starts were, at most "
        f"{exactly(guarantee.false_succ)} of those that it labels Succ do not succeed, "
        f"{confidence}{scope(verifier.cells)}.",
        remarks=remarks,
    )
    if fail.certified:
        also = f"at most {exactly(guarantee.false_fail)} of its Fail labels are wrong, {confidence}"
        headline = headline._replace(also=f"There is a second claim, of its own: {also}.")
    if succ.certified:
        return headline
    title = "No success is certified." if fail.certified else "Nothing is certified."
    if headline.tone == "bad":
        title = f"{title} {headline.title}"
    claim = "None of success: no start is labelled Succ."
    return headline._replace(tone="bad", title=title, claim=claim)


def _remarks(verifier: Verifier, header: dict[str, Any]) -> Iterator[str]:
    if np.isinf(verifier.certificate.threshold):
        yield f"{verifier.summary()}."
        return
    for claim in verifier.claims:
        place = f"For {claim.where}: " * bool(claim.where)
        if not claim.certified:
            yield f"{place}{claim.sentence}."
        elif claim.only_at_the_ends and not verifier.cells.logged:
            name = claim.label.name.title()
            yield f"{place}{name} is not certified at every value: some were worse than the ends."
    if "certificate" in header:
        is_stored = certificate_of_succ_alone(header["certificate"]) == verifier.certificate
    else:
        is_stored = not header or header["certificates"] == json.loads(
            json.dumps(verifier.certificates)
        )
    if not is_stored:
        yield "The file was calibrated again for this task as it was loaded. This page is of that."


def _counts(verifier: Verifier, runs: _Judged, where: str) -> Iterator[tuple[str, Count]]:
    """Each claim's, after its label. With constants, a query that gives them has its own claims."""
    guarantee = verifier.guarantee
    outcomes = runs.outcomes
    is_open = ~verifier.black_box.starts_failed(runs.measured)
    queries = {"": None, ", given the constants": runs.constants}
    for given, constants in [*queries.items()][: 1 + (len(verifier.cells) > 1)]:
        answer = verifier.query(runs.measured, constants)
        for label in (Label.SUCC, Label.FAIL):
            if any(claim.certified for claim in verifier.claims if claim.label == label):
                right = outcomes[(answer.labels == label) & is_open] == label
                held = Proportion(int(right.sum()), len(right))
                name = label.name.title()
                what = f"{name} labels{given}{',' * bool(given)} were right"
                rate = guarantee.test(label).rate
                is_part = label == Label.FAIL or bool(given)
                yield (
                    f"{name} was right{given}",
                    Count(what, held, rate, where=where, is_part=is_part),
                )
        if not given:
            held = Proportion(
                int(answer.sets[np.arange(len(outcomes)), outcomes].sum()), len(outcomes)
            )
            scores = verifier.certificate.count
            count = Count("sets held the outcome", held, guarantee.alpha, scores, where, True)
            yield "The set held the outcome", count


def _ends(verifier: Verifier, paths: list[Array]) -> Array:
    black_box = verifier.black_box.extended
    ends = [path[-1] for path in black_box.until_failure(paths)]
    return np.reshape(ends, (-1, len(black_box.spec.state)))


def _origin(verifier: Verifier, episodes: list[Episode]) -> Origin:
    """A file keeps its calibration starts, some training starts, and where some of those ended."""
    spec = verifier.black_box.spec
    paths = [path for _, path in episodes]
    terminal = verifier.model.estimator.terminal_states.states
    ends, copies = np.unique(terminal, axis=0, return_counts=True)
    if origin_of(_ends(verifier, paths), ends[copies == 1], 0) is Origin.USED:
        return Origin.USED
    sets = filter(None, (verifier.calibration_set, verifier.chosen))
    calibrated = [runs.starts[:, : len(spec.state)] for runs in sets]
    kept, firsts = (
        np.unique(wrap(starts, spec.is_angle), axis=0)
        for starts in (
            np.vstack([*calibrated, verifier.model.starts.anchors]),
            beginnings(spec, paths)[0],
        )
    )
    return origin_of(firsts, kept, len(kept))
