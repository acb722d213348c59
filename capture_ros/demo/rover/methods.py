"""What drives the rover: the planner, or a careless follower behind one of several checks."""

from collections.abc import Callable

from capture_ros.demo.rover.recording import Moment
from capture_ros.demo.rover.stack import RoverStack
from capture_ros.regions import RegionPredictor
from capture_ros.robots.rover.rivals.approach import ApproachRule
from capture_ros.robots.rover.rivals.cap import SpeedCap
from capture_ros.robots.rover.rivals.follower import Follower
from capture_ros.runtime import Decision, Driver, DriverSettings, Shield, ShieldSettings, Verdict
from capture_ros.runtime.rehearsal import rehearse
from capture_ros.sim.sites import Site
from capture_ros.sim.trip import Trip
from capture_ros.tasks import Task

_MARGIN = 0.03  # m


def careless_follower(task: Task, site: Site) -> Follower:
    """A follower of the shortest path across `site`, for the rover of `task`."""
    return Follower(task, site.course, site.start, site.goal, _wheelbase(task))


def _wheelbase(task: Task) -> float | None:
    return getattr(task.plant(), "wheelbase", None)


def controller(
    task: Task, regions: RegionPredictor | None, stack: RoverStack, trip: Trip
) -> Callable[[], Moment]:
    """A function that decides the next step of `trip`, for `task` and by the method of `stack`.

    The rivals that need no calibration take None for `regions`.
    """
    if regions and stack.method == "planner":
        settings = stack.planner.subset(DriverSettings)
        rehearse(Driver(task, regions, settings), task.spec)
        driver = Driver(task, regions, settings)

        def plan() -> Moment:
            decision = driver.step(trip.time, trip.state, trip.goal, trip.scan)
            return Moment(decision, driver.shield, driver)

        return plan

    follower = careless_follower(task, trip.site)
    check: Shield | ApproachRule | SpeedCap | None = None
    if regions:
        rehearse(Shield(task, regions), task.spec)
        margin = _MARGIN if stack.method == "margin" else None
        check = Shield(task, regions, stack.shield.subset(ShieldSettings), margin=margin)
    elif stack.method == "nav2":
        check = ApproachRule(task, wheelbase=_wheelbase(task))
    elif stack.method == "cap":
        check = SpeedCap(task)

    def follow() -> Moment:
        wanted = follower.step(trip.time, trip.plant.pose)
        if check is None:
            return Moment(Decision(wanted, Verdict.PASSED, "", None))
        decision = check.step(trip.time, trip.state, wanted, trip.scan)
        return Moment(decision, check if isinstance(check, Shield) else None)

    return follow
