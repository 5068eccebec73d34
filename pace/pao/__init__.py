"""The platform-aware optimizer: dependences, schedules, tiles, threads and guards."""
