"""Each reader with a sample to damage. A reader may accept a file or refuse it, and nothing else.

With atheris installed, `python test/fuzzing.py READER SECONDS` searches for one that does neither.
"""

import io
import json
import logging
import sys
import tempfile
from contextlib import nullcontext, suppress
from functools import cache, partial
from pathlib import Path

import numpy as np

if __name__ == "__main__":
    import atheris

with atheris.instrument_imports(["capture_ros.files"]) if __name__ == "__main__" else nullcontext():
    from capture_ros.bands import Checker, load_bands
    from capture_ros.errors import InputError
    from capture_ros.files.archive import pack
    from capture_ros.files.log_files import read_logs
    from capture_ros.files.params_file import CONFIG, read_params
    from capture_ros.regions import load_regions
    from capture_ros.roa import load_verifier
    from capture_ros.robots.labyrinth.maze_file import read_maze
    from capture_ros.tasks import load_task
    from capture_ros.tasks.task_file import read_task_file

STORED = Path(__file__).parent / "data/format_1"
_VALUES = [None, -1, 0, 1e300, 10**12, float("nan"), "x", [], {}, [1], True]
_PIECES = [
    b",",
    b";",
    b'"',
    b"\n",
    b"\0",
    b"\xff",
    b"-",
    b": ",
    b"[",
    b"&a ",
    b"*a",
    b"e999",
    b"!!",
]


@cache
def task(folder=""):
    return load_task(STORED / folder / "task.yaml")


def _log(path):
    log = read_logs([path], task().spec)
    assert np.isfinite(log.states).all() and np.isfinite(log.actions).all()


def _regions(path, folder=""):
    predictor = load_regions(path, task(folder).system)
    region = predictor.region([0.5, 0], [1], np.random.default_rng(0))
    assert (region.thresholds >= 0).all() and np.isfinite(region.particles).all()


def _roa(path):
    answer = load_verifier(path, task("closed_loop").black_box).query([[0, 0], [0.9, 1.9]])
    assert np.isfinite(answer.probabilities).all()


def _bands(path):
    checker = Checker(load_bands(path, task("closed_loop").black_box))
    band = checker.check([0.1, 0.5]).band
    checker.predictor.control_points(band)
    assert (band.tube >= 0).all()


READERS = {
    "csv": (_log, STORED / "log.csv"),
    "parquet": (_log, STORED / "log.parquet"),
    "bag": (_log, STORED / "log.mcap"),
    "task": (read_task_file, load_task("quadrotor").path),
    "topics": (read_task_file, STORED / "learned/task.yaml"),
    "maze": (read_maze, STORED / "maze.yaml"),
    "params": (lambda path: read_params([path]), CONFIG / "labyrinth.yaml"),
    "regions": (_regions, STORED / "fitted.npz"),
    "learned": (partial(_regions, folder="learned"), STORED / "learned/fitted.npz"),
    "roa": (_roa, STORED / "closed_loop/roa.npz"),
    "spectral": (_bands, STORED / "closed_loop/spectral.npz"),
    "published": (_bands, STORED / "closed_loop/published.npz"),
}


def survives(name, data, folder):
    """Whether the reader accepts these contents. A refusal must name the file."""
    read, sample = READERS[name]
    (path := Path(folder, f"damaged{sample.suffix}")).write_bytes(data)
    try:
        read(path)
    except InputError as error:
        assert path.name in str(error), error
        return False
    return True


def damaged_bytes(data, rng):
    """With a few pieces cut out, repeated or put in."""
    for _ in range(rng.integers(1, 4)):
        at, other = rng.integers(len(data) + 1, size=2)
        pieces = [b"", data[other : other + 20], rng.bytes(1), _PIECES[other % len(_PIECES)]]
        piece = pieces[rng.integers(4)]
        data = data[:at] + piece + data[at + rng.choice([0, 1, len(piece), 30]) :]
    return data


def damaged_contents(data, rng):
    """With one array or one entry of its header changed, and a checksum to match."""
    arrays = dict(np.load(io.BytesIO(data)))
    holder = header = json.loads(str(arrays.pop("header")))
    del arrays["checksum"]
    if rng.random() < 0.25:
        while True:
            key = [*holder][rng.integers(len(holder))] if isinstance(holder, dict) else 0
            if not (isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.9):
                break
            holder = holder[key]
        holder[key] = _VALUES[rng.integers(len(_VALUES))]
    else:
        name = rng.choice(sorted(arrays))
        old = np.atleast_1d(arrays.pop(name))
        one = old.copy()
        with suppress(ValueError, OverflowError):
            one.flat[rng.integers(old.size)] = [np.nan, np.inf, -5, 10**9, 0][rng.integers(5)]
        forms = [
            one,
            one,
            one,
            old[:-1],
            old[..., :-1],
            old[:0],
            old[None],
            old.T,
            old[::-1],
            old * 0,
        ]
        forms += [old.astype(form) for form in (str, np.float16, np.int8, complex, bool)]
        if (choice := rng.integers(len(forms) + 1)) < len(forms):
            arrays[name] = forms[choice]
    return pack("", 0, header, arrays)


if __name__ == "__main__":
    reader, seconds = sys.argv[1:]
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        sample = READERS[reader][1]
        (corpus := Path(scratch, "corpus")).mkdir()
        (corpus / "sample").write_bytes(sample.read_bytes())

        def attempt(data):
            if sample.suffix == ".npz":  # a checksum stops nearly all damage to the bytes
                data = damaged_contents(sample.read_bytes(), np.random.default_rng([*data[:32]]))
            survives(reader, data, scratch)

        longest = ["-max_len=32"] * (sample.suffix == ".npz")
        atheris.Setup([sys.argv[0], str(corpus), f"-max_total_time={seconds}", *longest], attempt)
        atheris.Fuzz()
