"""The table that `capture regions query` prints."""

from pathlib import Path

import numpy as np
import pandas as pd

from capture_ros.arrays import checked
from capture_ros.files.tables import read_table
from capture_ros.regions import RegionPredictor
from capture_ros.regions.coverage import kind_names
from capture_ros.regions.windows import CHUNK


def answer_table(
    predictor: RegionPredictor, path: Path, step: int, rng: np.random.Generator
) -> str:
    """CSV with a row for each of the table's. An action holds until a column NAME_h changes it."""
    predictor.require_step(step)
    spec, names = predictor.system.spec, np.array(kind_names(predictor.system.space))
    table = read_table(path, spec.state + spec.action)
    columns = [spec.action]
    for ahead in range(2, step + 1):
        later = zip((f"{name}_{ahead}" for name in spec.action), columns[-1], strict=True)
        columns.append(tuple(name if name in table else held for name, held in later))
    states = checked(table.numbers(spec.state), spec.state, str(path))
    actions = np.stack([table.numbers(own) for own in columns], axis=1)
    header = [f"{name}_{side}" for name in spec.configuration for side in ("lower", "upper")]
    after, outcomes = [f"next_{name}" for name in spec.configuration], None
    if all(name in table for name in after):
        outcomes, header = table.numbers(after), [*header, "inside", "stratum"]
    text = [pd.DataFrame(columns=header).to_csv(index=False)]
    for first in range(0, len(table), CHUNK):
        rows = slice(first, first + CHUNK)
        batch = predictor.predict(states[rows], actions[rows], rng)
        boxes = np.stack(batch.bounds(step - 1), axis=2)
        frame = pd.DataFrame(boxes.reshape(len(boxes), -1))
        if outcomes is not None:
            inside, kinds = batch.contains(np.tile(outcomes[rows].T, (step, 1, 1)))
            frame = frame.assign(inside=inside[-1].astype(int), stratum=names[kinds[-1]])
        text.append(frame.to_csv(index=False, header=False, na_rep="nan"))
    return "".join(text)
