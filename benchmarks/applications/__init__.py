"""These are small whole programs, each of several files, that spend their time as real ones do."""
