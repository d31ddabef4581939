"""parfor: a loop starts inline, and if it lasts, the rest of its iterations are shared out in chunks."""

from dmlite.runtime.parfor.chunks import Body
from dmlite.runtime.parfor.loop import run_parfor

__all__ = ["Body", "run_parfor"]
