"""DML from Python. `dmlite` itself exports the public names, each on first use."""
