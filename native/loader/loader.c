#include "loader/loader.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include "loader/linker.h"

#define LOG_BYTES (16 << 20) /* its pages are touched only on a failure */

/* By how its section begins. With a `target`, the rest of the section names a type of the kernel's. */
static const struct kind {
    const char *section;
    int type, hook, target_kind;
    const char *target;
} KINDS[] = {
    {"tp_btf/", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, BTF_KIND_TYPEDEF, "btf_trace_"},
    {"fentry/", BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, BTF_KIND_FUNC, ""},
    {"lsm/", BPF_PROG_TYPE_LSM, BPF_LSM_MAC, BTF_KIND_FUNC, "bpf_lsm_"},
    {"cgroup/connect4", BPF_PROG_TYPE_CGROUP_SOCK_ADDR, BPF_CGROUP_INET4_CONNECT, 0, NULL},
    {"cgroup/connect6", BPF_PROG_TYPE_CGROUP_SOCK_ADDR, BPF_CGROUP_INET6_CONNECT, 0, NULL},
    {"cgroup/sendmsg4", BPF_PROG_TYPE_CGROUP_SOCK_ADDR, BPF_CGROUP_UDP4_SENDMSG, 0, NULL},
    {"cgroup/sendmsg6", BPF_PROG_TYPE_CGROUP_SOCK_ADDR, BPF_CGROUP_UDP6_SENDMSG, 0, NULL},
    {"cgroup/connect_unix", BPF_PROG_TYPE_CGROUP_SOCK_ADDR, BPF_CGROUP_UNIX_CONNECT, 0, NULL},
    {"cgroup/sendmsg_unix", BPF_PROG_TYPE_CGROUP_SOCK_ADDR, BPF_CGROUP_UNIX_SENDMSG, 0, NULL},
    {"syscall", BPF_PROG_TYPE_SYSCALL, 0, 0, NULL},
    {"uprobe", BPF_PROG_TYPE_KPROBE, 0, 0, NULL},
    {"uretprobe", BPF_PROG_TYPE_KPROBE, 0, 0, NULL},
};

static struct btf kernel;

static const struct kind *kind_of(const struct program *program)
{
    for (const struct kind *kind = KINDS; kind < KINDS + COUNT(KINDS); kind++)
        if (!strncmp(program->section, kind->section, strlen(kind->section)))
            return kind;
    abort();
}

/* 0 if the kernel has none, or none is needed. */
static uint32_t target_of(const struct program *program)
{
    const struct kind *kind = kind_of(program);
    char name[128];
    if (!kind->target || (!kernel.count && !btf_of_kernel(&kernel)))
        return 0;
    snprintf(name, sizeof name, "%s%s", kind->target, program->section + strlen(kind->section));
    return btf_find(&kernel, kind->target_kind, name);
}

bool kernel_has_function(const char *name)
{
    return (kernel.count || btf_of_kernel(&kernel)) && btf_find(&kernel, BTF_KIND_FUNC, name);
}

bool program_has_hook(const struct program *program)
{
    return target_of(program);
}

static int verify(struct object *object, const struct program *program, char *log)
{
    const struct kind *kind = kind_of(program);
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    if (kind->target && !(request.attach_btf_id = target_of(program)))
        return errno = ESRCH, -1;
    struct linked linked = link_program(object, program, &kernel);
    snprintf(request.prog_name, sizeof request.prog_name, "%s", program->name);
    request.prog_type = kind->type;
    request.expected_attach_type = kind->hook;
    request.prog_flags = kind->type == BPF_PROG_TYPE_SYSCALL ? BPF_F_SLEEPABLE : 0;
    request.license = (uint64_t)(object->image + object_section(object, "license")->sh_offset);
    request.insns = (uint64_t)linked.code;
    request.insn_cnt = linked.length;
    request.prog_btf_fd = object->btf_fd;
    request.func_info = (uint64_t)linked.functions.bytes;
    request.func_info_rec_size = linked.functions.size;
    request.func_info_cnt = linked.functions.count;
    request.core_relos = (uint64_t)linked.fields.bytes;
    request.core_relo_rec_size = linked.fields.size;
    request.core_relo_cnt = linked.fields.count;
    if (log) {
        request.line_info = (uint64_t)linked.lines.bytes;
        request.line_info_rec_size = linked.lines.size;
        request.line_info_cnt = linked.lines.count;
        request.log_buf = (uint64_t)log;
        request.log_size = LOG_BYTES;
        request.log_level = 1;
    }
    int fd;
    while ((fd = bpf(BPF_PROG_LOAD, &request)) < 0 && errno == EAGAIN) /* after a signal or a freeze */
        ;
    linked_free(&linked);
    return fd;
}

