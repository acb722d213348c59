"""CaPTURe: calibrated prediction regions over stratified configuration spaces."""

from capture_ros.regions.box import BoxSpace
from capture_ros.regions.compiling import CompiledModel, compiled
from capture_ros.regions.coverage import Coverage, check_coverage
from capture_ros.regions.fitting import fit_regions
from capture_ros.regions.functions import FunctionModel, one_at_a_time
from capture_ros.regions.model import Inputs, Parameter, ParticleModel
from capture_ros.regions.monitor import RegionMonitor
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.region import Region
from capture_ros.regions.space import INFEASIBLE, Located, Space
from capture_ros.regions.storage import load_regions, save_regions
from capture_ros.regions.system import System
from capture_ros.regions.tube import Tube
from capture_ros.regions.upper_bound import upper_bounds
from capture_ros.regions.upper_bound_coverage import BoundCoverage, check_upper_bounds

__all__ = [
    "INFEASIBLE",
    "BoundCoverage",
    "BoxSpace",
    "CompiledModel",
    "Coverage",
    "FunctionModel",
    "Inputs",
    "Located",
    "Parameter",
    "ParticleModel",
    "Region",
    "RegionMonitor",
    "RegionPredictor",
    "Space",
    "System",
    "Tube",
    "check_coverage",
    "check_upper_bounds",
    "compiled",
    "fit_regions",
    "load_regions",
    "one_at_a_time",
    "save_regions",
    "upper_bounds",
]
