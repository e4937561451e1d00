"""The worker, the coordinator and the command line: sockets, disks and time."""
