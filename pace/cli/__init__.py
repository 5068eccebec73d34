"""This package holds the commands. Each subcommand of `pace` is a module with `configure` and `run`."""
