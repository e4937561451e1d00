"""The worker's and the coordinator's decisions, as state machines with no clock, socket or disk.

A `Ledger` counts each batch once. An `Uplink` keeps a `Coordinator` informed of the ledger's
total through any protocol, and mends lost connections and restarts with snapshots. The services
and the failure simulation drive these same classes.
"""
