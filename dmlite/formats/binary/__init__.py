"""SystemDS's binary format: blocks of a matrix or a frame, as the records of a Hadoop sequence file."""

from dmlite.formats.binary.frames import read_frame, write_frame
from dmlite.formats.binary.matrices import read_matrix, write_matrix

__all__ = ["read_frame", "read_matrix", "write_frame", "write_matrix"]
