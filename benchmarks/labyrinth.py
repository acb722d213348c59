"""How often each method solves each board, on the same episodes."""

from benchmarks._common import demo_settings, parser, report
from benchmarks._episodes import record, row
from capture_ros.planning.methods import METHODS

if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--episodes", type=int, default=100)
    line.add_argument("--mazes", nargs="+", default=["easy", "medium", "hard"])
    line.add_argument("--methods", nargs="+", default=["capture"], choices=METHODS)
    options, rows = line.parse_args(), []
    for maze in options.mazes:
        for method in options.methods:
            settings = demo_settings("labyrinth", maze=maze, method=method, seed=options.seed)
            rows.append({"maze": maze, "method": method, **row(record(settings, options.episodes))})
    report({"rows": rows, "seed": options.seed}, options.json)
