"""`python -m dmlite` is the dmlite command."""

from dmlite.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
