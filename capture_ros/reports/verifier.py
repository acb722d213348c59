"""The page of a verifier."""

from functools import partial

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.conformal import Proportion
from capture_ros.reports.evidence import NEW, Count, Evidence, Headline
from capture_ros.reports.page import Group, Page, Pictures, Row, Subject
from capture_ros.reports.runs import SAMPLED, LoggedRuns, first_states, start_ranges
from capture_ros.reports.traces import Origin, origin_of
from capture_ros.reports.wording import exactly
from capture_ros.roa import Label, Verifier
from capture_ros.trajectories.logged import Episode
from capture_ros.viz.roa_plot import slice_figure


def verifier_page(subject: Subject, verifier: Verifier) -> Page:
    """The page on a `subject`'s `verifier`."""
    guarantee = verifier.guarantee
    certificate = verifier.certificate
    starts = verifier.model.starts
    runs = LoggedRuns(subject, starts, True, partial(_origin, verifier))
    rng = np.random.default_rng(subject.seed)
    evidence = Evidence()
    groups = []
    outcomes = None
    for title, where, paths in runs.sets():
        table, sets = _outcomes(verifier, paths, rng)
        succ = Proportion(int(table[Label.SUCC, Label.SUCC]), int(table[Label.SUCC].sum()))
        counts = {
            "A Succ label was right": Count(
                "Succ labels were right", succ, guarantee.false_succ, where=where
            ),
            "The set held the outcome": Count(
                "sets held the outcome", sets, guarantee.alpha, certificate.count, where
            ),
        }
        groups.append(
            Group(title, [Row(label, evidence.add(one)) for label, one in counts.items()])
        )
        if where == NEW:
            outcomes = table.tolist()

    claim = (
        "Among starts drawn as the calibration starts were, at most "
        f"{exactly(guarantee.false_succ)} of those that it labels Succ do not succeed, with "
        f"{exactly(guarantee.confidence)} confidence."
    )
    headline = evidence.headline(claim, remarks=runs.remarks)
    if np.isinf(certificate.succ.level):
        claim = "None of success: no start is labelled Succ."
        remarks = [f"{verifier.summary()}.", *headline.remarks]
        headline = Headline("bad", "Nothing is certified.", claim, remarks)

    labels = verifier.query(starts.sample(SAMPLED, rng)).labels
    values = {
        "verifier": verifier,
        "spec": verifier.black_box.spec,
        "starts": starts,
        "ranges": [*start_ranges(starts)],
        "groups": groups,
        "outcomes": outcomes,
        "wrong": verifier.claims[Label.SUCC].wrong,
        "answers": [Proportion(int((labels == label).sum()), SAMPLED) for label in Label],
    }
    caption = "The verifier's labels over one plane of starts. They are its answers, not outcomes."
    pictures = [Pictures(caption, [slice_figure(verifier)])]
    code = ["rollout", "success", "failure"]
    return Page("verifier", headline, evidence, code, runs.logs.entries, pictures, values)


def _origin(verifier: Verifier, episodes: list[Episode]) -> Origin:
    """A file keeps its calibration starts, some training starts, and where some of those ended."""
    black_box = verifier.black_box
    spec = black_box.spec
    paths = black_box.until_failure([path for _, path in episodes])
    ends, copies = np.unique(
        verifier.model.estimator.terminal_states.states, axis=0, return_counts=True
    )
    if origin_of(np.array([path[-1] for path in paths]), ends[copies == 1], 0) is Origin.USED:
        return Origin.USED
    kept = np.vstack([verifier.calibration_set.starts, verifier.model.starts.anchors])
    firsts = first_states(paths, len(spec.state))
    return origin_of(wrap(firsts, spec.is_angle), wrap(kept, spec.is_angle), len(kept))


def _outcomes(
    verifier: Verifier, paths: list[Array], rng: np.random.Generator
) -> tuple[Array, Proportion]:
    """The counts (3, 3) of `paths` by label and outcome, and how many sets held the outcome."""
    black_box = verifier.black_box
    size = len(black_box.spec.state)
    measured = black_box.measured(first_states(paths, size), rng)
    inside = verifier.model.starts.contains(measured)
    table = np.zeros((len(Label), len(Label)), int)
    if not inside.any():
        return table, Proportion(0, 0)
    truth = black_box.labels(
        np.array([path[-1] for path in black_box.until_failure(paths)])[inside]
    )
    answer = verifier.query(measured[inside])
    np.add.at(table, (answer.labels, truth), 1)
    return table, Proportion(int(answer.sets[np.arange(len(truth)), truth].sum()), len(truth))
