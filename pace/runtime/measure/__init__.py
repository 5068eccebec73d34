"""`pace compare` and `pace tune` build, run and time a user's program with these modules."""
