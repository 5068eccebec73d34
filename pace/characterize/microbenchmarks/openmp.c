/* openmp THREADS: the time to fork and join a team that is awake, and to pass a barrier. */
#include "bench.h"

#include <omp.h>

enum { REPEATS = 32, BUDGET_NS = 30000000 };

static double time_forks(int threads) {
    const int64_t start = now_ns();
    for (int i = 0; i < REPEATS; i++) {
#pragma omp parallel num_threads(threads)
        if (omp_get_num_threads() != threads)
            fail("the OpenMP runtime gives fewer threads than there are cores");
    }
    return (double)(now_ns() - start) / REPEATS;
}

static double time_barriers(int threads) {
    double time = 0;
#pragma omp parallel num_threads(threads)
    {
#pragma omp barrier
        const int64_t start = now_ns();
        for (int i = 0; i < REPEATS; i++) {
#pragma omp barrier
        }
        if (omp_get_thread_num() == 0)
            time = (double)(now_ns() - start) / REPEATS;
    }
    return time;
}

int main(int argc, char **argv) {
    if (argc != 2)
        fail("usage: openmp THREADS");
    const int threads = (int)number(argv[1]);
    double fork = time_forks(threads), barrier = 1e9;
    const int64_t deadline = now_ns() + BUDGET_NS;
    do {
        fork = least(fork, time_forks(threads));
        barrier = least(barrier, time_barriers(threads));
    } while (now_ns() < deadline);
    printf("fork %g\nbarrier %g\n", fork, barrier);
    return 0;
}
