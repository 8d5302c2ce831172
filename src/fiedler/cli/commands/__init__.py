"""A module or package for each subcommand."""
