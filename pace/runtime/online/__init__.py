"""Under `--pace-online`, a program times the versions of a nest as it runs, and keeps the fastest."""
