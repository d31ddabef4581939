"""The Java expressions that `map` takes. They are parsed into closures, and no text of theirs is ever run."""
