import json

import numpy as np
import pytest
from conftest import PUCK, TEST, edited_task

from capture_ros.bands import load_bands
from capture_ros.errors import InputError
from capture_ros.files.archive import pack, unpack
from capture_ros.regions import fit_regions, load_regions
from capture_ros.regions.storage import FORMAT, decode_regions, encode_regions
from capture_ros.roa import load_verifier
from capture_ros.tasks import load_task


def edited_puck(folder, name, old, new):
    return edited_task(folder / "puck", PUCK, (name, old, new)).system


def test_a_file_opens_whole(puck, puck_files):
    assert encode_regions(load_regions(puck_files[1], puck.system)) == puck_files[1].read_bytes()


def test_format_version_1_opens_and_answers_as_it_did():
    predictor = load_regions(
        TEST / "data/format_1/fitted.npz", load_task(TEST / "data/format_1/task.yaml").system
    )
    region = predictor.region([0.5, 0.0], [[1.0], [1.0]], np.random.default_rng(0))
    expected = json.loads((TEST / "data/format_1/answer.json").read_text())
    assert np.ravel([*region.bounds()]) == pytest.approx(expected["bounds"])
    assert region.thresholds == pytest.approx(expected["thresholds"])


def test_the_grouping_is_kept_and_never_invented(puck, puck_files):
    predictor = load_regions(puck_files[1], puck.system)
    factors = np.ones((1, *predictor.calibration.counts.shape))
    assert predictor.at_alpha(0.2).widened(factors).calibration.grouping == "local"
    system = load_task(TEST / "data/format_1/task.yaml").system
    released = load_regions(TEST / "data/format_1/fitted.npz", system)
    assert decode_regions(encode_regions(released), system, "").calibration.grouping is None


def test_the_same_seed_gives_the_same_bytes(puck, puck_log, puck_files):
    again = fit_regions(puck.system, puck_log, np.random.default_rng(0), steps=3)
    assert encode_regions(again) == puck_files[1].read_bytes()


@pytest.mark.parametrize(
    ("name", "old", "new", "part"),
    [
        ("task.yaml", "period: 0.05", "period: 0.1", "period"),
        ("task.yaml", "[x, y, vx, vy]", "[x, y, vy, vx]", "state"),
        ("task.yaml", "[0, 0.6]", "[0, 0.7]", "space"),
        ("puck.py", "normal(0, 0.3, actions", "normal(0, 0.5, actions", "model"),
    ],
)
def test_another_task_is_refused(tmp_path, puck_files, name, old, new, part):
    with pytest.raises(InputError, match=f"puck.npz.*another task, whose {part} differs"):
        load_regions(puck_files[1], edited_puck(tmp_path, name, old, new))


def test_a_moved_task_with_a_new_comment_is_the_same_task(tmp_path, puck_files):
    system = edited_puck(tmp_path, "puck.py", "import numpy", "# a comment\nimport numpy")
    assert load_regions(puck_files[1], system).calibration.steps == 3


def test_a_newer_format_is_refused(puck):
    with pytest.raises(InputError, match="new.npz.*version 3.*upgrade"):
        decode_regions(pack(FORMAT, 3, {}, {}), puck.system, "new.npz")


@pytest.mark.parametrize(
    "change",
    [
        lambda arrays: arrays.update({"0/children": arrays["0/children"] + 10**6}),
        lambda arrays: arrays.update({"0/scores": arrays["0/scores"][::-1]}),
        lambda arrays: arrays.pop("0/scale"),
    ],
)
def test_wrong_arrays_are_refused_whatever_the_checksum(puck, puck_files, change):
    header, arrays = unpack(puck_files[1].read_bytes(), FORMAT, 2, "")
    change(arrays)
    with pytest.raises(InputError, match="bad.npz.*damaged"):
        decode_regions(pack(FORMAT, 2, header, arrays), puck.system, "bad.npz")


@pytest.mark.parametrize(("version", "forms"), [(1, ("spectral", "published")), (2, ("spectral",))])
def test_verifiers_and_bands_of_each_format_answer_as_they_did(version, forms):
    folder = TEST / f"data/format_{version}/closed_loop"
    box = load_task(folder / "task.yaml").black_box
    expected = json.loads((folder / "answer.json").read_text())
    verifier = load_verifier(folder / "roa.npz", box)
    assert verifier.query(expected["states"]).labels.tolist() == expected["labels"]
    threshold, count, succ, _ = verifier.certificate
    assert [threshold, succ.level, count, succ.count, succ.wrong] == expected["certificate"]
    for form in forms:
        band = load_bands(folder / f"{form}.npz", box).band(expected["states"][0])
        assert band.upper[30] == pytest.approx(expected[form], abs=1e-4)
