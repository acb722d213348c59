import numpy as np
import pytest
import yaml
from conftest import SMALL_MAZE, explore
from explored import MARBLE_HELD_OUT

from benchmarks._common import demo_settings
from benchmarks.mazes import LEVELS, least_clearance
from capture_ros.demo.loop import run_loop
from capture_ros.errors import InputError
from capture_ros.planning import Planner
from capture_ros.regions import INFEASIBLE, Inputs, check_coverage, fit_regions
from capture_ros.robots.labyrinth.rig import TICK, Rig
from capture_ros.robots.labyrinth.route import Route
from capture_ros.tasks import Outcome, load_task


@pytest.fixture
def maze_task(tmp_path):
    def maze_task(**changes):
        (path := tmp_path / "maze.yaml").write_text(
            yaml.safe_dump(yaml.safe_load(SMALL_MAZE.read_text()) | changes)
        )
        return load_task("labyrinth", path)

    return maze_task


@pytest.fixture
def open_board(maze_task):
    return maze_task(size=[1.0, 1.0], walls=[], holes=[], start=[0.5, 0.5])


def roll(maze, position, velocity, tilts, seconds):
    rig = Rig(maze)
    rig.place(*map(np.array, (position, velocity, tilts)))
    track = []
    for _ in range(round(seconds / TICK)):
        rig.tick(*tilts)
        track.append([*rig.position(), *rig.velocity()])
    return np.array(track)


def test_a_level_board_holds_the_heading(open_board):
    track = roll(open_board.space.maze, (0.5, 0.5), (0.06, -0.08), (0, 0), 2)
    assert track[-1] == pytest.approx([0.62, 0.34, 0.06, -0.08], rel=1e-3)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_tilt_accelerates_a_rolling_ball(open_board, axis):
    tilts = np.eye(2)[axis] * np.radians(3)
    track = roll(open_board.space.maze, (0.5, 0.5), (0, 0), tilts, 1)
    assert track[-1, 2:] == pytest.approx(5 / 7 * 9.81 * np.sin(tilts), abs=1e-3)


def test_walls_give_back_half_the_speed(open_board):
    starts = np.linspace(0.98, 0.9804, 5)
    rebounds = [
        -roll(open_board.space.maze, (x, 0.5), (0.2, 0), (0, 0), 0.2)[:, 2].min() for x in starts
    ]
    assert np.mean(rebounds) / 0.2 == pytest.approx(0.5, abs=0.06)


def test_nothing_tunnels_through_a_thin_wall_at_top_speed(maze_task, rng):
    task = maze_task(wall_thickness=0.0005, walls=[[0.06, 0, 0.06, 0.09]], goal=[0.03, 0.02])
    for x in np.linspace(0.02, 0.022, 5):
        assert roll(task.space.maze, (x, 0.04), (0.8, 0), (0.08, 0), 0.5)[:, 0].max() < 0.06
        inputs = Inputs.of(np.array([[x, 0.8, 0.04, 0, 0.08, 0]]).T, np.zeros((6, 2, 1)))
        assert task.system.model.rollout(inputs, 8, 4, rng)[:, 0].max() < 0.06


def test_the_difficulty_is_as_stated(open_board):
    plant, kicks, turns = open_board.plant(), [], []
    for seed in range(300):
        plant.reset(np.random.default_rng(seed))
        kicks.append(plant.step(np.zeros(2))[[1, 3]] / 0.08)
        turns.append(plant.step(np.full(2, 0.25))[4:])
    lagged = 0.25 * (0.08 - 0.04 * (1 - np.exp(-2)))
    assert np.std(kicks) == pytest.approx(0.1, rel=0.08)
    assert np.mean(turns) == pytest.approx(lagged, rel=0.02)
    assert np.std(turns) == pytest.approx(0.1 * lagged, rel=0.1)
    tilts = np.array([plant.step(np.array([9.0, -9.0]))[4:] for _ in range(6)])
    assert np.abs(np.diff(tilts, axis=0)).max() <= 0.5 * 0.08
    assert tilts[-1] == pytest.approx([0.08, -0.08])


def test_the_safe_action_levels_the_board(open_board, rng):
    plant = open_board.plant()
    plant.reset(rng)
    assert [plant.step(np.array([0.5, -0.5])) for _ in range(4)][-1][4] == pytest.approx(0.08)
    assert np.abs([plant.step(plant.safe_action()) for _ in range(8)][-1][4:]).max() < 0.002


