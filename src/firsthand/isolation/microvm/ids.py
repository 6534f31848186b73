"""Numbers and paths that native/machine has too."""

# The guest kernel's ids for the workload's root and for its user. The host's system files must
# reach the guest as the first, and the user's own as the second.
ROOT, USER = 65534, 1000
GATEWAY = "192.0.2.53"  # inside, where containers too can reach it
SYSTEM = "/system"  # the workload's root folder, as the guest's process 1 sees it
CGROUP = "/workload"
PROGRAMS = "/run/firsthand"
