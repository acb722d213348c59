"""`python -m capture_ros` is the `capture` command."""

from capture_ros.cli.main import main

if __name__ == "__main__":
    main()
