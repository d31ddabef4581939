"""Settings as users state them: in the environment, and as sizes such as 2GB."""

from __future__ import annotations

import os
from typing import Any

from dmlite.runtime.context import Settings


def default_settings() -> Settings:
    return Settings(optimize=not os.environ.get("DMLITE_NO_OPTIMIZE"), backend=os.environ.get("DMLITE_PARFOR"))


def size_in_bytes(size: Any) -> int | None:
    """None unless it is a size of a byte or more. GB counts in thousands, and GiB in 1024s."""
    try:
        if isinstance(size, str):
            from dask.utils import parse_bytes

            size = parse_bytes(size or "0")
        count = int(size)
    except (ValueError, TypeError, OverflowError):
        return None
    return count if count >= 1 else None
