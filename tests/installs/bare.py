"""bare.py ROOT SCRIPT [ARGUMENT...] runs a script where there is no compiler, LLVM or shell.

ROOT is filled with this Python, its packages, and those system libraries that a manylinux wheel may
count on. The script then sees it as the whole file system.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

SYSTEM = "c m mvec dl pthread rt util z stdc++ gcc_s".split()

root, script, *arguments = sys.argv[1:]
python, packages = Path(sys.executable).resolve(), sysconfig.get_path("platlib")
standard = Path(sysconfig.get_path("stdlib"))


def copy(path):
    target = Path(root, *Path(path).parts[1:])
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, target)


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


shutil.rmtree(root, ignore_errors=True)
unwanted = shutil.ignore_patterns("site-packages", "test", "tests", "__pycache__", "config-*")
for folder in standard, packages:
    shutil.copytree(folder, f"{root}{folder}", ignore=unwanted)

ctypes_module = standard.glob("lib-dynload/_ctypes.*")  # NumPy imports it.
needed = re.findall(r"(/\S+) \(0x", output_of("ldd", python, *ctypes_module))
system = Path(next(path for path in needed if "/libc.so" in path)).parent
promised = [path for name in SYSTEM for path in system.glob(f"lib{name}.so.[0-9]")]
for path in python, script, *needed, *promised:
    copy(path)

folders = ":".join({str(Path(path).parent) for path in needed})
variables = {"PYTHONPATH": packages, "PYTHONHOME": sys.base_prefix, "LD_LIBRARY_PATH": folders}
command = [shutil.which("unshare"), "--map-root-user", f"--root={root}", python, script, *arguments]
sys.exit(subprocess.run(command, env=variables, check=False).returncode)
