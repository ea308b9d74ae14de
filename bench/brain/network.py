"""Time the COBA network of examples/coba.py beside brainevent and Brian2's C++ standalone mode.

All get the same synapses and starting state, and take Euler steps in f32. Building and compiling
are left out. Exits with 1 if the firing rates are not alike.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.harness import machine, report

STEPS = {4000: 10_000, 400_000: 1500}
RUNNERS = {
    "numpy": "treadle, from NumPy",
    "scan": "treadle, under lax.scan",
    "scan_jnp": "treadle's operators, with the neurons in jax.numpy",
    "brainevent_csr": "brainevent, CSR",
    "brainevent_fcn": "brainevent, fixed fan-out",
    "brian": "Brian2 standalone",
    "brian_openmp": "Brian2 standalone, OpenMP",
}
# The network is chaotic, so different rounding makes different spikes; at 4,000 neurons the mean
# rate over one second then varies by about 5%.
RATE_TOLERANCE = 0.15


def run(name: str, neurons: int, options: argparse.Namespace) -> tuple[float, float]:
    """Seconds per step and Hz, from a process of its own."""
    here = Path(__file__).parent
    words = [sys.executable, here / "network_runners.py", name, neurons, STEPS[neurons]]
    with tempfile.TemporaryDirectory(prefix="treadle-bench-") as folder:
        if name.startswith("brian"):
            network = Path(folder, "network.npz")
            subprocess.run([*words[:2], "save", str(neurons), network], check=True)  # type: ignore[list-item]
            threads = machine.cores() if name == "brian_openmp" else 0
            project = options.brian_folder / f"{name}_{neurons}"
            words = [
                options.brian,
                here / "network_brian.py",
                network,
                STEPS[neurons],
                threads,
                project,
            ]
        output = subprocess.check_output(list(map(str, words)), text=True)
    seconds, rate = json.loads(output.splitlines()[-1])
    return seconds, rate


def compare(neurons: int, options: argparse.Namespace) -> bool:
    results = {name: run(name, neurons, options) for name in options.only}
    peers = [seconds for name, (seconds, _) in results.items() if name.startswith("br")]
    rows = [[f"{neurons:,} neurons", "Step", "Rate", "Over the best peer"]]
    for name, (seconds, rate) in results.items():
        ratio = min(peers) / seconds if peers else None
        rows.append(
            [RUNNERS[name], report.duration(seconds), f"{rate:.1f} Hz", report.times(ratio)]
        )
    print(report.table(rows), flush=True)
    rates = [rate for _, rate in results.values()]
    return max(rates) <= (1 + RATE_TOLERANCE) * min(rates)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--neurons", type=int, nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--only", nargs="+", choices=RUNNERS, default=list(RUNNERS))
    parser.add_argument("--brian", default=sys.executable, help="a Python that has Brian2")
    parser.add_argument("--brian-folder", type=Path, default=Path("build/brian-projects"))
    options = parser.parse_args()
    print(machine.describe())
    return sum(not compare(neurons, options) for neurons in options.neurons) > 0


if __name__ == "__main__":
    sys.exit(main())
