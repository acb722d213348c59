"""The library from a notebook: tasks as mappings, logs in any form, and the page that says so."""

import ast
import importlib
import inspect
import os
import re
import runpy
import subprocess
import sys
import threading
from functools import partial, reduce
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from closed_loops import CART, Loops, cart_starts
from conftest import PUCK, TEST, blocks

from capture_ros.bands import Obstacle, fit_bands, load_bands, save_bands
from capture_ros.errors import InputError
from capture_ros.files.log_files import read_logs
from capture_ros.files.logs import Log
from capture_ros.files.yaml_file import read_yaml
from capture_ros.regions import BoxSpace, check_coverage, fit_regions, load_regions, save_regions
from capture_ros.regions.storage import encode_regions
from capture_ros.roa import Label, fit_verifier, load_verifier, save_verifier
from capture_ros.tasks import Plant, load_task
from capture_ros.tasks.collect import collect
from capture_ros.trajectories import black_box
from capture_ros.trajectories.logged import read_trajectories
from capture_ros.trajectories.rollout_cache import RolloutCache

PAGE = TEST.parent / "docs/library.md"
PACKAGES = [
    "tasks",
    "regions",
    "roa",
    "bands",
    "planning",
    "world",
    "runtime",
    "certify",
    "reports",
]
SIGNALS = {"state": ["x", "v"], "action": ["u"], "period": 0.05}
SPEC = load_task(SIGNALS).spec
FITS = {
    "roa": (fit_verifier, save_verifier, load_verifier, {"effort": 0.01, "lookahead": False}),
    "bands": (fit_bands, save_bands, load_bands, {"effort": 0.01}),
}


def run_example(index, capsys):
    """The names that the page's example defines, once it has printed what its comment says."""
    code = blocks("library.md", "python")[index]
    lines = code.strip().splitlines()
    assert len(ast.parse(code).body) == len(lines) <= 10
    assert max(map(len, lines)) <= 100 and ";" not in code
    names = {}
    exec(code, names)
    assert capsys.readouterr().out.strip() == lines[-1].partition("  # ")[2]
    return names


def test_the_example_of_regions(capsys, rng):
    regions = run_example(0, capsys)["regions"]
    actions = rng.uniform(-1, 1, (300, 20, 1))
    states = np.insert(rng.normal(0.08 * actions, 0.01), 0, 0, axis=1).cumsum(axis=1)
    assert check_coverage(regions, (states, actions)).overall.share == pytest.approx(0.9, abs=0.025)


def test_the_example_of_a_verifier(capsys):
    starts = np.linspace(-2, 2, 400)
    labels = run_example(1, capsys)["verifier"].query(starts[:, None]).labels
    recovers = np.abs(starts) < 1
    assert recovers[labels == Label.SUCC].mean() >= 0.95
    assert (labels == np.where(recovers, Label.SUCC, Label.FAIL)).mean() > 0.9


def test_the_example_of_bands(capsys, rng):
    names = run_example(2, capsys)
    starts = rng.uniform(-1, 1, (1000, 1))
    bands = names["checker"].predictor.bands(starts)
    truth = names["rollout"](starts)
    inside = ((bands.lower <= truth) & (truth <= bands.upper)).all(axis=(1, 2))
    assert inside.mean() == pytest.approx(0.95, abs=0.04)
    assert np.median(bands.upper - bands.lower) < 0.1


def plain_signature(function):
    """Without `self` and the annotations, and with ... for a default that has no literal."""
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in signature.parameters.items()
        if name != "self"
    ]
    return re.sub(r"<(function .*? at \w+|factory)>", "...", str(inspect.Signature(parameters)))


