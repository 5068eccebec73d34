/* What sampler.c and locks.c offer each other. */
#include "../interpose.h"

/* Logs that other threads waited so many nanoseconds for a lock, which this thread held up to that call of its own. */
void blame_caller(uint64_t waited, void *return_address);

/* Returns the time that others have waited for this thread's locks, and that nothing has been blamed for yet. */
uint64_t take_lock_waits(uint64_t now);
/* This is in callers.h. */
void forget_unloaded(void);
