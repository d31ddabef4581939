"""The machinery of the plots. It uses matplotlib's objects alone, so a host program's figures and settings stay put."""

from importlib.util import find_spec

from dmlite.errors import DMLError

if find_spec("matplotlib") is None:
    raise DMLError("plots need matplotlib; add it with: pip install 'dmlite[plot]'")