def test_the_page_lists_the_public_names_with_their_signatures():
    sections = dict(re.findall(r"(?m)^### `(\S+)`\n((?:(?!#).*\n)*)", PAGE.read_text()))
    assert {f"capture_ros.{name}" for name in PACKAGES} <= sections.keys()
    for module_name, table in sections.items():
        module = importlib.import_module(module_name)
        rows = dict(re.findall(r"(?m)^\| `([\w.]+)(.*?)` \| \S", table))
        assert not {*getattr(module, "__all__", ())} - rows.keys(), module_name
        for name, signature in rows.items():
            public = reduce(getattr, name.split("."), module)
            if signature or inspect.isroutine(public):
                assert signature == plain_signature(public), name


def undocumented(body, class_docstring=""):
    """Each public definition that has no docstring, or has an argument that this does not name."""
    for node in body:
        if not isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        docstring = ast.get_docstring(node) or ""
        if node.name == "__init__":
            docstring += class_docstring
        elif node.name.startswith("_"):
            continue
        if not docstring:
            yield node.name
        if isinstance(node, ast.ClassDef):
            yield from (f"{node.name}.{name}" for name in undocumented(node.body, docstring))
        elif not any("app." in ast.unparse(decorator) for decorator in node.decorator_list):
            names = {argument.arg for argument in node.args.args + node.args.kwonlyargs}
            missing = names - {"self", "cls", *re.findall(r"\w+", docstring)}
            yield from (f"{node.name}({name})" for name in sorted(missing))


def test_every_public_docstring_names_its_arguments():
    # A command's arguments have their own help.
    commands = {
        f"cli/{name}.py: {name}"
        for name in ("collect", "demo", "init", "plan", "certify", "report")
    }
    package = TEST.parent / "capture_ros"
    faults = [
        f"{path.relative_to(package)}: {fault}"
        for path in sorted(package.rglob("*.py"))
        for fault in undocumented(ast.parse(path.read_text()).body)
    ]
    assert [fault for fault in faults if fault.partition("(")[0] not in commands] == []


def test_a_mapping_takes_tuples_arrays_and_obstacles_and_is_not_changed():
    wall = Obstacle(box=(0, 1))
    plain = {
        **SIGNALS,
        "starts": {"x": [-1, 1], "v": [0, 2]},
        "budget": 50,
        "position": ["x"],
        "obstacles": [{"box": [0, 1]}, {"sphere": [3, 0.5]}],
    }
    starts = {"x": np.array([-1, 1]), "v": (np.float32(0), np.int64(2))}
    keys = {
        "State": np.array(["x", "v"]),
        "action": ("u",),
        "period": np.float64(0.05),
        "starts": MappingProxyType(starts),
        "budget": np.int64(50),
        "position": ("x",),
        "obstacles": (wall, {"sphere": np.array([3, 0.5])}),
    }
    before = repr(keys)
    task = load_task(MappingProxyType(keys))
    assert task.spec.model_dump_json() == load_task(plain).spec.model_dump_json()
    assert task.path is None and repr(keys) == before


def broken(states, gain=0):
    return 1 / gain


@pytest.mark.parametrize(
    ("keys", "use", "complaint"),
    [
        ({"perod": 1}, None, "^the task: unknown key 'perod'; did you mean period"),
        ({"period": broken}, None, "^the task: period: .* not <function broken>$"),
        ({"rollout": 3}, None, "^the task: rollout: .*string, not 3"),
        ({}, "rollout", "^the task: rollout: is missing"),
        ({"rollout": "nowhere.py:f"}, "rollout", "^the task: rollout: nowhere.py failed to load"),
        ({"rollout": partial(broken, gain=0)}, "rollout", "^rollout broken raised ZeroDivision"),
        ({"rollout": lambda starts: 1}, "rollout", "^rollout <lambda> returned a int"),
        ({"plant": broken}, "plant", "^the task: plant: broken must subclass Plant"),
        ({"space": object(), "configuration": ["x"]}, "space", "object must subclass Space"),
        ({}, "shipped", "mapping ships no roa.npz"),
    ],
)
def test_a_bad_mapping_is_refused_by_key(keys, use, complaint):
    with pytest.raises(InputError, match=complaint):
        task = load_task(SIGNALS | keys)
        {
            "rollout": lambda: task.black_box.rollout(np.zeros((1, 2))),
            "plant": task.plant,
            "space": lambda: task.space,
            "shipped": lambda: task.fitted("roa", "shipped"),
        }[use]()


