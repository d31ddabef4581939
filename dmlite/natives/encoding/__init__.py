"""Turning frames into numbers and tokens, and back: the machinery of the transform builtins."""
