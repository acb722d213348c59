"""The page of a mission's certificate."""

from collections.abc import Iterator
from typing import Any

from capture_ros.certify import MissionCertificate, Trial
from capture_ros.certify.outcomes import outcome_evidence, read_outcomes
from capture_ros.certify.search import Goal
from capture_ros.conformal import Proportion
from capture_ros.reports.evidence import Count, Evidence, Headline, Reading, Tone, quoted
from capture_ros.reports.page import Group, Page, Pictures, Row, Subject, panels
from capture_ros.reports.wording import exactly, plural
from capture_ros.tasks import Task
from capture_ros.viz.mission_plot import Setting, draw_failures, draw_times

_CODE = ("model", "space", "plant", "mission", "rollout", "success", "failure")


def certificate_page(subject: Subject, certificate: MissionCertificate) -> Page:
    """The page on a `subject`'s `certificate`. Its logs are tables of outcomes."""
    evidence = Evidence()
    inputs = []
    rows = []
    for entry, source in subject.logs:
        entry = entry._replace(role=entry.role.replace("Log", "Outcomes"))
        if subject.were_fitted or certificate.table in entry.digests.values():
            inputs.append(entry._replace(note="The missions that were tested."))
            continue
        succeeded = _successes(certificate, source)
        is_test = certificate.source == "simulation"  # a table from hardware may have only grown
        count = Count(
            "the robot succeeded", succeeded, certificate.failure, where=entry.name, is_test=is_test
        )
        rows.append(Row(entry.name, evidence.add(count)))
        note = " It may include those that were tested." * (not is_test)
        inputs.append(entry._replace(note=f"{plural(succeeded.count, 'mission')}.{note}"))
    tested = [_setting(certificate, trial) for trial in certificate.trials]
    values = {
        "certificate": certificate,
        "trials": [*zip(certificate.trials, tested, strict=True)],
        "groups": [Group("Further missions", rows)] if rows else [],
    }
    headline = _headline(certificate, subject.task, evidence)
    pictures = [_pictures(certificate, tested)]
    return Page("certificate", headline, evidence, _CODE, inputs, pictures, values)


def _headline(certificate: MissionCertificate, task: Task, evidence: Evidence) -> Headline:
    remarks = [f"{count}." for count in evidence.counts if count.held.count and count.is_test]
    tone: Tone = "good"
    title = "Certified on hardware."
    if not certificate.certified:
        tone, title = "bad", f"Nothing is certified at {exactly(certificate.failure)}."
        if needed := certificate.clean_runs_needed(certificate.best):
            remarks.append(f"It would take {needed:,} more without a failure.")
    elif certificate.source == "simulation":
        tone, title = "caution", "Certified in simulation only."
        remarks.append("A real robot may fail more often than its simulator.")
    readings = {count: evidence.reading(count) for count in evidence.counts}
    under = (Reading.CONTRADICTS, Reading.SHORT, Reading.JUST_UNDER)
    against = [count for count, reading in readings.items() if reading in under]
    if against and certificate.certified:
        verb = "contradict" if Reading.CONTRADICTS in readings.values() else "cast doubt on"
        tone, title, remarks = "bad", f"Further missions {verb} the claim.", quoted(against)
    if changes := [*certificate.tested.differences(task), *_edits(certificate)]:
        tone, title = "bad", "What is here now is not what was tested. " + title * (tone == "bad")
        remarks = [*(f"The claim is void here: {change}." for change in changes), *remarks]
    return Headline(tone, title.strip(), f"{certificate.claim()}.", remarks)


def _edits(certificate: MissionCertificate) -> Iterator[str]:
    """Parameters of the file that are not as tested. A new one can only be an entry of a group."""
    tested = certificate.tested
    for node, own in tested.settings.items():
        given = certificate.parameters.get(node, own)
        values = {key: value for key, value in given.items() if key in own or "." in key}
        values |= {"map": own["map"]} if "map" in own else {}  # a path there, and a digest here
        yield from (f"the {node}'s {one}" for one in tested.other_settings(node, values))


def _successes(certificate: MissionCertificate, source: Any) -> Proportion:
    """In a table of outcomes. If that has the knob, only the certified setting's rows count."""
    goal = Goal(failure=certificate.failure)
    table = read_outcomes(source)
    trial = outcome_evidence(table, "", goal).best
    if certificate.knob and certificate.knob in table:
        chosen = table.numbers([certificate.knob])[:, 0] == certificate.best.value
        if not chosen.any():
            return Proportion(0, 0)
        table = read_outcomes({"outcome": table.column("outcome")[chosen].tolist()})
        trial = outcome_evidence(table, "", goal).best
    return Proportion(trial.episodes - trial.failures, trial.episodes)


def _setting(certificate: MissionCertificate, trial: Trial) -> Setting:
    test = certificate.test(trial)
    failed = trial.failed
    name = "as it is" if trial.value is None else f"{trial.value:g}"
    return Setting(name, failed.share or 0, test.bound(failed), trial.seconds, test.passes(failed))


def _pictures(certificate: MissionCertificate, tested: list[Setting]) -> Pictures:
    knob = certificate.knob
    figures = panels(1, lambda axes: draw_failures(axes[0], tested, certificate.failure, knob))
    if len(tested) > 1 and any(one.seconds for one in tested):
        figures += panels(1, lambda axes: draw_times(axes[0], tested, knob))
    caption = "Each setting, in the order of testing. One passes if its bound is under the line."
    return Pictures(caption, figures)
