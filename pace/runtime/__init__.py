"""The runtime observes and tunes running programs: it holds the profiler, the offline tuner and the online tuner."""
