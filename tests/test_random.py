"""rand and sample against generators that take one step at a time."""

import math
import pickle

import numpy as np
import pytest

from dmlite.natives.generators import samples, well
from dmlite.natives.random import rand, sample
from dmlite.runtime.context import Settings, running
from dmlite.runtime.deferred import Deferred
from dmlite.runtime.matrices import dense
from dmlite.runtime.pipeline import blocks, rows_of
from dmlite.runtime.values import is_sparse


@pytest.fixture(autouse=True)
def run():
    with running(Settings(workers=2, seed=1)):
        yield


class Java:
    def __init__(self, seed):
        self.state = (seed ^ 0x5DEECE66D) % 2**48

    def bits(self, count):
        self.state = (self.state * 0x5DEECE66D + 11) % 2**48
        return self.state >> (48 - count)

    def double(self):
        return (self.bits(26) * 2**27 + self.bits(27)) / 2**53

    def below(self, bound):
        draw = self.bits(31)
        if bound & (bound - 1) == 0:
            return bound * draw >> 31
        while draw - draw % bound + bound - 1 >= 2**31:
            draw = self.bits(31)
        return draw % bound


def well_words(state):
    v, i = list(state), 0
    while True:
        a, b, c, d = (v[(i + k) % 32] for k in (3, 24, 10, -1))
        p, q = v[i] ^ a ^ a >> 8, (b ^ b << 19 ^ c ^ c << 14) % 2**32
        v[i] = p ^ q
        i = (i - 1) % 32
        v[i] = (d ^ d << 11 ^ p ^ p << 7 ^ q ^ q << 13) % 2**32
        yield v[i]


def stepwise_uniform(rows, cols, low, high, seed):
    source = Java(seed)
    words = well_words([source.bits(32) for _ in range(32)])
    result = np.empty((rows, cols))
    for top in range(0, rows, 1000):
        for left in range(0, cols, 1000):
            block = result[top : top + 1000, left : left + 1000]
            source = Java(next(words) << 32 | next(words))
            source.double()
            block.flat = [low + (high - low) * source.double() for _ in range(block.size)]
    return result


def stepwise_sample(population, size, seed):
    source = Java(seed)
    values = list(range(1, size + 1))
    for candidate in range(size + 1, population + 1):
        if source.below(candidate) < size:
            values[source.below(size)] = candidate
    for i in range(size - 1):
        j = i + source.below(size - i)
        values[i], values[j] = values[j], values[i]
    return values


@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (140_001, 1), (2300, 33), (1001, 130), (70, 2001), (1002, 70)])
def test_uniform_is_exact_for_every_layout_of_blocks(shape):
    assert np.array_equal(rand(*shape, -0.3, 1.7, seed=-5), stepwise_uniform(*shape, -0.3, 1.7, -5))


def test_lanes_continue_one_stream():
    state = well.state_of(2**63 + 12345)
    words = well_words(state)
    assert well.outputs(state, 40_001).tolist() == [next(words) for _ in range(40_001)]


@pytest.mark.parametrize(
    ("population", "size"), [(1, 1), (2, 1), (17, 16), (64, 8), (1000, 1000), (300_000, 4), (200_000, 150_000)]
)
def test_sample_without_replacement_is_exact(population, size):
    assert sample(population, size, False, 9)[:, 0].tolist() == stepwise_sample(population, size, 9)


def test_small_samples_are_exact_for_many_seeds():
    for seed in range(200):
        population, size = 1 + seed * 7 % 600, 1 + seed % 9
        if size <= population:
            assert sample(population, size, seed)[:, 0].tolist() == stepwise_sample(population, size, seed)


def test_rejected_draws_do_not_favour_low_values():
    values = samples.with_replacement(3 << 60, 20_000, 1)
    assert abs(values.mean() / (3 << 60) - 0.5) < 0.01


def test_unseeded_sample_of_a_huge_range_is_distinct():
    values = sample(10**15, 1000)
    assert len(np.unique(values)) == 1000
    assert 1 <= values.min() < 10**13 < values.max() <= 10**15


@pytest.mark.parametrize(
    "options",
    [{}, {"pdf": "normal"}, {"sparsity": 0.3}, {"sparsity": 0.8, "pdf": "normal"}, {"pdf": "poisson", "lambda_": 50}],
)
@pytest.mark.parametrize("shape", [(40_003, 7), (1203, 1003)])
def test_a_matrix_beyond_the_budget_streams_the_same_numbers(shape, options):
    whole = rand(*shape, seed=3, **options)
    with running(Settings(memory=1 << 20)):
        streamed = rand(*shape, seed=3, **options)
        assert type(streamed) is Deferred
        assert np.array_equal(np.concatenate([block.copy() for block in blocks(streamed)]), whole)
        assert np.array_equal(rows_of(pickle.loads(pickle.dumps(streamed)), 999, 1002), whole[999:1002])


def test_a_sparse_matrix_may_be_too_large_to_be_dense():
    matrix = rand(300_000, 200_500, sparsity=1e-6, seed=1)
    expected = 300_000 * 200_500 * 1e-6
    assert is_sparse(matrix)
    assert matrix.has_canonical_format
    assert abs(matrix.nnz - expected) < 5 * math.sqrt(expected)


@pytest.mark.parametrize("pdf", ["normal", "poisson"])
def test_unseeded_blocks_do_not_share_their_zeros(pdf):
    chosen = dense(rand(50_000, 1, sparsity=0.5, pdf=pdf, lambda_=30)).reshape(50, 1000) != 0
    assert len(np.unique(chosen, axis=0)) == 50
