"""The kept exploration logs are what today's plants would give."""

import numpy as np
import pytest
from explored import MARBLE_FIT, MARBLE_HELD_OUT, PEG_FIT, PEG_HELD_OUT

STALE = "a plant has changed; run 'python test/explored.py'"


def repeated_shares(exploration, steps):
    """The shares of the first `steps` that the plant repeats: in free space, and in contact."""
    task = exploration.task()
    kept = exploration.read()
    fresh = exploration.simulate(steps)
    repeated = []
    in_contact = []
    for episode in np.unique(fresh.episodes):
        now = fresh.states[fresh.episodes == episode][1:]
        then = kept.states[kept.episodes == episode][1:]
        for state, kept_state in zip(now, then, strict=False):
            repeated.append(np.abs(state - kept_state).max() <= exploration.resolution)
        both = now[: len(then), task.system.axes]
        in_contact.extend(task.space.locate(both).kinds > 0)
    repeated = np.array(repeated)
    in_contact = np.array(in_contact)
    return repeated[~in_contact].mean(), repeated[in_contact].mean()


@pytest.mark.parametrize(
    ("exploration", "steps"),
    [(MARBLE_FIT, 2200), (MARBLE_HELD_OUT, 200)],  # over 2,000 steps take worker processes
    ids=["fit", "held_out"],
)
def test_the_marble_repeats_its_log(exploration, steps):
    assert min(repeated_shares(exploration, steps)) > 0.95, STALE


def test_the_marbles_log_is_as_long_as_that_of_first_use():
    assert MARBLE_FIT.steps == MARBLE_FIT.task().spec.exploration


@pytest.mark.parametrize("exploration", [PEG_FIT, PEG_HELD_OUT], ids=["fit", "held_out"])
def test_the_peg_repeats_its_log(exploration):
    """Its contacts magnify another processor's rounding, so that some episodes part ways."""
    assert min(repeated_shares(exploration, 150)) > 0.25, STALE
