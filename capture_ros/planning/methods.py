"""The built-in risk terms, by name."""

from capture_ros.errors import InputError
from capture_ros.planning.risk import GradedRisk, HitRisk, MarginRisk, RiskTerm

METHODS: dict[str, RiskTerm] = {
    term.name: term
    for term in (
        GradedRisk("capture", adapts=True),
        HitRisk("one-step", steps=1),
        GradedRisk("global", "global"),
        GradedRisk("uncalibrated", "uncalibrated"),
        MarginRisk("margin"),
    )
}


def method_named(name: str) -> RiskTerm:
    """The built-in risk term of this `name`. Raises InputError if there is none."""
    if name not in METHODS:
        raise InputError(f"method: '{name}' is not one of {', '.join(METHODS)}")
    return METHODS[name]
