"""The subcommands. Each has a function that adds its parser, and one that runs it."""
