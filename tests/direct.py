"""Calling dmlite's own Python functions in tests, with no script around them."""

import re

import pytest

from dmlite.errors import DMLError
from dmlite.runtime.context import Settings, running


def run_fixture(**settings):
    """A fixture that puts each test of its module inside a run, which natives expect."""

    @pytest.fixture(autouse=True)
    def in_a_run():
        with running(Settings(**settings)):
            yield

    return in_a_run


def refused(cause):
    return pytest.raises(DMLError, match=re.escape(cause))
