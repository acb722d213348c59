"""Running where nothing can be written, and how kernels are cached and threaded.

Root may write anywhere, so a folder is made unusable by putting a file in its way.
"""

import os
import resource
import shutil
import subprocess
import sys
from functools import partial
from unittest import mock

import numba
import pytest
from conftest import PUCK, TEST, edited_task

from capture_ros import crew
from capture_ros.caches import spare_cache
from capture_ros.tasks.first_use import cache_folder, calibrated

CALLEE = """
from capture_ros.arrays import kernel

@kernel
def number():
    return {}
"""
CALLER = """
from capture_ros.arrays import kernel
from kernels.callee import number

@kernel
def twice():
    return 2 * number()

print(twice(), "cached" if twice.stats.cache_hits else "compiled")
"""
OPEN_A_FIT = """
from capture_ros.regions import load_regions
from capture_ros.tasks import load_task

load_regions("fitted.npz", load_task("task.yaml").system)
print("opened")
"""


def python(*arguments, cwd=None, most_bytes=None, **variables):
    """What a new interpreter prints. It can write no file of over `most_bytes`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    done = subprocess.run(
        [sys.executable, "-B", *map(str, arguments)],
        cwd=cwd,
        env=kept | {name: str(value) for name, value in variables.items()},
        preexec_fn=None if most_bytes is None else limit,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def kernels(tmp_path):
    """Runs a kernel that calls one in another file."""
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels/callee.py").write_text(CALLEE.format(1))
    (tmp_path / "kernels/caller.py").write_text(CALLER)
    return partial(python, "-c", "import kernels.caller", cwd=tmp_path)


def test_a_kernel_is_cached_with_a_read_only_install_and_home(kernels, tmp_path):
    (tmp_path / "kernels/__pycache__").touch()
    read_only = {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull, "TMPDIR": tmp_path}
    assert [kernels(**read_only) for _ in range(2)] == ["2 compiled", "2 cached"]
    assert kernels(most_bytes=0, **read_only) == "2 compiled"  # with no temporary folder either


def test_a_cached_kernel_runs_without_the_compilers_imports():
    program = (
        "import sys; from capture_ros.arrays import wrapped;"
        "print(round(wrapped(7.0), 3), 'numba.np.linalg' in sys.modules)"
    )
    python("-c", program)
    assert python("-c", program) == "0.717 False"


def test_no_stale_kernel_runs_after_an_upgrade_on_a_full_disk(kernels, tmp_path):
    assert kernels() == "2 compiled"
    (tmp_path / "kernels/callee.py").write_text(CALLEE.format(10))
    assert kernels(most_bytes=2500) == "20 compiled"  # room for an index, but not for a kernel
    assert kernels() == "20 compiled"
    for path in tmp_path.glob("kernels/__pycache__/*.nb?"):
        path.write_bytes(path.read_bytes()[:40])
    assert [kernels() for _ in range(2)] == ["20 compiled", "20 cached"]


def test_a_good_file_is_not_called_damaged_when_the_kernel_cache_is_full(tmp_path):
    full = {"most_bytes": 100, "NUMBA_CACHE_DIR": tmp_path}
    assert python("-c", OPEN_A_FIT, cwd=TEST / "data/format_1", **full) == "opened"
    assert any(tmp_path.iterdir()) and not any(tmp_path.rglob("*.nbc"))


def test_somebody_elses_folder_is_no_spare_cache(tmp_path):
    with mock.patch("tempfile.tempdir", str(tmp_path)):
        spare_cache().chmod(0o777)
        assert spare_cache() is None


def test_calibration_needs_no_writable_home(tmp_path, monkeypatch):
    task = edited_task(
        tmp_path / "puck", PUCK, ("task.yaml", "plant:", "exploration: 2000\nplant:")
    )
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    first = calibrated(task, "one-step").calibration.scale
    folder = cache_folder(task)
    (fitted,) = folder.glob("*.npz")
    assert folder.is_relative_to(tmp_path)
    fitted.unlink()
    fitted.mkdir()  # now the fit cannot be kept either
    assert calibrated(task, "one-step").calibration.scale == pytest.approx(first, rel=0.01)


def test_run_keeps_its_environment_elsewhere_for_a_read_only_checkout(tmp_path):
    """An interpreter that does not exist stops it once it has chosen."""
    checkout = tmp_path / "checkout"
    shutil.copytree(TEST.parent / "requirements", checkout / "requirements")
    for name in ("run", ".python-version"):
        shutil.copy(TEST.parent / name, checkout)
    (checkout / ".run").touch()
    for cache, chosen in ((tmp_path, "capture_ros"), (os.devnull, f"capture_ros-{os.getuid()}")):
        own = {"PYTHON": "absent", "XDG_CACHE_HOME": str(cache), "TMPDIR": str(tmp_path)}
        done = subprocess.run(
            checkout / "run", env=os.environ | own, capture_output=True, text=True
        )
        assert done.stderr.startswith("./run: absent is missing")
        assert [*tmp_path.glob(f"{chosen}/run-*/*-absent")]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, numba may have no OpenMP")
def test_threads_are_openmps_unless_the_user_chooses():
    program = (
        "import capture_ros.arrays, numba; numba.get_num_threads();"
        "print(numba.threading_layer(), numba.config.THREADING_LAYER_PRIORITY[0])"
    )
    assert python("-c", program) == "omp omp"
    assert python("-c", program, NUMBA_THREADING_LAYER="workqueue") == "workqueue omp"


@pytest.mark.skipif(sys.platform != "linux", reason="it is a setting of GNU OpenMP")
@pytest.mark.parametrize("chosen", [None, "77"])
def test_idle_threads_soon_sleep_and_the_environment_is_left_alone(chosen):
    program = "import capture_ros.arrays, numba, os; numba.get_num_threads(); os.system('env')"
    environment = {key: value for key, value in os.environ.items() if "OMP_" not in key}
    environment |= {"OMP_DISPLAY_ENV": "verbose"} | ({"GOMP_SPINCOUNT": chosen} if chosen else {})
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert f"GOMP_SPINCOUNT = '{chosen or 10_000}'" in done.stderr
    assert ("GOMP_SPINCOUNT" in done.stdout) == bool(chosen)


@pytest.mark.parametrize(
    ("spare", "threads"), [(0.4, 1), (2.5, 2), (2.9, 3), (16, 4), (float("nan"), 4)]
)
def test_a_long_job_takes_only_the_free_cores_and_a_short_one_takes_one(spare, threads):
    clock = mock.Mock(now=0)
    clock.perf_counter = lambda: clock.now

    def with_threads(most, job):
        clock.now += job()
        return most

    with (
        mock.patch.multiple(crew, time=clock, with_threads=with_threads),
        mock.patch.object(crew, "_spare_seconds", side_effect=[0, spare]),
        mock.patch.object(crew.numba.config, "NUMBA_NUM_THREADS", 4),
    ):
        team = crew.Crew()
        sizes = [team.run(lambda s=seconds: s) for seconds in (1, 1e-5, 1e-5)]
    assert sizes == [1, threads, 1]


def test_a_job_that_fails_gives_its_threads_back():
    allowed = numba.get_num_threads()
    assert crew.with_threads(1, numba.get_num_threads) == 1
    with pytest.raises(ZeroDivisionError):
        crew.with_threads(1, divmod, 1, 0)
    assert numba.get_num_threads() == allowed
