"""Values and the operations on them: all that compiled code needs while it runs."""
