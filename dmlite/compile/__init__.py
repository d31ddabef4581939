"""From checked nodes to Python functions, by way of `ast` nodes stamped with DML positions.

A script's text never becomes Python text: strings are constants, and names get a prefix.
"""
