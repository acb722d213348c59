import json
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from conftest import CART, PUCK, SMALL_MAZE, brief_demo, edited_task, explore

from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.parallel import in_parallel, on_cluster
from capture_ros.regions import FunctionModel, Inputs, check_coverage, fit_regions, one_at_a_time
from capture_ros.regions.advice import advice
from capture_ros.regions.storage import decode_regions, encode_regions
from capture_ros.tasks.collect import collect
from capture_ros.trajectories.rollout_cache import RolloutCache


@pytest.fixture
def unmodelled(tmp_path):
    return edited_task(tmp_path, PUCK, ("task.yaml", "model: puck.py:step\n", ""))


def long_runs(task, runs, steps, rng):
    plant = task.plant()
    pushes = rng.uniform(-2, 2, (runs, steps // 10, 2)).repeat(10, axis=1)
    return Log.from_episodes(
        (np.array([plant.reset(rng), *map(plant.step, actions)]), actions) for actions in pushes
    )


def test_a_learned_model_covers_at_the_width_of_the_given_one(
    unmodelled, puck, puck_log, puck_regions, rng
):
    data = encode_regions(fit_regions(unmodelled.system, puck_log, rng, steps=3))
    learned = decode_regions(data, unmodelled.system, "file")
    held_out = explore(puck, 500, seed=5)
    for step in (1, 3):
        strata = check_coverage(learned, held_out, rng, step).strata
        assert [strata[kind].share for kind in ("free", "edge")] == pytest.approx(
            [0.9, 0.9], abs=0.025
        )
    states = held_out.states[::20]
    actions = np.tile(held_out.actions[::20, None], (1, 3, 1))
    widths = [
        np.nanmedian(np.diff(one.predict(states, actions, rng).bounds(2), axis=0))
        for one in (learned, puck_regions)
    ]
    assert widths[0] < 1.3 * widths[1]
    for data_of, system in ((data, puck.system), (encode_regions(puck_regions), unmodelled.system)):
        with pytest.raises(InputError, match="whose model differs"):
            decode_regions(data_of, system, "file")


def test_a_few_long_runs_will_do(unmodelled, rng):
    learned = fit_regions(unmodelled.system, long_runs(unmodelled, 3, 6000, rng), rng)
    coverage = check_coverage(learned, long_runs(unmodelled, 5, 2000, rng), rng)
    assert coverage.strata["free"].share == pytest.approx(0.9, abs=0.025)


def test_thin_data_is_said_in_words(unmodelled, puck_regions, rng, hasty_learning):
    thin = advice(fit_regions(unmodelled.system, explore(unmodelled, 6, seed=0), rng))
    assert "'free' has" in thin[0] and "times as long" in thin[0] and "unbounded" in thin[-1]
    (corner,) = advice(puck_regions)  # whose 1,248 steps come in bouts, and are worth fewer
    assert "'corner' has" in corner and not advice(puck_regions.at_alpha(0.05))


def test_torch_functions_and_simulators_are_models(puck, puck_log):
    import torch

    def drift(states: torch.Tensor, actions: torch.Tensor, rng) -> torch.Tensor:
        return states + 0.05 * torch.cat([states[:, 2:], actions + torch.randn_like(actions)], 1)

    simulator = one_at_a_time(
        lambda state, action, rng: state + 0.05 * np.r_[state[2:], action + rng.normal(size=2)]
    )
    inputs = Inputs.of(np.ones((4, 1)), np.zeros((2, 2, 1)))
    for step in (drift, simulator):
        model = FunctionModel(step, [False] * 4)
        first, again = (model.rollout(inputs, 500, 2, np.random.default_rng(0)) for _ in range(2))
        assert np.array_equal(first, again)
        assert (first[1, 0].mean(), first[0, 2].std()) == pytest.approx((1.1, 0.05), abs=0.005)


def test_costs_come_from_the_task_file(puck):
    assert list(puck.mission().problem.terms) == ["distance"]
    with pytest.raises(InputError, match="controls: give .* for fx, fy"):
        replace(puck, spec=puck.spec.model_copy(update={"controls": {}})).mission()


def test_a_demos_bag_holds_its_log_and_markers(tmp_path, labyrinth, marble_regions):
    from rosbags.highlevel import AnyReader

    from capture_ros.files.log_files import read_logs

    demo = ("labyrinth", "--maze", SMALL_MAZE, "--no-ros", "--episodes", 2, "--bag", "--json")
    summary = json.loads(brief_demo(*demo, "--out", tmp_path).stdout)
    table, bag = (read_logs([tmp_path / name], labyrinth.spec) for name in ("log.csv", "demo.mcap"))
    assert bag.states == pytest.approx(table.states) and np.array_equal(
        bag.episodes, table.episodes
    )
    assert bag.actions == pytest.approx(table.actions) and len(bag.states) == summary["steps"] + 2
    with AnyReader([tmp_path / "demo.mcap"]) as reader:
        connection, _, data = next(
            one for one in reader.messages() if one[0].topic == "/markers/moment"
        )
        assert {"free", "plan"} <= {
            one.ns for one in reader.deserialize(data, connection.msgtype).markers
        }


def test_a_cluster_gives_the_one_machine_result_though_a_worker_dies(tmp_path, puck, cart):
    from distributed import Client, LocalCluster

    starts = np.random.default_rng(0).uniform(-1, 1, (64, 2))
    slow = edited_task(
        tmp_path,
        CART,
        ("cart.py", "    states = [", "    __import__('time').sleep(0.5)\n    states = ["),
    )
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        address = cluster.scheduler_address
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            address,
            "--host",
            "127.0.0.1",
        ]
        workers = [
            subprocess.Popen([*command, "--nthreads", "1", "--no-nanny", "--no-dashboard"])
            for _ in range(2)
        ]
        try:
            client.wait_for_workers(2, 120)
            with on_cluster(address):
                log = collect(puck, 6000, seed=3)
                threading.Timer(0.8, workers[0].send_signal, [signal.SIGKILL]).start()
                paths = RolloutCache(slow.black_box).run("", starts)
                assert workers[0].poll() == -signal.SIGKILL
                assert in_parallel(time.sleep, [(0,)], "") == [None]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert np.array_equal(log.states, collect(puck, 6000, seed=3).states)
    assert np.array_equal(paths, cart.rollout(starts))


@pytest.mark.parametrize("steps", [0, 1_000_000_000])
def test_a_log_too_long_to_hold_is_refused_at_once(puck, steps):
    with pytest.raises(InputError, match="ask for 1 to 2,500,000"):
        collect(puck, steps, seed=0)


@pytest.mark.parametrize("rows", [1, 2, 3, 8, 15, 25, 45])
@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.usefixtures("hasty_learning")
def test_a_few_rows_give_a_message_or_an_unbounded_fit(puck, unmodelled, rng, rows, learned):
    system = (unmodelled if learned else puck).system
    run = long_runs(puck, 1, 50, rng)
    log = Log.from_episodes([(run.states[:rows], run.actions[: rows - 1])])
    if rows < (22 if learned else 2):
        with pytest.raises(InputError, match="rows are too few|no two consecutive rows"):
            fit_regions(system, log, rng, alpha=0.01, steps=2)
        return
    data = encode_regions(fit_regions(system, log, rng, alpha=0.01, steps=2))
    fitted = decode_regions(data, system, "file")
    assert sum(check_coverage(fitted, log, rng).unbounded.values()) == rows - 1
    with pytest.raises(InputError, match="no run of 3 rows"):
        check_coverage(fitted, Log.from_episodes([(run.states[:2], run.actions[:1])]), rng, 2)
