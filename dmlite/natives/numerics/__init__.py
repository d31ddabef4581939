"""The machinery behind the numerical builtins. None of it registers a builtin."""
