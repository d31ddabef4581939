"""The long short-term memory layer and its gradients.

For N sequences of T steps with D features, and M hidden units: a row of X holds a sequence's steps one after another,
W is D + M by 4 * M with the input's rows above the hidden state's, and its columns are the input, forget and output
gates and then the candidate values. Inside, arrays have the axes step, sequence, unit.
"""

from __future__ import annotations

import numpy as np

from dmlite.errors import DMLError
from dmlite.natives.numerics.checks import check_is
from dmlite.natives.registry import native
from dmlite.runtime.matrices import check_dense
from dmlite.runtime.values import Dense, shape_text


def _sizes(builtin: str, X: Dense, W: Dense, b: Dense, out0: Dense, c0: Dense) -> tuple[int, int, int, int]:
    """T, N, D and M."""
    count, units = len(X), W.shape[1] // 4
    features = len(W) - units
    if W.shape[1] % 4 or units < 1 or features < 1:
        shape = shape_text(W.shape)
        raise DMLError(f"'W' of {builtin} must be D + M by 4 * M, for D features and M units, but it is {shape}")
    if X.shape[1] % features or not X.shape[1]:
        raise DMLError(
            f"'X' of {builtin} must hold whole steps of {features} features, but it is {shape_text(X.shape)}"
        )
    check_is(b, (1, 4 * units), f"'b' of {builtin}", "a value for each column of W")
    for name, state in (("out0", out0), ("c0", c0)):
        check_is(state, (count, units), f"'{name}' of {builtin}", "sequences by units")
    steps = X.shape[1] // features
    check_dense((steps * count, 6 * units))
    return steps, count, features, units


def _by_step(sequences: Dense, steps: int) -> Dense:
    """From a row for each sequence to a row for each step of each sequence, with the first steps first."""
    width = sequences.shape[1] // steps
    return sequences.reshape(len(sequences), steps, width).swapaxes(0, 1).reshape(-1, width)


def _by_sequence(values: Dense) -> Dense:
    steps, count, width = values.shape
    return values.swapaxes(0, 1).reshape(count, steps * width)


def _gates(values: Dense) -> Dense:
    """A view with the gate as the first axis."""
    return values.reshape(len(values), 4, values.shape[1] // 4).swapaxes(0, 1)


@native("lstm")
def lstm(
    X: Dense, W: Dense, b: Dense, out0: Dense, c0: Dense, return_sequences: bool
) -> tuple[Dense, Dense, Dense, Dense, Dense]:
    """Run an LSTM over each row of X, from the output `out0` and the cell state `c0`.

    W has the input's rows above the hidden state's, and its columns are the gates i, f, o and g. The results are the
    output (of every step if `return_sequences`, else of the last), the last cell state, and three caches for
    `lstm_backward` with a row for each step.
    """
    steps, count, features, units = _sizes("lstm", X, W, b, out0, c0)
    gates = np.dot(_by_step(X, steps), W[:features]).reshape(steps, count, 4 * units)
    gates += b
    outputs, states = np.empty((steps, count, units)), np.empty((steps, count, units))
    output, state, recurrent = out0, c0, np.ascontiguousarray(W[features:])
    for step, values in enumerate(gates):
        values += np.dot(output, recurrent)
        admit, keep, emit, candidate = _gates(values)
        values[:, : 3 * units] = 1 / (1 + np.exp(-values[:, : 3 * units]))
        np.tanh(candidate, out=candidate)
        state = np.add(keep * state, admit * candidate, out=states[step])
        output = np.multiply(emit, np.tanh(state), out=outputs[step])
    result = _by_sequence(outputs) if return_sequences else output.copy()
    return result, state.copy(), outputs.reshape(steps, -1), states.reshape(steps, -1), gates.reshape(steps, -1)


@native("lstm_backward")
def lstm_backward(
    X: Dense,
    W: Dense,
    b: Dense,
    out0: Dense,
    c0: Dense,
    given_sequences: bool,
    dout: Dense,
    dc: Dense,
    cache_out: Dense | None = None,
    cache_c: Dense | None = None,
    cache_ifog: Dense | None = None,
) -> tuple[Dense, Dense, Dense, Dense, Dense]:
    """The gradients for X, W, b, out0 and c0 of `lstm`, from the gradients `dout` and `dc` for its first two results.

    Without the caches, it runs `lstm` again.
    """
    steps, count, features, units = _sizes("lstm_backward", X, W, b, out0, c0)
    check_is(dout, (count, units * (steps if given_sequences else 1)), "'dout' of lstm_backward", "the output's shape")
    check_is(dc, c0.shape, "'dc' of lstm_backward", "the shape of c0")
    if cache_out is None or cache_c is None or cache_ifog is None:
        cache_out, cache_c, cache_ifog = lstm(X, W, b, out0, c0, False)[2:]

    def unpacked(name: str, cache: Dense, width: int) -> Dense:
        check_is(cache, (steps, count * width), f"'{name}' of lstm_backward", "as lstm gave it")
        return cache.reshape(steps, count, width)

    outputs, states = unpacked("cache_out", cache_out, units), unpacked("cache_c", cache_c, units)
    gates = unpacked("cache_ifog", cache_ifog, 4 * units)
    dgates, recurrent = np.empty(gates.shape), np.ascontiguousarray(W[features:].T)
    doutput, dstate = np.zeros(out0.shape) if given_sequences else dout, dc
    for step in reversed(range(steps)):
        if given_sequences:
            doutput = doutput + dout[:, step * units : (step + 1) * units]
        admit, keep, emit, candidate = _gates(gates[step])
        dadmit, dkeep, demit, dcandidate = _gates(dgates[step])
        squashed = np.tanh(states[step])
        dstate = dstate + doutput * emit * (1 - squashed**2)
        np.multiply(admit * (1 - admit) * candidate, dstate, out=dadmit)
        np.multiply(keep * (1 - keep) * (states[step - 1] if step else c0), dstate, out=dkeep)
        np.multiply(emit * (1 - emit) * squashed, doutput, out=demit)
        np.multiply((1 - candidate**2) * admit, dstate, out=dcandidate)
        doutput, dstate = np.dot(dgates[step], recurrent), dstate * keep

    stacked = dgates.reshape(-1, 4 * units)
    inputs = np.hstack((_by_step(X, steps), np.vstack((out0, outputs[:-1].reshape(-1, units)))))
    dX = _by_sequence(np.dot(stacked, W[:features].T).reshape(steps, count, features))
    return dX, np.dot(inputs.T, stacked), stacked.sum(axis=0, keepdims=True), doutput, dstate
