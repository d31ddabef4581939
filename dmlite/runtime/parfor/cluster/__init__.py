"""parfor on a dask.distributed cluster.

`workers` runs one loop, over the run's `connection`. `packing` turns the loop into bytes, and `serving` is the side
that runs on a worker. dask.distributed is imported only when the first chunk is about to leave.
"""

from dmlite.runtime.parfor.cluster.workers import ClusterWorkers

__all__ = ["ClusterWorkers"]
