/* This file starts and ends the log, and maps communicators to world ranks. */
#include "wrap.h"

#include <stdlib.h>

static MPI_Group world;
static struct group *groups, no_group;
static int attribute;
static MPI_Comm latest_handle, no_handle;
static const struct communicator *latest, unknown = {.group = &no_group, .is_inter = 1};

int64_t bytes_of(int count, MPI_Datatype type)
{
    MPI_Count size = 0;
    if (count > 0)
        NEXT(PMPI_Type_size_x)(type, &size);
    return count * (int64_t)size;
}

static uint64_t mixed(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* Returns a new record of the group, and frees the handle. */
static struct group *translated(MPI_Group handle)
{
    int size;
    NEXT(PMPI_Group_size)(handle, &size);
    struct group *group = calloc(1, sizeof *group + 2 * (size_t)size * sizeof(int));
    if (group) {
        int *ranks = group->world_ranks + size;
        for (int rank = 0; rank < size; rank++)
            ranks[rank] = rank;
        NEXT(PMPI_Group_translate_ranks)(handle, size, ranks, world, group->world_ranks);
        for (; group->size < size; group->size++)
            group->hash = mixed(group->hash, (uint64_t)group->world_ranks[group->size] + 1);
    }
    NEXT(PMPI_Group_free)(&handle);
    return group;
}

/* Returns the group that the communicator's messages go to. Both sides of an intercommunicator get the same hash. */
static struct group *group_of(MPI_Comm communicator, int is_inter)
{
    MPI_Group handle;
    NEXT(PMPI_Comm_group)(communicator, &handle);
    struct group *group = translated(handle);
    if (group && is_inter) {
        uint64_t own = group->hash;
        free(group);
        NEXT(PMPI_Comm_remote_group)(communicator, &handle);
        if ((group = translated(handle)))
            group->hash += own;
    }
    if (!group)
        return &no_group;
    for (struct group *known = groups; known; known = known->next)
        if (known->hash == group->hash) {
            free(group);
            return known;
        }
    group->next = groups;
    return groups = group;
}

static const struct communicator *described(MPI_Comm handle, int is_counted)
{
    struct communicator *communicator = malloc(sizeof *communicator);
    if (!communicator)
        return &unknown;
    NEXT(PMPI_Comm_test_inter)(handle, &communicator->is_inter);
    NEXT(PMPI_Comm_rank)(handle, &communicator->rank);
    struct group *group = communicator->group = group_of(handle, communicator->is_inter);
    communicator->number = (int64_t)(mixed(group->hash, is_counted ? ++group->communicators : 0) >> 1);
    NEXT(PMPI_Comm_set_attr)(handle, attribute, communicator);
    return communicator;
}

void note_communicator(MPI_Comm handle)
{
    if (handle != no_handle)
        described(handle, 1);
}

const struct communicator *communicator_of(MPI_Comm handle)
{
    int is_known;
    if (handle != latest_handle) {
        NEXT(PMPI_Comm_get_attr)(handle, attribute, &latest, &is_known);
        latest = is_known ? latest : described(handle, 0);
        latest_handle = handle;
    }
    return latest;
}

static int on_copy(MPI_Comm handle, int key, void *state, void *value, void *copy, int *is_copied)
{
    (void)handle, (void)key, (void)state, (void)value, (void)copy;
    *is_copied = 0;
    return MPI_SUCCESS;
}

static int on_free(MPI_Comm handle, int key, void *value, void *state)
{
    (void)key, (void)state;
    __atomic_compare_exchange_n(&latest_handle, &handle, NULL, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    free(value);
    return MPI_SUCCESS;
}

/* A program may have its own copy of a library's object, and then that is the one in use. */
static MPI_Comm predefined(const char *name)
{
    void *found = dlsym(RTLD_DEFAULT, name);
    return found ? found : find_next(name);
}

static int started(int failure)
{
    MPI_Comm all = failure ? NULL : predefined("ompi_mpi_comm_world");
    int rank, ranks, level;
    if (all) {
        no_handle = predefined("ompi_mpi_comm_null");
        NEXT(PMPI_Comm_rank)(all, &rank);
        NEXT(PMPI_Comm_size)(all, &ranks);
        NEXT(PMPI_Comm_group)(all, &world);
        NEXT(PMPI_Query_thread)(&level);
        NEXT(PMPI_Comm_create_keyval)(on_copy, on_free, &attribute, NULL);
        note_communicator(all);
        open_log(rank, ranks, level == MPI_THREAD_MULTIPLE);
    }
    return failure;
}

EXPORTED int MPI_Init(int *argc, char ***argv)
{
    return started(NEXT(MPI_Init)(argc, argv));
}

EXPORTED int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return started(NEXT(MPI_Init_thread)(argc, argv, required, provided));
}

static void end(const char *function, void *return_address, enum state state)
{
    struct call call = enter(function, return_address);
    if (call.site) {
        lock_log();
        leave(&call, 0);
    }
    close_log(state);
}

EXPORTED int MPI_Finalize(void)
{
    end("MPI_Finalize", __builtin_return_address(0), FINISHED);
    /* It must not be a tail call, or its samples would lack this frame. */
    volatile int failure = NEXT(MPI_Finalize)();
    return failure;
}

EXPORTED int MPI_Abort(MPI_Comm handle, int status)
{
    end("MPI_Abort", __builtin_return_address(0), ABORTED);
    return NEXT(MPI_Abort)(handle, status);
}
