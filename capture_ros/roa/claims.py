"""A verifier's certificates in words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from capture_ros.conformal import Proportion, scores_needed
from capture_ros.roa.calibration import Calibration
from capture_ros.roa.certificate import CONFIDENT, Certificate, Evidence, loosest_level
from capture_ros.trajectories.black_box import Label
from capture_ros.trajectories.constants import WHOLE_RANGE


class Claim(NamedTuple):
    """What is certified of one label, in one cell of the constants' range.

    Attributes:
        label: Succ or Fail.
        where: The cell, as "mass 0.7 to 1.3"; empty for a task with no constants.
        certified: Whether the guarantee's rate holds for every such label that is given.
        wrong: The calibration starts with that label, and how many had another outcome. The test
            may have stopped on seeing those, so an interval from them is only a description.
        only_at_the_ends: Whether the rate cannot be claimed for every value between the corners.
        sentence: The claim; or why there is none, and what to do about it.
    """

    label: Label
    where: str
    certified: bool
    wrong: Proportion
    only_at_the_ends: bool
    sentence: str


def claims_of(calibration: Calibration, certificates: Sequence[Certificate]) -> list[Claim]:
    """The two claims of each of the `certificates` that a `calibration` gave."""
    return [
        _claim(calibration, cell, certificate.threshold, label, evidence)
        if evidence
        else _unchecked_fail(calibration)
        for cell, certificate in enumerate(certificates)
        for label, evidence in zip(CONFIDENT, (certificate.succ, certificate.fail), strict=True)
    ]


def summary_of(calibration: Calibration, whole: Certificate, claims: list[Claim]) -> str:
    """The `claims` of a `calibration`, whose certificate for the whole range is `whole`."""
    alpha = calibration.guarantee.alpha
    cells = calibration.cells
    if np.isinf(whole.threshold):
        where = " at each corner of the constants" if cells.logged and cells.ranges else ""
        return (
            f"Every answer is Uncertain: alpha = {alpha:g} needs at least {scores_needed(alpha)} "
            f"calibration rollouts{where}, and there are {whole.count}"
        )
    sentences = [f"Sets hold the outcome with probability {1 - alpha:.4g}"]
    sentences += [claim.sentence for claim in claims[: len(CONFIDENT)]]
    if cells.ranges:
        sentences.append(_scope(calibration, claims))
    sentences += [
        f"No {claim.label.name.title()} label is certified for {claim.where}"
        for claim in claims[len(CONFIDENT) :]
        if not claim.certified
    ]
    return ". ".join(sentences)


def _scope(calibration: Calibration, claims: list[Claim]) -> str:
    cells = calibration.cells
    ends = f"That is for {cells.describe(WHOLE_RANGE)}, at each end"
    if cells.logged:
        return f"{ends}; no logged run tests the values between"
    if len(cells) > 1:
        ends += f", and likewise for each of {len(cells) - 1} cells, which answer given values"
    text = f"{ends}. It holds for a random value between the ends"
    contradicted = [
        f"{claim.label.name.title()} at {claim.where}"
        for claim in claims
        if claim.certified and claim.only_at_the_ends
    ]
    if contradicted:
        where = "; ".join(contradicted)
        return f"{text}, but not for every one where some runs were worse between them: {where}"
    return f"{text}, and for every one if an outcome is worst at an end, as it was in calibration"


def _claim(
    calibration: Calibration, cell: int, threshold: float, label: Label, evidence: Evidence
) -> Claim:
    cells = calibration.cells
    test = calibration.guarantee.test(label)
    name = label.name.title()
    certified = evidence.level < np.inf
    if certified:
        sentence = (
            f"At most {test.rate:.3g} of {name} labels are wrong, with confidence "
            f"{test.confidence:.4g} ({evidence.wrong} of {evidence.count:,} were in calibration)"
        )
    else:
        why_not = _why_not(calibration, threshold, label, evidence)
        sentence = f"No {name} label is certified: {why_not}"
    only_at_the_ends = bool(cells.ranges) and (cells.logged or evidence.contradictions > 0)
    wrong = Proportion(evidence.wrong, evidence.count)
    return Claim(label, cells.describe(cell), certified, wrong, only_at_the_ends, sentence)


def _unchecked_fail(calibration: Calibration) -> Claim:
    """An older file gives every Fail label. They are certified if its runs pass them all."""
    threshold, _, _, fail = calibration.at_a_fixed_count()[WHOLE_RANGE]
    assert fail
    claim = _claim(calibration, WHOLE_RANGE, threshold, Label.FAIL, fail)
    if fail.level <= loosest_level(calibration.model, Label.FAIL, threshold):
        return claim
    sentence = "Its Fail labels are held to no rate; fit it again to certify them"
    return claim._replace(certified=False, sentence=sentence)


def _why_not(calibration: Calibration, threshold: float, label: Label, evidence: Evidence) -> str:
    test = calibration.guarantee.test(label)
    _, surest, wrong, _ = evidence
    outcomes = calibration.uniform.outcomes(calibration.black_box)
    ended_so = (outcomes == label).sum()
    verb = ("succeeded", "failed")[label]
    runs = f"{ended_so:,} of the {len(outcomes):,} uniform calibration rollouts {verb}"
    if not ended_so:
        return f"{runs}; check the criteria and the starts" if label == Label.SUCC else runs
    if wrong > test.rate * surest and surest >= test.needed():
        return (
            f"{wrong:,} of the model's {surest:,} surest were wrong in calibration; "
            "give a larger budget, unless noise leaves no outcome sure"
        )
    if max(ended_so, surest) < test.needed():
        return (
            f"that takes {test.needed()} or more right ones among the calibration rollouts. "
            f"{runs}; give more of those"
        )
    if threshold and (not surest or test.passes(Proportion(wrong, surest))):
        return "the model is so often wrong that no set holds it alone; give a larger budget"
    if not surest:
        return f"{runs}, but the model is sure of too few to test; give a larger budget"
    return (
        f"{runs}, but the model is sure of only {surest:,}, with {wrong} wrong. "
        f"That is too few to show that under {test.rate:.3g} are; give more "
        "calibration rollouts, or a larger budget"
    )
