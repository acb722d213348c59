"""What the PyBullet plants share. Only plants import this."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any


def _import_quietly() -> Any:
    """PyBullet prints its build date from C when it is imported."""
    sys.stderr.flush()
    saved = os.dup(2)
    with Path(os.devnull).open("w") as sink:
        os.dup2(sink.fileno(), 2)
    try:
        import pybullet
    finally:
        os.dup2(saved, 2)
        os.close(saved)
    return pybullet


pybullet = _import_quietly()


class World:
    """A headless physics server of its own, whose methods are PyBullet's functions."""

    def __init__(self) -> None:
        self._client = pybullet.connect(pybullet.DIRECT)

    def __del__(self) -> None:
        if pybullet is not None and pybullet.isConnected(self._client):
            pybullet.disconnect(self._client)

    def __getattr__(self, name: str) -> Any:
        bound = partial(getattr(pybullet, name), physicsClientId=self._client)
        setattr(self, name, bound)
        return bound

    def reset(self, contact_breaking_threshold: float = 0.02, **parameters: Any) -> None:
        """Remove every body, and set the physics engine's `parameters`, so that runs repeat.

        Bullet keeps one `contact_breaking_threshold` for the whole process. So it is always set,
        by default to Bullet's own, or an episode would depend on which robot ran before it.
        """
        self.resetSimulation()
        self.setPhysicsEngineParameter(
            contactBreakingThreshold=contact_breaking_threshold,
            deterministicOverlappingPairs=1,
            enableFileCaching=0,
            **parameters,
        )

    def load_urdf_text(self, text: str, **options: Any) -> int:
        """Load a robot from URDF `text`, with the `options` of `loadURDF`, and return its id."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "robot.urdf")
            path.write_text(text)
            return int(self.loadURDF(str(path), **options))
