"""How many samples to roll out at once, so that memory stays bounded whatever the sizes."""

from capture_ros.errors import InputError
from capture_ros.regions.system import System

_MOST_NUMBERS = 80_000_000  # in a batch that cannot be divided
_CHUNK_NUMBERS = 8_000_000
_MOST_SAMPLES = 4096
_BESIDE_PARTICLES = 4  # a mean, features and scales take about as much as so many particles


def _numbers(system: System, steps: int, particles: int) -> int:
    """What one sample takes."""
    return steps * (
        len(system.spec.state) * (particles + _BESIDE_PARTICLES) + len(system.spec.action)
    )


def chunk_size(system: System, steps: int, particles: int) -> int:
    """How many samples to take at a time, of work that can be divided."""
    return min(max(_CHUNK_NUMBERS // _numbers(system, steps, particles), 1), _MOST_SAMPLES)


def require_memory(system: System, samples: int, steps: int, particles: int) -> None:
    """Refuse a batch whose particles would take over 640 MB."""
    if samples > (most := _MOST_NUMBERS // _numbers(system, steps, particles)):
        raise InputError(
            f"{samples:,} samples of {steps} steps, {particles} particles and "
            f"{len(system.spec.state)} states take too much memory; "
            f"ask for at most {most:,} at once"
        )
