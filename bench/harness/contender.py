"""The driver's handle on a worker process.

A worker runs only while it answers a request. Otherwise it is stopped, because idle thread pools
spin and would take cores from the contender being timed.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing import Pipe
from typing import Any

PEERS = ("taichi", "numba", "jax", "numpy")
CONTENDERS = ("treadle", *PEERS)
PATIENCE_SECONDS = 120


class ContenderError(Exception):
    """The worker raised, crashed or hung."""


def environment() -> dict[str, str]:
    """Ours, less the settings that would hold OpenBLAS below what the processor can do."""
    unwanted = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    return {name: value for name, value in os.environ.items() if name not in unwanted}


class Contender:
    def __init__(self, suite: str, name: str) -> None:
        self.suite, self.name = suite, name
        self.spawn()

    def spawn(self) -> None:
        """Begin a worker. The answer to its "start" request is still to be received."""
        self.connection, theirs = Pipe()
        # In a group of its own, a stopped worker gets SIGHUP if the driver is killed.
        self.process = subprocess.Popen(
            [
                sys.executable,
                "-m",
                "bench.harness.worker",
                self.suite,
                self.name,
                str(theirs.fileno()),
            ],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            env=environment(),
            process_group=0,
        )
        theirs.close()
        self.connection.send(("start", ()))

    def revive(self) -> None:
        """Replace a worker that an earlier case ended."""
        if self.process.poll() is not None:
            self.spawn()
            self.receive()

    def ask(self, request: str, *arguments: Any) -> Any:
        if self.process.poll() is not None:
            raise ContenderError("its process had ended")
        self.process.send_signal(signal.SIGCONT)
        self.connection.send((request, arguments))
        return self.receive()

    def receive(self) -> Any:
        if not self.connection.poll(PATIENCE_SECONDS):
            self.close()
            raise ContenderError(f"no answer in {PATIENCE_SECONDS} s")
        try:
            succeeded, answer = self.connection.recv()
        except (EOFError, ConnectionError):
            raise ContenderError(f"its process ended with status {self.process.wait()}") from None
        self.process.send_signal(signal.SIGSTOP)
        if not succeeded:
            raise ContenderError(answer)
        return answer

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()


@contextmanager
def started(suite: str, names: Sequence[str]) -> Iterator[list[Contender]]:
    """The named contenders of a suite, less those that cannot start, which are reported."""
    with ExitStack() as stack:
        spawned, ready = [], []
        for name in names:
            spawned.append(Contender(suite, name))
            stack.callback(spawned[-1].close)
        for contender in spawned:
            try:
                contender.receive()
                ready.append(contender)
            except ContenderError as error:
                print(f"{contender.name} is unavailable: {error}\n")
        yield ready
