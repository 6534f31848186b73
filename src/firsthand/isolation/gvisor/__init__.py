"""All that is gVisor's. Only the table in `isolation` imports it, starting at `sandbox`.

Fine limits, with release 20240729: /proc/PID/status has no signal masks, and /dev/tty is the run's
terminal for every process. SIGSTOP to process 1 stops it from reaping orphans. A mounted socket
that nobody listens on accepts and then closes. gVisor opens a FIFO of the host's when it looks its
name up, which lets a writer outside go on. Terminal modes set before a checkpoint are not sent
again after a restore.
"""
