"""Models on disk: the YAML model file, network files and the saved model."""

from bayesfleet.formats.dispatch import (
    ModelSource,
    check_writable,
    load_model,
    read_network,
    write_network,
)

__all__ = ["ModelSource", "check_writable", "load_model", "read_network", "write_network"]
