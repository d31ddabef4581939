"""Facts that let the compiler do less. Each part may decline, and an unoptimised run gives the same values."""