def test_a_mapping_s_strings_are_relative_to_the_folder_at_loading(tmp_path, monkeypatch):
    monkeypatch.chdir(PUCK.parent)
    task = load_task(read_yaml(PUCK))
    monkeypatch.chdir(tmp_path)
    assert isinstance(task.plant(), Plant)


def test_objects_give_what_a_file_that_names_them_gives(tmp_path, puck, puck_log, puck_regions):
    parts = runpy.run_path(PUCK.with_name("puck.py"))
    keys = read_yaml(PUCK)
    keys["model"] = lambda *inputs: parts["step"](*inputs)
    keys["plant"] = parts["Table"]
    keys["space"] = BoxSpace(puck.space.lower, puck.space.upper, puck.space.tolerance)
    keys["costs"] = {"effort": (effort := lambda rollouts: 0)}
    task = load_task(keys)
    assert task.mission().problem.terms == {"effort": effort}
    assert task.view().kinds == puck.space.kinds
    assert np.array_equal(collect(task, 300, 1).states, collect(puck, 300, 1).states)
    fitted = fit_regions(task.system, puck_log, steps=3)
    assert np.array_equal(fitted.calibration.thresholds, puck_regions.calibration.thresholds)
    for predictor, system in ((fitted, puck.system), (puck_regions, task.system)):
        save_regions(tmp_path / "fitted.npz", predictor)
        load_regions(tmp_path / "fitted.npz", system)
    changed = load_task(keys | {"model": lambda *inputs: 0.9 * parts["step"](*inputs)})
    with pytest.raises(InputError, match="whose model differs"):
        load_regions(tmp_path / "fitted.npz", changed.system)


def test_objects_stay_in_this_process(monkeypatch, rng):
    monkeypatch.setattr(black_box, "_WORTH_WORKERS", 0)
    hardware = threading.Lock()  # which cannot be pickled
    processes = []

    def rollout(starts):
        with hardware:
            processes.append(os.getpid())
            return np.stack([starts, rng.normal(size=starts.shape)], axis=1)

    class Rig(Plant):
        reset = step = safe_action = None

        def explore(self, _):
            return rollout(np.zeros((1, 2)))[0].repeat([1, 1000], axis=0), np.zeros((1000, 1))

    task = load_task(SIGNALS | {"rollout": rollout, "plant": Rig()})
    ends = np.array(RolloutCache(task.black_box).run("", np.zeros((80, 2))))[:, 1]
    assert len(np.unique(ends)) == ends.size
    with task.black_box.in_subprocess():
        task.black_box.rollout(np.zeros((1, 2)))
    collect(task, 5000)
    assert processes == [os.getpid()] * (8 + 1 + 5)


@pytest.mark.parametrize("kind", FITS)
def test_a_fit_from_closures_is_saved_and_judged_by_its_replay(tmp_path, kind):
    fit, save, load, settings = FITS[kind]
    loops = Loops(tmp_path)
    from_file = loops.black_box(**CART, rollout="cart")
    keys = read_yaml(loops.task) | {"success": loops.parked}
    closure = load_task(keys | {"rollout": lambda starts: loops.cart(starts)}).black_box
    changed = load_task(keys | {"rollout": lambda starts: -loops.cart(-starts)[:, ::2]}).black_box
    path = tmp_path / "fitted.npz"
    for fitted_on in (closure, from_file):
        save(path, fit(fitted_on, budget=20, calibration=20, **settings))
        assert load(path, closure).replayed and load(path, from_file).replayed
        with pytest.raises(InputError, match="when its starts are run again, differs"):
            load(path, changed)


