"""Certifying the rate at which whole missions fail."""

from capture_ros.certify.missions import certify_episodes, certify_mission, certify_outcomes
from capture_ros.runtime.certificate import MissionCertificate, load_certificate, save_certificate
from capture_ros.runtime.evidence import Evidence, Trial

__all__ = [
    "Evidence",
    "MissionCertificate",
    "Trial",
    "certify_episodes",
    "certify_mission",
    "certify_outcomes",
    "load_certificate",
    "save_certificate",
]
