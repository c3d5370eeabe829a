"""Reading and rewriting an exported program."""
