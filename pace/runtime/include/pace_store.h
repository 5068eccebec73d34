/* What the online search has found, in one file for each tuner and kind of CPU.

   A file is replaced whole, and one that fails any check is taken as empty. So the worst that other processes, a kill
   or a bad disk can do is to lose what was learnt. */
#ifndef PACE_STORE_H
#define PACE_STORE_H
#include "pace_search.h"
#include "pace_system.h"

enum { pace_rt_store_version = 1, pace_rt_most_samples = 64 };

struct pace_rt_store {
    unsigned long long version, identity, checksum;
    struct pace_rt_class classes[pace_rt_classes];
};

/* What some values cost at some sizes, on one thread. */
struct pace_rt_sample {
    long long sizes[4], values[pace_rt_most_parameters];
    double cost;
};

static __inline__ unsigned long long pace_rt_hash(unsigned long long hash, const void *data, unsigned long bytes)
{
    const unsigned char *next = (const unsigned char *)data;
    while (bytes--)
        hash = (hash ^ *next++) * 0x100000001b3ULL;
    return hash;
}

/* Hosts with different CPUs may share a home folder. */
static __inline__ unsigned long long pace_rt_cpu(void)
{
    static const char *const fields[] = {"\nmodel", "\ncpu family", "\ncache size", "\nCPU implementer", "\nCPU part"};
    unsigned long long hash = 1;
    char text[1024];
    const char *line;
    unsigned at;
    void *file = pace_rt_open("/proc/cpuinfo", "rec");
    if (!file)
        return hash;
    text[pace_rt_read(text, 1, sizeof text - 1, file)] = 0;
    pace_rt_close(file);
    for (at = 0; at < sizeof fields / sizeof *fields; at++)
        for (line = text; (line = __builtin_strstr(line, fields[at])); line++)
            hash = pace_rt_hash(hash, line, __builtin_strcspn(line + 1, "\n") + 1);
    return hash;
}

static __inline__ unsigned long long pace_rt_identity(const char *name, const struct pace_rt_space *space)
{
    unsigned long long hash = pace_rt_hash(pace_rt_cpu(), name, __builtin_strlen(name));
    const struct pace_parameter *parameter;
    for (parameter = space->parameters; parameter < space->parameters + space->count; parameter++) {
        hash = pace_rt_hash(hash, parameter->name, __builtin_strlen(parameter->name) + 1);
        hash = pace_rt_hash(hash, &parameter->kind, sizeof parameter->kind);
        hash = pace_rt_hash(hash, &parameter->least, sizeof parameter->least);
        hash = pace_rt_hash(hash, &parameter->most, sizeof parameter->most);
        hash = pace_rt_hash(hash, &parameter->step, sizeof parameter->step);
    }
    return hash;
}

/* As `pace.support.home.data_dir` finds it. Leaves `path` empty if there is no place. */
static __inline__ void pace_rt_locate(char *path, const char *folder, unsigned long long identity)
{
    const char *base = pace_rt_variable("PACE_HOME"), *below = "";
    if (!base || !*base) {
        base = pace_rt_variable("XDG_DATA_HOME"), below = "/pace";
        if (!base || *base != '/')
            base = pace_rt_variable("HOME"), below = "/.local/share/pace";
    }
    if (!base || !*base ||
        __builtin_snprintf(path, pace_rt_path_bytes, "%s%s/%s/%016llx.v%d", base, below, folder, identity,
                           pace_rt_store_version) >= pace_rt_path_bytes)
        *path = 0;
}

/* Whether the search can go on from here without leaving its arrays. */
static __inline__ int pace_rt_is_sound(const struct pace_rt_space *space, const struct pace_rt_class *state)
{
    return state->parameter >= -2 && state->parameter < space->count && state->last_parameter < space->count &&
           state->move >= 0 && state->move < pace_rt_most_choices && state->threads >= 1;
}

static __inline__ int pace_rt_load(const char *path, unsigned long long identity, struct pace_rt_store *store)
{
    void *file = pace_rt_open(path, "rec");
    int is_whole = file && pace_rt_read(store, sizeof *store, 1, file) == 1;
    if (file)
        pace_rt_close(file);
    if (is_whole && store->version == pace_rt_store_version && store->identity == identity &&
        store->checksum == pace_rt_hash(identity, store->classes, sizeof store->classes))
        return 1;
    __builtin_memset(store, 0, sizeof *store);
    return 0;
}

static __inline__ void pace_rt_make_folders(char *path)
{
    char *slash;
    for (slash = path; (slash = __builtin_strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        pace_rt_make_folder(path, 0777);
    }
}

/* Adds the classes that this process has used to what the file holds by now. A full file loses its least used. */
static __inline__ void pace_rt_save(char *path, const struct pace_rt_store *own)
{
    char draft[pace_rt_path_bytes];
    const struct pace_rt_class *state;
    struct pace_rt_class *place, *other;
    struct pace_rt_store *merged = *path ? (struct pace_rt_store *)__builtin_malloc(sizeof *merged) : 0;
    void *file;
    if (!merged)
        return;
    if (!pace_rt_load(path, own->identity, merged))
        pace_rt_make_folders(path);
    for (state = own->classes; state < own->classes + pace_rt_classes; state++) {
        if (!state->is_used)
            continue;
        for (place = other = merged->classes; other < merged->classes + pace_rt_classes; other++)
            if (place->key != state->key && (other->key == state->key || other->calls < place->calls))
                place = other;
        *place = *state;
        place->is_used = 0;
    }
    merged->version = pace_rt_store_version;
    merged->identity = own->identity;
    merged->checksum = pace_rt_hash(own->identity, merged->classes, sizeof merged->classes);
    if ((file = pace_rt_draft(path, draft)))
        pace_rt_publish(file, pace_rt_write(merged, sizeof *merged, 1, file) == 1, draft, path);
    __builtin_free(merged);
}

/* Text for `pace learn`. Costs are whole femtoseconds: a program's locale may change how fractions print. */
static __inline__ void pace_rt_save_samples(const char *name, const struct pace_rt_space *space,
                                            const struct pace_rt_sample *samples, int count)
{
    char path[pace_rt_path_bytes], draft[pace_rt_path_bytes];
    const struct pace_rt_sample *sample;
    int number;
    void *file;
    pace_rt_locate(path, "samples", pace_rt_identity(name, space));
    if (!*path || !count)
        return;
    pace_rt_make_folders(path);
    if (!(file = pace_rt_draft(path, draft)))
        return;
    pace_rt_print(file, "pace-samples 1 %016llx\n", pace_rt_cpu());
    for (number = 0; number < space->count; number++)
        pace_rt_print(file, "%s:%u ", space->parameters[number].name, space->parameters[number].versions);
    for (sample = samples; sample < samples + count; sample++) {
        pace_rt_print(file, "\n%lld %lld %lld %lld %.0f", sample->sizes[0], sample->sizes[1], sample->sizes[2],
                      sample->sizes[3], sample->cost * 1e6);
        for (number = 0; number < space->count; number++)
            pace_rt_print(file, " %lld", sample->values[number]);
    }
    pace_rt_publish(file, pace_rt_print(file, "\n\n%s", name) > 0, draft, path);
}

#endif
