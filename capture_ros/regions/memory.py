"""How many samples to roll out at once, so that memory stays bounded whatever the sizes."""

from capture_ros.errors import InputError
from capture_ros.regions.system import System

_MAX_BATCH_VALUES = 80_000_000  # in a batch that cannot be divided: 640 MB
_MAX_CHUNK_VALUES = 8_000_000
_MAX_CHUNK_SAMPLES = 4096
_OVERHEAD = 4  # a mean, features and scales take about as much memory as this many particles


def _values_per_sample(system: System, steps: int, particles: int) -> int:
    return steps * (len(system.spec.state) * (particles + _OVERHEAD) + len(system.spec.action))


def chunk_size(system: System, steps: int, particles: int) -> int:
    """How many samples of `system` to roll out at a time, with so many `steps` and `particles`."""
    fitting = _MAX_CHUNK_VALUES // _values_per_sample(system, steps, particles)
    return min(max(fitting, 1), _MAX_CHUNK_SAMPLES)


def require_memory(system: System, samples: int, steps: int, particles: int) -> None:
    """Check a batch of so many `samples`, `steps` and `particles` of `system`.

    Raises:
        InputError: It would take over 640 MB.
    """
    limit = _MAX_BATCH_VALUES // _values_per_sample(system, steps, particles)
    if samples > limit:
        raise InputError(
            f"{samples:,} samples of {steps} steps, {particles} particles and "
            f"{len(system.spec.state)} states take too much memory; "
            f"ask for at most {limit:,} at once"
        )
