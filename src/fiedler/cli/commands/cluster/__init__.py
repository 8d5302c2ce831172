"""The subcommand `fiedler cluster` and its variants."""
