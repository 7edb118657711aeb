"""The subcommands of `countlens`."""
