"""Lets numba use the kernels compiled into the image. Python imports this as it starts.

numba keys its cache on the exact processor, which differs between the builder and the nodes, and
will not even read a cache that it cannot write to.
"""

import os
import sys
from pathlib import Path

_SHIPPED = Path(sys.prefix, "kernels")
_X86_64_V3 = {"avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe"}


def _name_a_common_processor() -> None:
    """A node of another kind than the builder compiles its own kernels, as they are needed."""
    if "NUMBA_CPU_NAME" not in os.environ:
        is_v3 = _X86_64_V3.issubset(Path("/proc/cpuinfo").read_text().split())
        os.environ["NUMBA_CPU_NAME"] = "x86-64-v3" if is_v3 else "generic"
        os.environ["NUMBA_CPU_FEATURES"] = ""


def _copy_to(cache: Path) -> None:
    """All or nothing, since processes may start together."""
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory(dir=cache.parent) as scratch:
        for source in _SHIPPED.glob("*/*"):
            target = Path(scratch, "kernels", source.relative_to(_SHIPPED))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)  # Without the read-only modes.
        try:
            Path(scratch, "kernels").rename(cache)
        except OSError:
            if not cache.is_dir():
                raise


_name_a_common_processor()
_cache = os.environ.get("NUMBA_CACHE_DIR")
if _cache and _SHIPPED.is_dir() and not Path(_cache).exists():
    _copy_to(Path(_cache))
