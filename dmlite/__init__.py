"""Run DML, Apache SystemDS's matrix language, in Python."""

from dmlite.errors import DMLError

__version__ = "0.1.0"
__all__ = ["DMLError"]