def as_frame(states, actions):
    """Episodes of states (n, T + 1, 2) and actions (n, T, 1), whose last action is blank."""
    rows = np.dstack([states, np.pad(actions, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)])
    frame = pd.DataFrame(rows.reshape(-1, 3), columns=["x", "v", "u"])
    return frame.assign(episode=np.arange(len(rows)).repeat(rows.shape[1]))


def test_regions_are_the_same_from_any_form_of_log(tmp_path, rng):
    states = rng.normal(size=(40, 11, 2)).round(6)
    actions = rng.normal(size=(40, 10, 1)).round(6)
    states[3, 4, 0] = states[7, 2] = actions[5, 5] = np.nan
    frame = as_frame(states, actions)
    frame.to_csv(path := tmp_path / "log.csv", index=False)
    untouched = frame.copy()
    model = {"configuration": ["x"], "model": lambda x, u, rng: rng.normal(x)}
    system = load_task(SIGNALS | model).system
    log = read_logs(path, SPEC)
    assert (len(log.states), log.runs[-1], log.episodes[-1]) == (438, 42, 39)
    expected = encode_regions(fit_regions(system, [path], np.random.default_rng(3)))
    forms = [
        str(path),
        log,
        frame,
        frame.set_index("episode").rename(columns=str.upper),
        frame.assign(t=pd.to_timedelta(frame.index * SPEC.period, "s")).set_index("t"),
        frame.to_dict("list"),
        [frame[:220], read_logs(frame[220:], SPEC)],
        (states, actions),
        (list(states), list(actions)),
        zip(states, actions, strict=True),
        [(path.tolist(), applied[:, 0]) for path, applied in zip(states, actions, strict=True)],
        (states, frame.u.to_numpy().reshape(40, 11)),
    ]
    for form in forms:
        assert encode_regions(fit_regions(system, form, 3)) == expected
    assert frame.equals(untouched)
    assert len(read_logs((states[0], actions[0]), SPEC).states) == 11


@pytest.mark.parametrize("kind", FITS)
def test_a_closed_loop_s_fit_is_the_same_from_any_form_of_log(tmp_path, rng, kind):
    fit, save, _, settings = FITS[kind]
    loops = Loops(tmp_path)
    closed_loop = loops.black_box(**CART)
    runs = loops.cart(cart_starts(30, rng)).round(6)
    (path,) = loops.log(runs)
    saved = set()
    for form in (path, pd.read_csv(path), read_logs(path, closed_loop.spec), runs, list(runs)):
        save(tmp_path / "fitted.npz", fit(closed_loop, form, 1, **settings))
        saved.add((tmp_path / "fitted.npz").read_bytes())
    assert len(saved) == 1


def test_an_action_that_is_the_setpoint_counts_in_any_form(rng):
    spec = load_task(SIGNALS | {"action": ["u", "setpoint_x"], "setpoint": ["x"]}).spec
    episodes = [(rng.normal(size=(6, 2)), np.tile([9.0, goal], (5, 1))) for goal in (1, 2, 3)]
    expected = [states - (actions[0, 1], 0) for states, actions in episodes]
    for form in (episodes, Log.from_episodes(episodes)):
        paths = [path for _, path in read_trajectories(form, spec, across_gaps=False)]
        assert np.array_equal(paths, expected)


FRAME = as_frame(np.ones((2, 4, 2)), np.ones((2, 3, 1)))