def test_a_seed_repeats_after_a_contact_heavy_episode(labyrinth):
    def trace(plant, seed):
        plant.reset(np.random.default_rng(seed))
        return np.array([plant.step(np.array([-0.5, 0.5 * (-1) ** (i // 9)])) for i in range(50)])

    fresh, used = labyrinth.plant(), labyrinth.plant()
    assert (labyrinth.space.locate(trace(used, 1)[:, [0, 2]]).kinds > 0).mean() > 0.5
    assert np.array_equal(trace(fresh, 7), trace(used, 7))


def test_a_seed_repeats_after_another_robot_has_run(labyrinth, rng):
    def explore_states():
        return [labyrinth.plant().explore(np.random.default_rng(seed))[0] for seed in range(3)]

    before = explore_states()
    load_task("peg").plant().reset(rng)
    assert np.array_equal(explore_states(), before)


def test_episodes_end_in_a_hole_or_at_the_time_limit(maze_task, rng):
    for holes, outcome in (([[0.009, 0.081]], Outcome.FAILURE), ([], Outcome.TIMEOUT)):
        plant, steps = maze_task(holes=holes).plant(), 0
        plant.reset(rng)
        while plant.outcome == Outcome.RUNNING:
            state, steps = plant.step(np.array([-0.5, 0.5])), steps + 1
        assert plant.outcome == outcome
        assert np.linalg.norm(state[[0, 2]] - holes) < 0.0075 if holes else steps == 1125


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"start": [0.03, 0.045]}, "start.*clear of the walls"),
        ({"start": [0.05, 0.08]}, "start.*in a hole"),
        ({"walls": [[0.0, 0.045, 0.12, 0.045]]}, "goal.*no route"),
        ({"ball_radius": 0.0001}, "ball_radius: give at least 0.001"),
    ],
)
def test_an_unsolvable_maze_is_refused(maze_task, changes, complaint):
    task = maze_task(**changes)
    with pytest.raises(InputError, match=f"maze.yaml: {complaint}"):
        task.plant(), task.mission()


@pytest.mark.parametrize("name", LEVELS)
def test_built_in_mazes_are_as_tight_as_real_boards(name):
    task = load_task("labyrinth", name)
    maze, start = task.space.maze, np.array(task.space.maze.start)
    assert len(maze.holes) == LEVELS[name].holes and 32 <= len(maze.walls) <= 53
    assert least_clearance(maze) == pytest.approx(LEVELS[name].clearance, abs=1e-4)
    assert 1.3 <= Route(task.space, start, np.array(maze.goal)).length(start) <= 2


def test_the_route_shuns_a_shortcut_that_is_too_narrow(maze_task):
    walls = [[0.0, 0.045, 0.02, 0.045], [0.049, 0.045, 0.09, 0.045]]
    route = maze_task(walls=walls, holes=[[0.0345, 0.045]]).mission().route
    assert route.length(np.array([0.015, 0.055])) > 0.16


def test_a_sample_rolls_the_same_whatever_its_neighbours(labyrinth, rng):
    points = rng.uniform(0, (0.12, 0.09), (400, 2))
    x, y = points[labyrinth.space.locate(points).kinds == 0][:150].T
    starts = np.array([x, rng.normal(0, 0.1, 150), y, rng.normal(0, 0.1, 150), 0 * x, 0 * x])
    model, actions = labyrinth.system.model, rng.uniform(-0.5, 0.5, (4, 2, 150))
    together = model.rollout(Inputs.of(starts, actions), 8, 4, rng)
    for i in range(150):
        alone = model.rollout(Inputs.of(starts[:, [i]], actions[:, :, [i]]), 8, 4, rng)
        assert alone[..., 0] == pytest.approx(together[..., i], abs=1e-6)
    kinds = labyrinth.space.locate(together[:, [0, 2]].swapaxes(0, 1).reshape(2, -1).T).kinds
    assert (kinds == INFEASIBLE).mean() < 0.005


def test_the_model_does_not_trip_on_the_flush_end_of_a_wall(maze_task, rng):
    along, flush = [0.0, 0.045, 0.1, 0.045], [0.05, 0.0425, 0.05, 0.07]
    starts = np.array([[x, 0.08, 0.0365, 0, 0, 0.04] for x in np.linspace(0.03, 0.032, 20)]).T
    inputs = Inputs.of(starts, np.zeros((6, 2, 20)))
    plain, joined = (
        maze_task(walls=walls).system.model.rollout(inputs, 8, 4, rng)
        for walls in ([along], [flush, along])
    )
    assert plain[-1, 0].min() > 0.06 and joined == pytest.approx(plain, abs=1e-5)


def test_the_log_mends_the_stock_model(marble_regions):
    values = marble_regions.with_history.calibration.model_values
    assert values["rolling"] == pytest.approx(5 / 7, abs=0.06)
    assert values["noise"] == pytest.approx(0.1, abs=0.02)
    assert values["lag"] == pytest.approx(0.04, abs=0.02)


def test_held_out_coverage_in_each_kind_and_step(labyrinth, marble_regions, rng):
    log = MARBLE_HELD_OUT.read()
    for predictor in (marble_regions, marble_regions.with_history):
        for step in range(1, 5):
            strata = check_coverage(predictor, log, rng, step).strata
            shares = [strata[kind].share for kind in labyrinth.space.kinds]
            assert shares == pytest.approx([0.9] * 3, abs=0.025)


def test_a_goal_behind_a_wall_is_reached_by_the_corridor(labyrinth, marble_regions):
    settings = demo_settings("labyrinth", maze=str(SMALL_MAZE), episodes=1)
    episode = run_loop(labyrinth, marble_regions, settings).episodes[0]
    x = np.array(episode.states)[:, 0]
    assert episode.outcome == Outcome.SUCCESS
    assert x[10] > x[0] + 0.01 and x.max() > 0.07


def test_with_every_rollout_in_a_hole_the_board_leans_against_the_motion(
    labyrinth, marble_regions, rng
):
    planner = Planner(marble_regions, labyrinth.mission().problem)
    plan = planner.plan([0.098, 0.3, 0.012, 0, 0.02, -0.06], rng)
    assert not plan.safe
    assert plan.action == pytest.approx([-0.5, 0.5], abs=1e-4)
    assert plan.blocked and plan.controls[0] == pytest.approx([-0.08, 0])


def test_the_largest_board_keeps_its_marble_and_calibrates(maze_task, rng):
    task = maze_task(size=[5.0, 5.0], walls=[], holes=[])
    log = explore(task, 20, seed=0)
    assert (task.space.locate(log.states[:, [0, 2]]).kinds != INFEASIBLE).all()
    assert np.isfinite(fit_regions(task.system, log, rng).calibration.thresholds).any()