struct job {
    struct object *object;
    struct program *program;
    pthread_t thread;
    bool threaded;
    int error;
};

static void *carry_out(void *argument)
{
    struct job *job = argument;
    job->program->fd = verify(job->object, job->program, NULL);
    job->error = job->program->fd < 0 && !job->program->optional ? errno : 0;
    return NULL;
}

static void explain(const struct job *job, char *end, size_t size)
{
    char *log = calloc(1, LOG_BYTES);
    if (log) {
        close(verify(job->object, job->program, log));
        size_t length = strlen(log);
        strcpy(end, log + (length < size ? 0 : length - size + 1));
    }
    free(log);
}

/* Verifying takes nearly all the time, and the kernel can verify programs side by side. */
bool object_load(struct object *object, char *log, size_t size)
{
    struct job jobs[MOST_PARTS], *end = jobs, *failed = NULL;
    *log = 0;
    if (!object_make_maps(object) || (!kernel.count && !btf_of_kernel(&kernel)))
        return false;
    for (size_t i = 0; i < object->program_count; i++) {
        if (!object->programs[i].wanted)
            continue;
        *end = (struct job){.object = object, .program = &object->programs[i]};
        if (!(end->threaded = !pthread_create(&end->thread, NULL, carry_out, end)))
            carry_out(end);
        end++;
    }
    for (struct job *job = jobs; job < end; job++) {
        if (job->threaded)
            pthread_join(job->thread, NULL);
        failed = failed ?: job->error ? job : NULL;
    }
    if (failed) {
        explain(failed, log, size);
        errno = failed->error;
    }
    return !failed;
}

bool program_is_for_cgroup(const struct program *program)
{
    return kind_of(program)->type == BPF_PROG_TYPE_CGROUP_SOCK_ADDR;
}

int program_attach(const struct program *program)
{
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.raw_tracepoint.prog_fd = program->fd;
    return bpf(BPF_RAW_TRACEPOINT_OPEN, &request);
}

int program_attach_cgroup(const struct program *program, int cgroup)
{
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.link_create.prog_fd = program->fd;
    request.link_create.target_fd = cgroup;
    request.link_create.attach_type = kind_of(program)->hook;
    return bpf(BPF_LINK_CREATE, &request);
}

int program_attach_uprobe(const struct program *program, int file, uint64_t offset, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct words type = read_to_end(open("/sys/bus/event_source/devices/uprobe/type", O_RDONLY));
    struct perf_event_attr probe = {.size = sizeof probe,
                                    .type = type.size ? atoi(type.bytes) : -1,
                                    .config = !strcmp(program->section, "uretprobe"),
                                    .uprobe_path = (uint64_t)path,
                                    .probe_offset = offset};
    free(type.bytes);
    int fd = syscall(SYS_perf_event_open, &probe, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 || !ioctl(fd, PERF_EVENT_IOC_SET_BPF, program->fd))
        return fd;
    int error = errno;
    close(fd);
    return errno = error, -1;
}

/* A program is not run on a processor where it has been preempted, and the kernel counts that. */
uint64_t program_misses(const struct program *program)
{
    struct bpf_prog_info info = {0};
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.info.bpf_fd = program->fd;
    request.info.info_len = sizeof info;
    request.info.info = (uint64_t)&info;
    bpf(BPF_OBJ_GET_INFO_BY_FD, &request);
    return info.recursion_misses;
}