@pytest.mark.parametrize(
    ("logs", "complaint"),
    [
        (FRAME.drop(columns="v"), "^the log: column 'v' is missing"),
        (FRAME.assign(x=[*"1234", "five", *"678"]), "^the log, row 4: column 'x' is 'five'"),
        (FRAME.rename(columns={"episode": "epsiode"}), "may be meant for 'episode'"),
        ([FRAME, FRAME.assign(t=range(8))], r"^logs\[1\]: column 't' advances by 1"),
        ([FRAME, FRAME], "given twice"),
        ({"x": [1, 2], "v": [1], "u": [1]}, "not a table of columns"),
        (Log.from_episodes([(np.ones((3, 1)), np.ones((2, 1)))]), "has 1 states and 1 actions"),
        ((np.full((3, 2), np.inf), np.ones((2, 1))), "row 0: column 'x' is 'inf'"),
        ((np.ones((5, 2)), np.ones((3, 1))), r"cannot read \[ndarray\(5, 2\), ndarray\(3, 1\)\]"),
        ((np.ones((4, 1)), np.ones((5, 2))), r"shapes \(T \+ 1, 2\) and \(T, 1\)"),
        (np.ones((9, 5, 2)), "cannot read"),
        ([FRAME, (np.ones((5, 2)), np.ones((4, 1)))], "cannot read"),
        ([], "cannot read"),
        (None, "cannot read"),
    ],
)
def test_a_bad_log_is_refused(logs, complaint):
    with pytest.raises(InputError, match=complaint):
        read_logs(logs, SPEC)


def test_shapes_that_can_be_read_in_two_ways_are_refused(rng):
    spec = load_task(SIGNALS | {"action": ["u", "w"]}).spec
    first, second, third, fourth = rng.normal(size=(4, 6, 2))
    with pytest.raises(InputError, match="two ways"):  # one episode, or two trajectories
        read_trajectories((first, second), spec, across_gaps=True)
    with pytest.raises(InputError, match="two ways"):  # two episodes, or states and then actions
        read_logs(([first, second], [third, fourth]), spec)
    log = read_logs([(first, second), (third, fourth)], spec)
    assert np.array_equal(log.states, np.vstack([first, third]))


@pytest.mark.parametrize("fit", [fit_verifier, fit_bands])
def test_bad_arguments_to_a_fit_are_refused(fit, rng):
    closed_loop = load_task(SIGNALS).black_box
    with pytest.raises(InputError, match="unknown key 'budgte'; did you mean budget"):
        fit(closed_loop, budgte=10)
    with pytest.raises(InputError, match="alpha: .*less than 1"):
        fit(closed_loop, alpha=5)
    with pytest.raises(InputError, match="random generator; give logs second"):
        fit(closed_loop, rng, {"budget": 10})


def test_bad_arguments_to_a_fit_of_regions_are_refused(puck, puck_log):
    for key, value in (("grouping", "locl"), ("steps", -1)):
        with pytest.raises(InputError, match=f"{key}: "):
            fit_regions(puck.system, puck_log, **{key: value})


def test_a_task_in_place_of_its_part_is_refused_and_not_taken_for_damage(puck, puck_files):
    for use in (fit_regions, lambda task, path: load_regions(path, task)):
        with pytest.raises(InputError, match="is a Task; give task.system"):
            use(puck, puck_files[1])
    for use in (fit_verifier, fit_bands, lambda task: load_bands(puck_files[1], task)):
        with pytest.raises(InputError, match="is a Task; give task.black_box"):
            use(puck)


def test_a_query_takes_a_seed(puck_regions):
    query = [0.5, 0.3, 0, 0], [1, 0]
    drawn = puck_regions.region(*query, np.random.default_rng(0)).particles
    assert np.array_equal(puck_regions.region(*query).particles, drawn)
    assert not np.array_equal(puck_regions.region(*query, 1).particles, drawn)


def test_only_tables_need_pandas():
    code = """
import sys
import numpy as np
from capture_ros import bands, regions, roa, tasks
from capture_ros.files.log_files import Log, read_logs
spec = tasks.load_task({"state": ["x"], "period": 1}).spec
read_logs(Log.from_episodes([(np.ones((3, 1)), np.ones((2, 0)))]), spec)
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
