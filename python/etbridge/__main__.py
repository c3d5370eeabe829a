"""`python -m etbridge` is the `etbridge` command."""

from .command import main

main()
