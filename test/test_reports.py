"""A report says what the file and the logs show, and keeps users' text as text."""

import base64
import hashlib
import re
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import bases
import numpy as np
import pytest
from conftest import CART, PUCK, TEST, explore, write_runs

from benchmarks._barn.bases import BASES
from benchmarks._barn.logs import record
from capture_ros.bands import fit_bands, load_bands
from capture_ros.certify import certify_outcomes, save_certificate
from capture_ros.conformal import Proportion
from capture_ros.errors import InputError
from capture_ros.files.log_files import write_log
from capture_ros.regions import fit_regions
from capture_ros.reports import write_report
from capture_ros.reports.evidence import Count, Evidence, Reading
from capture_ros.roa import load_verifier
from capture_ros.tasks import load_task

LOOP = TEST / "data/format_2/closed_loop"
RELEASED = TEST / "data/released/robots"


class Page(HTMLParser):
    """A report's `tags`, its `text`, that of its `top`, and that in its `pictures`."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text().partition("</style>")[2])
        self.text = " ".join(self.text.split())
        drawn = [base64.b64decode(link.partition("base64,")[2]) for link in self.links]
        self.pictures = [" ".join(ElementTree.fromstring(svg).itertext()) for svg in drawn]

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_endtag(self, tag):
        if tag == "header":
            self.top = " ".join(self.text.split())

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(tmp_path):
    def written(*arguments, **options):
        write_report(tmp_path / "page.html", *arguments, **options)
        return Page(tmp_path / "page.html")

    return written


def test_a_check_gives_the_printed_figures_and_the_digests(tmp_path, puck_files, command):
    log, fitted = puck_files
    printed = command("regions", "check", PUCK, fitted, log, "--step", 2, "--report", "a.html")
    command("report", PUCK, fitted, log, "--out", "b.html")
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
    page = Page(tmp_path / "a.html")
    assert "New logs agree" in page.top and "at least 90%" in page.top
    assert re.search(r"ahead: (.*?\)) of", printed)[1] in page.text
    for file in (PUCK, PUCK.with_name("puck.py"), log, fitted):
        assert hashlib.sha256(file.read_bytes()).hexdigest() in page.text
        assert str(file.parent) not in page.text
    assert len(page.pictures) >= 4 and "script" not in page.tags


def test_logs_of_the_fit_are_no_evidence_and_a_bad_log_is_not_averaged_away(
    tmp_path, puck, puck_log, puck_regions, puck_files, report
):
    used = report(puck, puck_regions, puck_log)
    assert "not checked on new logs" in used.top and "The fit used the log" in used.top
    assert "agree" not in used.text and "Coverage" not in "".join(used.pictures)
    bad = explore(puck, 8, seed=3)
    write_log(tmp_path / "bad.csv", replace(bad, states=bad.states * [1, 1, 0, 0]), puck.spec)
    mixed = report(puck, puck_regions, [puck_files[0], tmp_path / "bad.csv"])
    assert "The logs contradict the claim" in mixed.top and "bad.csv, regions" in mixed.top


def test_names_stay_text_and_too_little_data_is_the_headline(report, rng):
    names = ["<script>x</script>", r"_$\nope{$ 位置 &amp; " + "long" * 40]
    keys = {"state": names, "configuration": names, "period": 0.1, "action": ["u"]}
    task = load_task(keys | {"model": lambda x, u, rng: rng.normal(x, 0.1)})
    logs = [(rng.normal(0, 0.1, (9, 20, 2)).cumsum(axis=1), np.zeros((9, 19, 1))) for _ in "ab"]
    regions = fit_regions(task.system, logs[0])
    page = report(task, regions, logs[1])
    assert all(name in page.top for name in names) and "script" not in page.tags
    assert names[0] in page.pictures[1] and r"_$\nope{$ 位置" in page.pictures[1]
    assert "Too little calibration data" in page.top
    far = report(task, regions, (logs[1][0] + np.arange(9)[:, None, None], logs[1][1]))
    assert "Many regions in the new logs are unbounded" in far.top
    page = report(task, regions, logs[1], alpha=0.001)
    assert "every region is unbounded" in page.top and "The fit's own is 0.1" in page.top


def test_a_shields_stops_are_checked_too(report):
    def readings(log):
        page = report(bases.task_of("car"), TEST / "data/format_2/base/regions.npz", log)
        assert "For a shield, there is a second claim" in page.top
        return re.findall(r"Up to \S+ m/s.*?99% (\w+)", page.text)

    log = record(BASES["car"], 1, 150)
    late = replace(log, actions=np.roll(log.actions, -8, axis=0))
    assert readings(log)[0] != "contradicts" and set(readings(late)) == {"contradicts"}


def test_a_released_file(report):
    peg = RELEASED / "peg"
    assert "format version 1" in report(load_task(peg / "task.yaml"), peg / "regions.npz").text


@pytest.mark.parametrize(("name", "load"), [("spectral", load_bands), ("roa", load_verifier)])
def test_runs_of_a_changed_closed_loop_contradict_the_claim(tmp_path, report, rng, name, load):
    task = load_task(LOOP / "task.yaml")
    fitted = load(LOOP / f"{name}.npz", task.black_box)
    paths = task.black_box.rollout(rng.uniform([-1, -2], [1, 2], (400, 2)))
    assert "New logs agree" in report(task, fitted, paths).top
    drifting = [path + np.linspace(0, 2, len(path))[:, None] for path in paths]
    assert "The logs contradict" in report(task, fitted, drifting).top
    chosen = write_runs(tmp_path / "runs.csv", drifting[:30], role=["training"] * 30)
    assert "nothing to check" in report(task, fitted, chosen).top


def test_one_end_of_a_constants_range_is_not_hidden_by_the_other(tmp_path, report, rng):
    task = load_task(CART.with_name("loaded.yaml"))
    bands = fit_bands(task.black_box, budget=60, calibration=150, effort=0.02, divisions=1)
    starts = rng.uniform([-1, -2], [1, 2], (430, 2))
    light = task.black_box.rollout(starts[:400], np.array([0.7]))
    heavy = [np.linspace(start, start + 50, 70) for start in starts[400:]]
    paths = [path[:, :2] for path in light] + heavy
    page = report(task, bands, write_runs(tmp_path / "a.csv", paths, mass=[0.7] * 400 + [1.3] * 30))
    assert "at each end of the range mass 0.7 to 1.3" in page.top
    assert "contradict" in page.top and "at mass 1.3, bands held the whole run in 0%" in page.top


def test_a_certificate_is_held_to_its_task_its_settings_and_further_missions(
    tmp_path, puck_files, command, report
):
    def table(name, successes, failures):
        (tmp_path / name).write_text("outcome\n" + "success\n" * successes + "timeout\n" * failures)
        return tmp_path / name

    def top(*arguments):
        command("report", *arguments, "--out", "a.html")
        return Page(tmp_path / "a.html").top

    goal = PUCK.with_name("goal.yaml")
    runs = table("runs.csv", 120, 1)
    certificate = certify_outcomes(goal, runs, 0.1, fitted=str(puck_files[1]))
    save_certificate(tmp_path / "params.yaml", certificate)
    assert f"Certified on hardware. Claim. {certificate.claim()}" in top(goal, "params.yaml", runs)
    assert str(puck_files[1].parent) not in (tmp_path / "a.html").read_text()
    assert "missions contradict" in top(goal, "params.yaml", table("more.csv", 30, 15))
    assert "void here: the task" in top(PUCK, "params.yaml")
    text = (tmp_path / "params.yaml").read_text()
    (tmp_path / "params.yaml").write_text(text.replace("horizon: 20", "horizon: 5", 1))
    assert "the planner's horizon is 5" in top(goal, "params.yaml")
    strict = certificate.model_copy(update={"failure": 0.01})
    assert "Nothing is certified at 1%" in report(load_task(goal), strict).top


def test_a_true_claim_is_seldom_contradicted_though_each_calibration_differs(rng):
    def readings(true_rate):
        rates = rng.beta(101 * true_rate, 101 * (1 - true_rate), 300)
        counts = [
            Count("", Proportion(hits, 5000), 0.1, 100) for hits in rng.binomial(5000, 1 - rates)
        ]
        return [Evidence([count]).reading(count) for count in counts]

    true = readings(0.1)
    assert true.count(Reading.CONTRADICTS) <= 9 and true.count(Reading.JUST_UNDER) > 50
    assert readings(0.3).count(Reading.CONTRADICTS) > 285


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("report PUCK puck.npz --out notes.html", "is not a report"),
        ("report PUCK puck.npz --out log.csv", "ends in .html"),
        ("report PUCK puck.npz log.csv --out link.html", "uses that file too"),
        ("report PUCK puck.npz log.csv copy.csv --out a.html", "a copy of another log"),
        ("report PUCK puck.npz absent.csv --out a.html", "absent.csv: cannot be read"),
        ("report PUCK log.csv --out a.html", "not a fitted file"),
        ("report peg puck.npz --out a.html", "another task"),
        ("report pendulum shipped --alpha 0.2 --out a.html", "only regions and bands"),
        ("regions fit PUCK log.csv --out new.npz --report notes.html", "is not a report"),
        ("regions fit PUCK log.csv --out a.html --report a.html", "uses that file too"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, puck_files, command, line, complaint):
    for name, source in zip(("log.csv", "puck.npz", "copy.csv"), puck_files * 2, strict=False):
        shutil.copy(source, tmp_path / name)
    (tmp_path / "notes.html").write_text("<!DOCTYPE html><p>Mine")
    (tmp_path / "link.html").symlink_to("log.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=complaint):
        command(*(PUCK if word == "PUCK" else word for word in line.split()))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
