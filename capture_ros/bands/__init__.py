"""Is this trajectory safe? Calibrated bands around a spectral model, and a check of them."""

from capture_ros.bands.checker import Check, Checker, Verdict
from capture_ros.bands.fitting import BandSettings, fit_bands
from capture_ros.bands.monitor import BandMonitor
from capture_ros.bands.predictor import Band, BandPredictor
from capture_ros.bands.storage import load_bands, save_bands
from capture_ros.world.obstacles import Obstacle

__all__ = [
    "Band",
    "BandMonitor",
    "BandPredictor",
    "BandSettings",
    "Check",
    "Checker",
    "Obstacle",
    "Verdict",
    "fit_bands",
    "load_bands",
    "save_bands",
]
