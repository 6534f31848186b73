/* Puts the workload's files together at SYSTEM: the host's system under a writable layer, and the
 * host's live folders on top. No state.
 */
#pragma once

void files_mount_kernels(void); /* our own /proc, /sys and /dev */
void files_assemble(void);      /* in the workload's network, which its /sys is to show */
void files_save(void);
