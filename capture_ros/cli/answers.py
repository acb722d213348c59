"""The table that `capture regions query` prints."""

from pathlib import Path

import numpy as np
import pandas as pd

from capture_ros.arrays import checked
from capture_ros.cli.printing import csv_rows
from capture_ros.cli.queries import read_actions, read_outcomes
from capture_ros.files.formulas import as_text
from capture_ros.files.tables import read_queries
from capture_ros.regions import RegionPredictor
from capture_ros.regions.coverage import kind_names


def answer_table(
    predictor: RegionPredictor, path: Path, step: int, rng: np.random.Generator
) -> str:
    """CSV of each query's bounding box and, if it gives an outcome, whether that is inside.

    Args:
        predictor: The fitted regions.
        path: A table of states and actions. An action holds until a column NAME_h changes it.
        step: How many steps ahead.
        rng: Draws the model's particles.
    """
    predictor.require_step(step)
    spec = predictor.system.spec
    names = np.array([as_text(name) for name in kind_names(predictor.system.space)])
    table = read_queries(path, spec.state + spec.action)
    states = checked(table.numbers(spec.state), spec.state, str(path))
    actions = read_actions(table, spec, step)
    header = [f"{name}_{side}" for name in spec.configuration for side in ("lower", "upper")]
    outcomes = read_outcomes(table, spec)
    if outcomes is not None:
        header += ["inside", "stratum"]
    text = [csv_rows([header])]
    for rows in predictor.chunks(len(table), step):
        batch = predictor.predict(states[rows], actions[rows], rng)
        boxes = np.stack(batch.bounds(step - 1), axis=2)
        frame = pd.DataFrame(boxes.reshape(len(boxes), -1))
        if outcomes is not None:
            inside, kinds = batch.contains(np.tile(outcomes[rows].T, (step, 1, 1)))
            frame = frame.assign(inside=inside[-1].astype(int), stratum=names[kinds[-1]])
        text.append(frame.to_csv(index=False, header=False, na_rep="nan"))
    return "".join(text)
