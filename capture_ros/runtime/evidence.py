"""What tests on whole missions found, for each setting of one knob."""

from pydantic import Field, model_validator

from capture_ros.conformal.binomial import Proportion
from capture_ros.conformal.certifying import RateTest
from capture_ros.files.schema import Alpha, Finite, NonNegative, Schema


class Trial(Schema):
    """The missions that one setting was tested on.

    Attributes:
        value: The knob's, or None if there is no knob.
        episodes: How many were run.
        failures: How many did not succeed, with the time-outs.
        timeouts: How many of those ran out of time.
        seconds: The mean time of those that succeeded, if that is known.
        confidence: Of its test. It is over the certificate's where two sequences share the risk.
        failed_seeds: The seeds of the first few simulated failures.
    """

    value: Finite | None = None
    episodes: int = Field(ge=0)
    failures: int = Field(ge=0)
    timeouts: int = Field(default=0, ge=0)
    seconds: NonNegative | None = None
    confidence: Alpha
    failed_seeds: tuple[int, ...] = ()

    @model_validator(mode="after")
    def _counts_agree(self) -> "Trial":
        if not self.timeouts <= self.failures <= self.episodes:
            raise ValueError("its counts do not agree")
        return self

    @property
    def failed(self) -> Proportion:
        """The failures among the episodes."""
        return Proportion(self.failures, self.episodes)


class Evidence(Schema):
    """Every setting that was tested, and the best of them.

    Attributes:
        failure: The share of missions that may fail.
        confidence: With which that was to be shown.
        anytime: Whether the tests let the user stop after any mission.
        trials: In the order of testing.
        chosen: The index of the quickest that passed; or if none did, of the best bound.
    """

    failure: Alpha
    confidence: Alpha
    anytime: bool = False
    trials: tuple[Trial, ...]
    chosen: int = Field(ge=0)

    @model_validator(mode="after")
    def _chosen_was_tested(self) -> "Evidence":
        if self.chosen >= len(self.trials):
            raise ValueError("chosen: is none of the trials")
        return self

    @property
    def best(self) -> Trial:
        """The trial that is `chosen`."""
        return self.trials[self.chosen]

    @property
    def certified(self) -> bool:
        """Whether the `best` setting fails no more often than was asked."""
        return self.test(self.best).passes(self.best.failed)

    @property
    def bound(self) -> float:
        """The upper bound on how often the `best` setting fails, from its own missions."""
        return self.test(self.best).bound(self.best.failed)

    def test(self, trial: Trial) -> RateTest:
        """The test that a `trial` took."""
        return RateTest(self.failure, trial.confidence, self.anytime)

    def clean_runs_needed(self, trial: Trial) -> int | None:
        """How many more successes in a row would certify a `trial`; None for a fixed count."""
        if not self.anytime:
            return None
        return max(self.test(trial).needed(trial.failures) - trial.episodes, 0)
