"""Sum every site's count tables with no coordinator: DiSC, as a pure state machine.

The `router` gives each family its owners. A `method` turns a site's counts into something that can
be merged twice without harm. The `manager` spreads that until the owners have it all.
"""
