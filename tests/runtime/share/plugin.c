/* A library with OpenMP, which habits.c loads. Its constructor has a barrier. */
#include <omp.h>

static int calls, table[100], mirror[100];

__attribute__((constructor)) static void fill(void)
{
#ifdef EAGER
#pragma omp parallel
#endif
    {
#pragma omp for
        for (int i = 0; i < 100; i++)
            table[i] = i;
#pragma omp for
        for (int i = 0; i < 100; i++)
            mirror[i] = table[99 - i];
    }
}

/* Returns 4950, and a million for each call since the library was loaded. */
int count(void)
{
    int sum = 0;
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel
    {
#pragma omp for
        for (int i = 0; i < 100; i++) {
            omp_set_lock(&lock);
            sum += mirror[i];
            omp_unset_lock(&lock);
        }
#pragma omp barrier
    }
    omp_destroy_lock(&lock);
    return sum + 1000000 * (++calls % 1000);
}
