"""These are the rates that turn operations into time, and the limits of the interpreter."""

#: A host of speed 1 does this many floating-point operations in a second. It is fitted to the MPI benchmarks.
OPERATIONS_PER_SECOND = 4e9
#: A division, a call of the library, and a byte that is copied or set count as so many operations.
DIVISION_OPERATIONS, CALL_OPERATIONS, BYTE_OPERATIONS = 3, 20, 0.1
#: These mostly run beside the floating-point operations, so an integer operation and a load or a store count as less.
INTEGER_OPERATIONS, ACCESS_OPERATIONS = 0.125, 0.25
#: This network serves only to decide which message a wildcard receive gets.
LATENCY_SECONDS, BYTES_PER_SECOND = 2e-6, 5e9
#: A message of unknown length, from a buffer of unknown size, is taken to have this many elements.
LIKELY_COUNT = 1000
#: A buffer for messages of varying length is made for the worst case, so a message is taken to fill this part of it.
LIKELY_FILL = 0.25

#: One prediction interprets at most so many iterations and calls, over all ranks.
MOST_STEPS = 6_000_000
MOST_CALL_DEPTH = 200
#: A loop that only guesses keep going is left after so many iterations.
MOST_GUESSED_TRIPS = 50_000
#: Past so many steps, and so many for each rank, an inner loop of unknown length runs only once.
GUESSING_STEPS, GUESSING_STEPS_PER_RANK = 100_000, 300
#: A nest without communication is run for so many iterations, and then summarized.
SHORT_NEST = 100
#: If that leaves estimates, a second attempt may run so many more iterations of such nests, over all ranks.
LONG_NESTS = 3_000_000
#: A summary and a call inside such a nest count as so many iterations.
SUMMARY_FUEL, CALL_FUEL = 100, 20
#: A loop over floating-point arrays is run only if it has at most so many iterations, and no loop inside.
SHORT_DATA_LOOP = 4
#: No iteration that communicates is skipped until the ranks have posted so many transfers.
TRANSFERS_BEFORE_SKIPPING = 20_000
#: Nor is any skipped in a loop with fewer iterations left than this.
FEWEST_SKIPPED = 6
#: A message carries at most so many known values.
MOST_CARRIED = 10_000
#: A message of a derived datatype carries values only if they lie in at most so many blocks.
MOST_BLOCKS = 32
#: From memory that was cleared, a message carries its zeros only if it has at most so many elements.
MOST_ZEROS = 64
