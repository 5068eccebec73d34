/* Measures the hosts of an MPI job and the network between them. Ranks 2h and 2h + 1 run on host h.

   One host or pair is measured at a time, while the other ranks sleep. Rank 0 prints lines of the form
   "NAME HOST OTHER VALUE". The argument is the folder of the kernel's energy meters. Without it, the program prints the
   speed of this machine alone. */
#define _GNU_SOURCE
#include <glob.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LARGEST = 1 << 26, ROUNDS = 101, TEXT = 1 << 16 };
enum { DATA, ANSWER, GO };

static char *buffer, text[TEXT];
static int rank;
/* A message on this communicator is not received until its sender says so. */
static MPI_Comm held;

static double now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void report(const char *name, int other, double value)
{
    size_t used = strlen(text);
    snprintf(text + used, TEXT - used, "%s %d %d %.17g\n", name, rank / 2, other / 2, value);
}

static void sleeping_barrier(void)
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), !is_done;)
        usleep(2000);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, ascending);
    return values[count / 2];
}

/* Returns the least CPU time of a stencil on 2 MB, which it repeats for so many seconds. */
static double work(double seconds)
{
    enum { SIDE = 360 };
    static double grids[2][SIDE][SIDE];
    static volatile double result;
    double least = 1e9;
    for (double end = now(CLOCK_MONOTONIC) + seconds; now(CLOCK_MONOTONIC) < end;) {
        double start = now(CLOCK_THREAD_CPUTIME_ID);
        for (int step = 0; step < 8; step++)
            for (int i = 1; i < SIDE - 1; i++)
                for (int j = 1; j < SIDE - 1; j++) {
                    double (*old)[SIDE] = grids[step % 2];
                    grids[1 - step % 2][i][j] = 0.2 * (1 + old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]);
                }
        result += grids[0][SIDE / 2][SIDE / 2];
        double took = now(CLOCK_THREAD_CPUTIME_ID) - start;
        least = took < least ? took : least;
    }
    return least;
}

/* Returns the joules that the processors' packages have used, or 0 if the meters cannot be read. */
static double metered(const char *folder)
{
    char pattern[4200];
    double sum = 0, microjoules;
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/intel-rapl:[0-9]/energy_uj", folder);
    if (glob(pattern, 0, NULL, &found))
        return 0;
    for (size_t at = 0; at < found.gl_pathc; at++) {
        FILE *file = fopen(found.gl_pathv[at], "r");
        sum += file && fscanf(file, "%lf", &microjoules) == 1 ? microjoules / 1e6 : 0;
        if (file)
            fclose(file);
    }
    globfree(&found);
    return sum;
}

static void measure_power(const char *name, const char *folder, int busy_cores)
{
    double start = now(CLOCK_MONOTONIC), before = metered(folder);
    if (!before)
        return;
    for (int core = 0; core < busy_cores; core++)
        if (!fork())
            work(0.5), _exit(0);
    usleep(500000);
    /* A meter that has wrapped around gives a negative figure, which is not used. */
    report(name, rank, (metered(folder) - before) / (now(CLOCK_MONOTONIC) - start));
    while (wait(NULL) > 0)
        continue;
}

static int counted_by_hwloc(const char *type, int otherwise)
{
    char command[200];
    int count = 0;
    snprintf(command, sizeof command, "exec 2>/dev/null; hwloc-calc --restrict $(hwloc-bind --get) --number-of %s all", type);
    FILE *output = popen(command, "r");
    if (output) {
        count = fscanf(output, "%d", &count) == 1 ? count : 0;
        pclose(output);
    }
    return count > 0 ? count : otherwise;
}

/* Hosts share a machine if they have the same running kernel and the same processors. */
static void measure_host(const char *meters)
{
    struct {
        char boot[40];
        cpu_set_t processors;
    } identity;
    unsigned long long hash = 0;
    memset(&identity, 0, sizeof identity);
    FILE *boot = fopen("/proc/sys/kernel/random/boot_id", "r");
    if (!boot || !fgets(identity.boot, sizeof identity.boot, boot))
        gethostname(identity.boot, sizeof identity.boot - 1);
    if (boot)
        fclose(boot);
    sched_getaffinity(0, sizeof identity.processors, &identity.processors);
    for (size_t at = 0; at < sizeof identity; at++)
        hash = (hash * 257 + ((unsigned char *)&identity)[at]) % 35184372088777;
    int cores = counted_by_hwloc("core", CPU_COUNT(&identity.processors));
    report("machine", rank, (double)hash);
    report("cores", rank, cores);
    report("sockets", rank, counted_by_hwloc("package", 1));
    report("work", rank, work(0.3));
    if (meters) {
        measure_power("idle_watts", meters, 0);
        measure_power("busy_watts", meters, cores);
    }
}

