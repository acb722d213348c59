"""The command's entry point, where errors become one line and an exit status."""

from typing import Annotated

import typer

from capture_ros import __version__
from capture_ros.cli import bands, certify, collect, demo, init, plan, regions, report, roa
from capture_ros.cli.stdout import checked_stdout
from capture_ros.program import as_program

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(init.init)
app.command()(demo.demo)
app.command()(collect.collect)
app.command()(plan.plan)
app.command()(report.report)
app.command()(certify.certify)
app.add_typer(regions.app, name="regions")
app.add_typer(roa.app, name="roa")
app.add_typer(bands.app, name="bands")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"capture_ros {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Tell a robot how far to trust its models."""


def main() -> None:
    """Run the command line."""
    with as_program("capture", interrupted_status=130) as interrupts, checked_stdout():
        app(prog_name="capture", obj=interrupts)
