import io
import os
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from conftest import PUCK
from fuzzing import READERS, STORED, damaged_bytes, damaged_contents, survives, task

from capture_ros.errors import InputError
from capture_ros.files.log_files import read_logs
from capture_ros.regions import load_regions
from capture_ros.robots.labyrinth.maze_file import read_maze
from capture_ros.trajectories.rollout_cache import RolloutCache

FITTED = [name for name, (_, sample) in READERS.items() if sample.suffix == ".npz"]


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused_by_name(name, rng, tmp_path):
    data = READERS[name][1].read_bytes()
    assert survives(name, data, tmp_path)
    assert not all([survives(name, damaged_bytes(data, rng), tmp_path) for _ in range(60)])  # noqa: C419


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FITTED)
def test_cut_newer_pickled_and_mismatched_fitted_files(name, rng, tmp_path):
    data = READERS[name][1].read_bytes()
    for _ in range(150):
        survives(name, damaged_contents(data, rng), tmp_path)

    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    arrays = dict(np.load(io.BytesIO(data)))
    newer = str(arrays["header"]).replace('"version": 1', '"version": 2')
    refused = [data[:length] for length in (0, *rng.integers(len(data) - 1, size=20))]
    last = [*arrays][-2]
    for change in (
        {"header": np.array(newer)},
        {"extra": np.array([Payload()])},
        {last: arrays[last] + 1},
    ):
        np.savez(buffer := io.BytesIO(), **arrays | change)
        refused.append(buffer.getvalue())
    refused.append(READERS["roa" if name != "roa" else "regions"][1].read_bytes())
    assert not any(survives(name, one, tmp_path) for one in refused)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["task", "maze", "params"])
def test_yaml_that_is_endless_or_has_impossible_values(name, tmp_path):
    swelling = "".join(f"k{i + 1}: &k{i + 1} {{a: *k{i}, b: *k{i}}}\n" for i in range(40))
    for text in ("a: &a {b: *a}", f"k0: &k0 1\n{swelling}", "a: 2020-13-01", "a: " + "[" * 600):
        assert not survives(name, text.encode(), tmp_path)


def test_a_pipe_and_an_archive_that_swells_are_refused_at_once(tmp_path):
    os.mkfifo(tmp_path / "pipe.npz")
    with zipfile.ZipFile(tmp_path / "swollen.npz", "w") as archive:
        archive.writestr("header.npy", b"")
        archive.filelist[0].file_size = 10**9
    for name in ("pipe.npz", "swollen.npz", "nul\0.npz", "x" * 5000):
        with pytest.raises(InputError, match=name[:3]):
            load_regions(tmp_path / name, task().system)


@pytest.mark.parametrize("end", ["kill", "full disk"])
@pytest.mark.parametrize("words", [["collect", "--steps", "200"], ["regions", "fit"]])
def test_a_write_that_is_cut_short_leaves_the_old_file(tmp_path, puck_files, end, words):
    earlier = puck_files["collect" not in words]
    (out := tmp_path / earlier.name).write_bytes(earlier.read_bytes())
    handler = "SIG_DFL" if end == "kill" else "SIG_IGN"
    # The kernel stops the write at 1,000 bytes: with a fatal signal, or else with an error.
    code = f"""
import pathlib, resource, signal
from capture_ros.cli.main import main
def limited(path, mode="r", *rest, real=pathlib.Path.open, **more):
    if mode == "xb":
        signal.signal(signal.SIGXFSZ, signal.{handler})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    return real(path, mode, *rest, **more)
pathlib.Path.open = limited
main()
"""
    inputs = [PUCK] if "collect" in words else [PUCK, puck_files[0]]
    done = subprocess.run(
        [sys.executable, "-c", code, *words, *inputs, "--out", out], capture_output=True
    )
    assert done.returncode == (-signal.SIGXFSZ if end == "kill" else 2), done.stderr
    assert out.read_bytes() == earlier.read_bytes()
    assert end == "kill" or (b"cannot be written" in done.stderr and [*tmp_path.iterdir()] == [out])


def test_any_table_as_people_save_it_reads_as_its_numbers(rng, tmp_path):
    spec, path = task().spec, tmp_path / "log.csv"
    for _ in range(100):
        values = rng.normal(0, 10.0 ** rng.integers(-6, 6), (rng.integers(2, 9), 3))
        order, separator = rng.permutation(3), rng.choice([",", ";", "\t", " | ", ", "])
        header = rng.choice([str.upper, str])(
            separator.join(np.take(spec.state + spec.action, order))
        )
        lines = [separator.join(map(repr, row)) for row in values[:, order].tolist()]
        if "," not in separator and rng.random() < 0.5:
            lines = [line.replace(".", ",") for line in lines]
        lines.insert(rng.integers(len(lines)), "")
        above = [rng.choice(["", "# note", "Run 7"]) for _ in range(rng.integers(3))]
        text = rng.choice(["\n", "\r\n"]).join([*above, header, *lines])
        path.write_bytes(text.encode(rng.choice(["utf-8", "utf-8-sig"])))
        log = read_logs([path], spec)
        assert np.hstack([log.states, log.actions]) == pytest.approx(values, rel=1e-9), text


def test_stored_logs_mazes_and_rollouts_of_format_1_open_whole():
    first, *others = (
        read_logs([READERS[name][1]], task().spec) for name in ("csv", "parquet", "bag")
    )
    assert (first.states.shape, first.runs.max()) == ((12, 2), 1)
    for other in others:
        assert other.states == pytest.approx(first.states)
        assert np.array_equal(other.runs, first.runs)
    assert read_maze(STORED / "maze.yaml").goal == (0.015, 0.035)
    box = task("closed_loop").black_box
    paths = RolloutCache(box, STORED / "closed_loop/rollouts").run("sample", np.zeros((2, 2)))
    assert [path[0].tolist() for path in paths] == [[0.5, 0], [0.5, 1.5]]