/* The leader sends so many bytes, and the other answers with none. Returns the time, and sets that of the send. */
static double round_trip(int other, int bytes, int tag, double *sending)
{
    double start = MPI_Wtime();
    MPI_Send(buffer, bytes, MPI_BYTE, other, tag, MPI_COMM_WORLD);
    *sending = MPI_Wtime() - start;
    MPI_Recv(buffer, 0, MPI_BYTE, other, ANSWER, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Wtime() - start;
}

/* Answers until a message has the tag ANSWER. The tag GO lets a message on `held` be received. */
static void follow(int leader)
{
    for (MPI_Status status = {0}; status.MPI_TAG != ANSWER;) {
        MPI_Recv(buffer, LARGEST, MPI_BYTE, leader, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        if (status.MPI_TAG == GO)
            MPI_Recv(buffer, LARGEST, MPI_BYTE, leader, DATA, held, MPI_STATUS_IGNORE);
        MPI_Send(buffer, 0, MPI_BYTE, leader, ANSWER, MPI_COMM_WORLD);
    }
}

/* Returns the largest of some sizes at which a send ends although its receive has not been posted. */
static int eager_bytes(int other, double latency, double rate)
{
    int largest = 0, is_done = 1;
    for (int size = 1024; is_done && size <= 1 << 20; size *= 2) {
        MPI_Request request;
        double unused, end = MPI_Wtime() + 0.02 + 4 * latency + 2 * size / rate;
        MPI_Isend(buffer, size - 256, MPI_BYTE, other, DATA, held, &request);
        do
            MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        while (!is_done && MPI_Wtime() < end);
        largest = is_done ? size - 256 : largest;
        round_trip(other, 0, GO, &unused);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return largest;
}

/* The messages grow until one takes 25 ms. Within a host they stop at `most`, a size that programs often send. */
static void lead(int other, int most, int with_protocol)
{
    double trips[ROUNDS], sends[ROUNDS], unused;
    int count = 0, bytes = 1 << 12;
    round_trip(other, 8, DATA, &unused);
    for (double end = MPI_Wtime() + 0.05; count < ROUNDS && (count < 5 || MPI_Wtime() < end); count++)
        trips[count] = round_trip(other, 8, DATA, &sends[count]);
    double latency = median(trips, count) / 2;
    report("latency", other, latency);
    report("overhead", other, median(sends, count));
    while (round_trip(other, bytes, DATA, &unused) < 0.025 + 20 * latency && bytes < most)
        bytes *= 2;
    for (count = 0; count < 3; count++)
        trips[count] = round_trip(other, bytes, DATA, &unused);
    double trip = median(trips, count), rate = bytes / (trip > 4 * latency ? trip - 2 * latency : trip);
    report("rate", other, rate);
    if (with_protocol)
        report("eager", other, eager_bytes(other, latency, rate));
    round_trip(other, 0, ANSWER, &unused);
}

static void measure_pair(int leader, int other)
{
    if (rank == leader)
        lead(other, leader / 2 == other / 2 ? 1 << 20 : LARGEST, leader == 0 && other == 2);
    else if (rank == other)
        follow(leader);
    sleeping_barrier();
}

int main(int argc, char **argv)
{
    int ranks;
    if (argc < 2) {
        measure_host(NULL);
        return fputs(text, stdout) < 0;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm_dup(MPI_COMM_WORLD, &held);
    char *all = calloc(rank ? 1 : (size_t)ranks, TEXT);
    if (!(buffer = malloc(LARGEST)) || !all)
        MPI_Abort(MPI_COMM_WORLD, 1);
    memset(buffer, 1, LARGEST);
    sleeping_barrier();
    for (int first = 0; first < ranks; first += 2) {
        if (rank == first)
            measure_host(argv[1]);
        sleeping_barrier();
        measure_pair(first, first + 1);
        for (int second = first + 2; second < ranks; second += 2)
            measure_pair(first, second);
    }
    MPI_Gather(text, TEXT, MPI_CHAR, all, TEXT, MPI_CHAR, 0, MPI_COMM_WORLD);
    for (int other = 0; rank == 0 && other < ranks; other++)
        fputs(all + (size_t)other * TEXT, stdout);
    return MPI_Finalize();
}
