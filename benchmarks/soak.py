"""The labyrinth's four processes in real time: memory and deadlines, and then under swaps."""

from collections import Counter
from contextlib import closing

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

from benchmarks._common import parser, report
from benchmarks._nodes import Stack
from capture_ros import msg, srv
from capture_ros.files.params_file import CONFIG, read_params
from capture_ros.tasks import load_task
from capture_ros.tasks.first_use import cache_folder, calibrated

_WARM_UP, _SWAPS = 30, 10  # seconds after the first step; rounds of three


def main() -> None:
    """A deadline is the plant's: each step needs its own command, and a tick on time."""
    line = parser(__doc__)
    line.add_argument("--minutes", type=float, default=30)
    options, task, params = line.parse_args(), load_task("labyrinth"), CONFIG / "labyrinth.yaml"
    steps = calibrated(task, "capture").calibration.steps
    names, outcomes, counts, alarms = list(read_params([params])), Counter(), Counter(), set()

    def note(array: DiagnosticArray) -> None:
        for status in array.status:
            if status.name == f"{stack.node.get_namespace()}/plant: overruns":
                dict.update(counts, {one.key: int(one.value) for one in status.values})

    with closing(Stack()) as stack:
        listen = stack.node.create_subscription
        listen(DiagnosticArray, "/diagnostics", note, 100)
        listen(msg.State, "state", lambda state: outcomes.update([state.outcome]), 100)
        listen(msg.Coverage, "coverage", lambda one: alarms.add(one.alarms), 100)
        for name in names:
            stack.start(name, "--params-file", str(params), seed=options.seed)
        recalibrate = stack.caller(srv.Recalibrate, "region_server/recalibrate")
        load = stack.caller(srv.Load, "region_server/load")
        set_parameters = stack.caller(SetParameters, "region_server/set_parameters")
        stack.spin(180, lambda: counts["deadlines"])
        stack.spin(_WARM_UP)
        before = [stack.megabytes(name, "VmRSS") for name in names]
        stack.spin(60 * options.minutes)
        after = [stack.megabytes(name, "VmRSS") for name in names]
        result = {
            "rows": [
                {"node": name, "first_mb": first, "last_mb": last, "growth": last / first - 1}
                for name, first, last in zip(names, before, after, strict=True)
            ],
            "growth": sum(after) / sum(before) - 1,
            **(soaked := counts.copy()),
            "episodes": {name: count for name, count in outcomes.items() if name != "running"},
            "alarms": max(alarms),
        }
        for index in range(_SWAPS):
            alpha = Parameter("alpha", value=0.1 + index % 2 / 100).to_parameter_msg()
            set_parameters(parameters=[alpha])
            stack.spin(9)  # which is enough steps to recalibrate from
            recalibrate()
            stack.spin(1.03)
            load(path=str(cache_folder(task) / f"local-{steps}.npz"))
            stack.spin(1.05)
        stack.spin(2)
        result["while_swapping"] = {key: counts[key] - soaked[key] for key in counts}
        result["while_swapping"]["swaps"] = 3 * _SWAPS
    report(result, options.json)


if __name__ == "__main__":
    main()
