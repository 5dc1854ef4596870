"""The fastread command. Each module has one sub-command, as `configure` and `run`."""
