/* The hook of each read and write, which may be of a file, a pipe or a socket. */
#pragma once

#include "lsm/socket_hooks.h"

/* sendfile calls no hook for its write to a pipe, none for its receiving, and before Linux 6.5 none
 * but this one for its sending. */
HOOK(file_permission)
{
    u32 pid = acting();
    if (!pid)
        return 0;
    u64 file = ARGUMENT(0);
    u32 kind = kind_of(READ(AS(file, file), f_inode));
    bool writes = ARGUMENT(1) & MAY_WRITE, copies = CALL_NUMBER(registers()) == SYS_SENDFILE;
    if (kind == S_IFSOCK) {
        if (!copies)
            return 0;
        if (!writes) /* it would wait for data whose labels its write has not been judged by */
            return -EINVAL;
        return may_send(pid, READ(AS(file, file), private_data), 0) ? 0 : -EPERM;
    }
    if ((kind != S_IFREG && kind != S_IFIFO) || flags_of(file) & FOR_EXEC)
        return 0;
    if (!writes) {
        if (!start_reading(pid, identity_of(READ(AS(file, file), f_inode)), (struct identity){}))
            return -EPERM;
        file = copies ? (u64)file_at(FIRST_ARGUMENT(registers())) : 0;
        if (!file || kind_of(READ(AS(file, file), f_inode)) != S_IFIFO)
            return 0;
    }
    struct identity id = identity_of(READ(AS(file, file), f_inode));
    return may_write(pid, file, 0) && use(pid, id.device, id.inode, ACCESS_WRITE) ? 0 : -EPERM;
}
