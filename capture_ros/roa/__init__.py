"""Will my controller succeed from here? A region-of-attraction verifier with a certificate."""

from capture_ros.roa.answer import Answer, Reason
from capture_ros.roa.certificate import Guarantee
from capture_ros.roa.fitting import RoaSettings, fit_verifier
from capture_ros.roa.storage import load_verifier, save_verifier
from capture_ros.roa.verifier import Verifier
from capture_ros.trajectories.black_box import Label

__all__ = [
    "Answer",
    "Guarantee",
    "Label",
    "Reason",
    "RoaSettings",
    "Verifier",
    "fit_verifier",
    "load_verifier",
    "save_verifier",
]
