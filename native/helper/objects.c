#include "helper/objects.h"

/* The build has made these files first. */
static _Alignas(8) const unsigned char SENSOR[] = {
#embed <sensor.bpf.o>
};
static _Alignas(8) const unsigned char QUICK_SENSOR[] = {
#embed <quick_sensor.bpf.o>
};
static _Alignas(8) const unsigned char LSM[] = {
#embed <lsm.bpf.o>
};
static _Alignas(8) const unsigned char TRIAL[] = {
#embed <trial.bpf.o>
};
static _Alignas(8) const unsigned char OPENSSL[] = {
#embed <openssl.bpf.o>
};

static struct entry {
    const char *name;
    const unsigned char *image;
    struct object *object;
    bool loaded;
} entries[] = {
    {.name = "sensor", .image = SENSOR},
    {.name = "lsm", .image = LSM},
    {.name = "trial", .image = TRIAL},
    {.name = "openssl", .image = OPENSSL},
};
#define EACH(entry) for (struct entry *entry = entries; entry < entries + COUNT(entries); entry++)

/* The maps of ebpf/programs/scope.h. */
static const char *const SHARED[] = {"cgroup", "caller", "settings", "followed", "ring"};

struct object *objects_open(const char *name)
{
    if (!strcmp(name, "sensor") && kernel_has_function("bpf_rdonly_cast"))
        entries[0].image = QUICK_SENSOR;
    EACH(entry)
        if (!strcmp(entry->name, name) && !entry->object)
            return entry->object = object_open((const char *)entry->image);
    return NULL;
}

bool objects_load(struct object *object, char *log, size_t size)
{
    struct object *sensor = objects_find("sensor");
    for (size_t i = 0; sensor && i < COUNT(SHARED); i++)
        if (object_map(object, SHARED[i]))
            object_map(object, SHARED[i])->fd = object_map(sensor, SHARED[i])->fd;
    if (!object_load(object, log, size))
        return false;
    EACH(entry)
        entry->loaded |= entry->object == object;
    return true;
}

struct object *objects_find(const char *name)
{
    EACH(entry)
        if (!strcmp(entry->name, name) && entry->loaded)
            return entry->object;
    return NULL;
}

/* Only these can be skipped. A security hook never is, and a probe has its own count. An optional
 * program is skipped all the time, for interrupts, and an act that it missed is marked as such. */
uint64_t objects_misses(void)
{
    uint64_t misses = 0;
    EACH(entry)
        for (size_t i = 0; entry->loaded && i < entry->object->program_count; i++) {
            const struct program *program = &entry->object->programs[i];
            bool traces = !strncmp(program->section, "tp_btf/", 7) || !strncmp(program->section, "fentry/", 7);
            misses += traces && !program->optional && program->fd >= 0 ? program_misses(program) : 0;
        }
    return misses;
}
