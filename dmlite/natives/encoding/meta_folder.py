"""The folders in which SystemML's `transform` kept what it had learnt, a file for each column and method."""

from __future__ import annotations

import csv
import os
from pathlib import Path

from dmlite.errors import DMLError
from dmlite.formats import failing_to
from dmlite.natives.encoding.coders import MARK, MAX_BINS
from dmlite.natives.encoding.plan import IMPUTED, Plan, Treatment
from dmlite.natives.encoding.spec import Spec
from dmlite.natives.encoding.transform import loaded, meta_frame
from dmlite.runtime.frames import Frame
from dmlite.runtime.values import double_text


def read_meta(spec: str, path: str, sep: str) -> Frame:
    if not sep:
        raise DMLError("'sep' of transformmeta cannot be empty")
    with failing_to("read", os.path.join(path, "column.names")) as plain:
        header = Path(plain).read_text("utf-8-sig", "replace")
    folder = Path(plain).parent
    names = [name.strip().strip('"') for name in header.split(sep)]
    cells = []
    for name, treatment in zip(names, Plan(spec, names).treatments, strict=True):
        try:
            cells.append(_cells(folder, name, treatment))
        except (ValueError, IndexError, csv.Error):
            raise DMLError(f"the files for column '{name}' in {folder} are not transform metadata") from None
    meta = meta_frame(cells, names)
    loaded(spec, meta)
    return meta


def _cells(folder: Path, name: str, treatment: Treatment) -> list[str]:
    def records(path: str) -> list[list[str]]:
        with open(folder / path, encoding="utf-8-sig", newline="") as file:
            return [record for record in csv.reader(file) if record]

    cells = treatment.coder.cells()
    if treatment.method == "recode":
        cells = [f"{record[0]}{MARK}{int(record[1])}" for record in records(f"Recode/{name}.map")]
    if treatment.method == "bin":
        _, low, _, width, count = records(f"Bin/{name}.bin")[0]
        bins = Spec(count, f"the number of bins of '{name}'").count(MAX_BINS)
        edges = [double_text(float(low) + step * float(width)) for step in range(bins + 1)]
        cells = [f"{edges[step]}{MARK}{edges[step + 1]}" for step in range(bins)]
    if treatment.impute.startswith("global"):
        cells.append(records(f"Impute/{name}.impute")[0][1] + IMPUTED)
    return cells
