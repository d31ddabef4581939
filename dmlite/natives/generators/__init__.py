"""The generators behind `rand` and `sample`, which follow SystemDS bit for bit."""
