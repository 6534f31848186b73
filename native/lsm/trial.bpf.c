/* Loaded, and never attached, to learn whether this kernel takes LSM programs. */
#include "ebpf/programs/kernel.h"

SEC("lsm/file_open")
int trial(void *context)
{
    return 0;
}
