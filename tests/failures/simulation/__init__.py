"""A whole fleet in one thread, where a seed decides everything that happens and when.

The production state machines and stores run unchanged. Only the sockets, the disks and the clock
are stand-ins. `truth` works out the right answers from the rows alone, `checks` holds the fleet to
them, and `chaos` picks the events.
"""
