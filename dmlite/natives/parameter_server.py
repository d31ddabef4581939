"""Training by gradients from several shares of the data. The workers take turns, so every run gives the same model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np

from dmlite.errors import DMLError, plural, suggestion
from dmlite.natives.registry import native
from dmlite.runtime.calls import Function, Scope, invoke
from dmlite.runtime.context import current
from dmlite.runtime.lists import List
from dmlite.runtime.matrices import check_dense, stored
from dmlite.runtime.operators import BINARY
from dmlite.runtime.pipeline import settle
from dmlite.runtime.values import Dense, Matrix, Value, describe

_SCHEMES = ("DISJOINT_CONTIGUOUS", "DISJOINT_ROUND_ROBIN", "DISJOINT_RANDOM", "OVERLAP_RESHUFFLE")


@native("paramserv", pure=False)
def paramserv(
    scope: Scope,
    model: List,
    features: Matrix,
    labels: Matrix,
    upd: str,
    agg: str,
    epochs: int,
    hyperparams: List | None = None,
    batchsize: int = 64,
    k: int = 1,
    utype: str = "ASP",
    freq: str = "EPOCH",
    nbatches: int = 1,
    scheme: str = "DISJOINT_CONTIGUOUS",
    modelAvg: bool = False,
    seed: int = -1,
    mode: str = "LOCAL",
    val: str = "",
    val_features: Matrix | None = None,
    val_labels: Matrix | None = None,
    checkpointing: str = "NONE",
    num_backup_workers: int = 0,
    he: bool = False,
    weighting: bool = False,
    runtime_balancing: str = "NONE",
) -> List:
    """Train a model, a list of matrices, with k workers that each go through their share of the rows in batches.

    The function `upd(model, hyperparams, features, labels)` gives a list of gradients, and `agg(model, hyperparams,
    gradients)` the updated model. A worker updates its own copy after each batch, and reports after every "BATCH",
    "EPOCH" or "NBATCHES" (`freq`). With utype "BSP" the shared model takes the sum of all workers' gradients, or with
    `modelAvg` becomes the mean of their copies; with "ASP" it takes each worker's gradients in turn. `scheme` is
    "DISJOINT_CONTIGUOUS", "DISJOINT_ROUND_ROBIN", "DISJOINT_RANDOM" or "OVERLAP_RESHUFFLE".

    The parameters from `mode` on concern clusters and logs, and have no effect.
    """
    for name, count in (("epochs", epochs), ("batchsize", batchsize), ("k", k), ("nbatches", nbatches)):
        if count < 1:
            raise DMLError(f"'{name}' of paramserv must be at least 1, but it is {count}")
    if features.shape[0] != labels.shape[0]:
        rows = plural(features.shape[0], "row")
        raise DMLError(f"'features' of paramserv has {rows}, but 'labels' has {labels.shape[0]}")
    _check_choice("utype", utype, ("BSP", "ASP", "SBP"))
    _check_choice("freq", freq, ("BATCH", "EPOCH", "NBATCHES"))
    _check_choice("scheme", scheme, _SCHEMES)
    _check_choice("mode", mode, ("LOCAL", "REMOTE_SPARK"))
    trainer = _Trainer(scope.function(upd), scope.function(agg), hyperparams, features, labels, modelAvg)
    shares = _shares(features.shape[0], k, scheme, seed)
    period = {"BATCH": 1, "NBATCHES": nbatches, "EPOCH": features.shape[0]}[freq]
    for _ in range(epochs):
        for turns in zip_longest(*[_turns(share, batchsize, period) for share in shares]):
            active = [turn for turn in turns if turn]
            for together in [[turn] for turn in active] if utype == "ASP" and not modelAvg else [active]:
                model = trainer.round(model, together)
    return model


def _check_choice(name: str, given: str, choices: Sequence[str]) -> None:
    if given not in choices:
        hint = suggestion(given, choices)
        raise DMLError(f"'{name}' of paramserv must be one of {', '.join(choices)}, but it is '{given}'{hint}")


def _shares(rows: int, workers: int, scheme: str, seed: int) -> Sequence[Dense]:
    """The rows of each worker that has any."""
    if scheme in ("DISJOINT_RANDOM", "OVERLAP_RESHUFFLE"):
        generator = np.random.default_rng(current().next_seed() if seed == -1 else seed % 2**64)
        if scheme == "OVERLAP_RESHUFFLE":
            check_dense((workers, rows))
            return [generator.permutation(rows) for _ in range(workers if rows else 0)]
        order = generator.permutation(rows)
    else:
        order = np.arange(rows)
    if scheme == "DISJOINT_ROUND_ROBIN":
        return [order[first::workers] for first in range(min(workers, rows))]
    size = max(1, -(-rows // workers))
    return [order[start : start + size] for start in range(0, rows, size)]


def _turns(share: Dense, batch_size: int, period: int) -> Iterator[list[Dense]]:
    """The batches that a worker goes through between one report and the next."""
    batches = (share[start : start + batch_size] for start in range(0, len(share), batch_size))
    while turn := list(islice(batches, period)):
        yield turn


class _Trainer(NamedTuple):
    gradients_of: Function
    update: Function
    hyperparams: List | None
    features: Matrix
    labels: Matrix
    averages_models: bool

    def round(self, model: List, turns: list[list[Dense]]) -> List:
        """The shared model after these workers have each taken a turn from it."""
        total = reduce(_add, (self._report(model, batches) for batches in turns))
        if self.averages_models:
            return List([settle(BINARY["/"](entry, len(turns))) for entry in total.entries], total.names)
        return self._call(self.update, model=model, gradients=total)

    def _report(self, model: List, batches: list[Dense]) -> List:
        total = None
        for rows in batches:
            data = {"features": stored(self.features[rows]), "labels": stored(self.labels[rows])}
            gradients = self._call(self.gradients_of, model=model, **data)
            if self.averages_models or rows is not batches[-1]:
                model = self._call(self.update, model=model, gradients=gradients)
            if not self.averages_models:
                total = gradients if total is None else _add(total, gradients)
        return model if total is None else total

    def _call(self, function: Function, **offered: Value) -> List:
        """The function takes, by name, those of the values that it has a parameter for."""
        if self.hyperparams is not None:
            offered["hyperparams"] = self.hyperparams
        names = [parameter.name for parameter in function.signature.parameters]
        results = invoke(function, (), [(name, offered[name]) for name in names if name in offered])
        if len(results) != 1 or type(results[0]) is not List:
            found = describe(results[0]) if len(results) == 1 else plural(len(results), "result")
            raise DMLError(f"paramserv needs one list from {function.signature.name}, but it gave {found}")
        return results[0]


def _add(left: List, right: List) -> List:
    if len(left) != len(right):
        raise DMLError(f"paramserv cannot add {describe(left)} from one batch to {describe(right)} from another")
    return List([settle(BINARY["+"](*pair)) for pair in zip(left.entries, right.entries, strict=True)], left.names)
