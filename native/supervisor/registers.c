#include "supervisor/registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#if defined(__x86_64__)

/* On entry `call` is whole. After the call only its number and `result` are to be relied on. */
bool registers_call(pid_t tid, struct call *call, long *result)
{
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tid, 0, &r))
        return false;
    *call = (struct call){(int)r.orig_rax, {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}, false};
    *result = r.rax;
    return true;
}

void registers_return(pid_t tid, long result)
{
    ptrace(PTRACE_POKEUSER, tid, __builtin_offsetof(struct user_regs_struct, rax), result);
}

void registers_skip(pid_t tid, long result)
{
    ptrace(PTRACE_POKEUSER, tid, __builtin_offsetof(struct user_regs_struct, orig_rax), -1l);
    registers_return(tid, result);
}

void registers_argument(pid_t tid, int index, uint64_t value)
{
    struct user_regs_struct r;
    unsigned long *arguments[] = {&r.rdi, &r.rsi, &r.rdx, &r.r10, &r.r8, &r.r9};
    ptrace(PTRACE_POKEUSER, tid, (char *)arguments[index] - (char *)&r, value);
}

uint64_t registers_stack(pid_t tid)
{
    struct user_regs_struct r = {0};
    ptrace(PTRACE_GETREGS, tid, 0, &r);
    return r.rsp;
}

static void put_call(pid_t tid, const struct call *call, bool again)
{
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tid, 0, &r))
        return;
    r.rdi = call->args[0], r.rsi = call->args[1], r.rdx = call->args[2];
    r.orig_rax = call->number;
    if (again)
        r.rax = call->number, r.rip -= 2;
    ptrace(PTRACE_SETREGS, tid, 0, &r);
}

#elif defined(__aarch64__)

static size_t transfer(int request, pid_t tid, long set, void *data, size_t size)
{
    struct iovec vector = {data, size};
    return ptrace(request, tid, set, &vector) ? 0 : vector.iov_len;
}

bool registers_call(pid_t tid, struct call *call, long *result)
{
    struct user_regs_struct r = {0};
    if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &r, sizeof r))
        return false;
    *call = (struct call){.number = (int)r.regs[8]};
    memcpy(call->args, r.regs, sizeof call->args);
    *result = r.regs[0];
    return true;
}

void registers_argument(pid_t tid, int index, uint64_t value)
{
    struct user_regs_struct r;
    size_t size = transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &r, sizeof r);
    r.regs[index] = value;
    transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &r, size);
}

void registers_return(pid_t tid, long result)
{
    registers_argument(tid, 0, result);
}

void registers_skip(pid_t tid, long result)
{
    transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(int){-1}, sizeof(int));
    registers_return(tid, result);
}

uint64_t registers_stack(pid_t tid)
{
    struct user_regs_struct r = {0};
    transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &r, sizeof r);
    return r.sp;
}

static void put_call(pid_t tid, const struct call *call, bool again)
{
    struct user_regs_struct r = {0};
    size_t size = transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &r, sizeof r);
    memcpy(r.regs, call->args, 3 * sizeof *call->args);
    r.regs[8] = call->number; /* which is where gVisor reads it */
    r.pc -= again ? 4 : 0;
    transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &r, size);
}

#endif

/* On the way into a call: makes another in its place, of at most three arguments. */
void registers_replace(pid_t tid, const struct call *call)
{
    put_call(tid, call, false);
}

/* On the way out of that other: the task is to make its own call again. */
void registers_repeat(pid_t tid, const struct call *call)
{
    put_call(tid, call, true);
}
