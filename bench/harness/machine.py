"""The hardware, its memory bandwidth, and the software being compared."""

import os
import platform
import subprocess
import tempfile
from importlib import metadata
from pathlib import Path

PACKAGES = ("taichi", "numba", "jax", "numpy", "scipy")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def processor() -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {key.strip(): value.strip() for key, _, value in lines}
    name = facts.get("model name", platform.machine())
    if "cpu family" in facts:  # Virtual machines often give only the brand as the name.
        name += f" (family {facts['cpu family']}, model {facts['model']})"
    flags = facts.get("flags", facts.get("Features", "")).split()
    widest = [flag for flag in ("avx512f", "avx2", "avx", "asimd") if flag in flags][:1]
    return ", ".join([name, *widest])


def caches() -> list[str]:
    return [
        f"L{(folder / 'level').read_text().strip()} {(folder / 'size').read_text().strip()}"
        for folder in sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"))
        if (folder / "size").exists() and "Instruction" not in (folder / "type").read_text()
    ]


def version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def describe() -> str:
    hardware = ", ".join([processor(), f"{cores()} cores", *caches()])
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return f"- Hardware: {hardware}\n- Software: Python {platform.python_version()}, {packages}\n"


def bandwidth() -> dict[str, float]:
    """GB/s on all cores, for "read", "copy", "update" (in place) and "non-temporal copy"."""
    source = Path(__file__).with_name("bandwidth.c")
    with tempfile.TemporaryDirectory(prefix="treadle-bench-") as folder:
        program = Path(folder, "bandwidth")
        flags = ["-O2", "-march=native", "-pthread", "-D_GNU_SOURCE"]
        subprocess.run(["cc", *flags, source, "-o", program], check=True)
        output = subprocess.check_output([program, str(cores())], text=True)
    pairs = (line.split(":") for line in output.splitlines())
    return {name: float(rate) for name, rate in pairs}
