"""Self-contained HTML pages of the evidence for a guarantee."""

from capture_ros.reports.evidence import Headline
from capture_ros.reports.writing import write_report

__all__ = ["Headline", "write_report"]
