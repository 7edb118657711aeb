"""Jobs that start at once, as forks of a process that has imported their libraries.

A command such as `countlens study` starts two such servers beside Snakemake: one for the small jobs, and one with torch
and transformers. Snakemake starts each job's script as always. The script hands itself over to a server, waits, and
ends as the fork did. Wherever no server takes it, the script does the work itself.

This is for Linux only, since the system libraries of macOS don't survive a fork. It imports nothing but the standard
library, because every job imports it first.
"""

import gc
import json
import os
import runpy
import secrets
import select
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

SMALL = "COUNTLENS_SMALL_JOBS"
TORCH = "COUNTLENS_TORCH_JOBS"
"""The environment variables that have the servers' addresses."""

_LIBRARIES = {
    SMALL: ["countlens.launcher.launch", "countlens.analyses.jobs", "scipy.stats", "countlens.plots.style"],
    TORCH: ["countlens.launcher.launch", "countlens.launcher.models", "countlens.models.local.pretrained"],
}
# Libraries read these once, as they are imported. Snakemake sets them to a job's threads.
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")}
_GPU_DEVICES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # Of NVIDIA, of AMD, and under WSL
_STREAMS = [0, 1, 2]
_TAKEN = b"."


@contextmanager
def servers(script: Path) -> Iterator[dict[str, str]]:
    """Start the servers, and yield the environment variables with which jobs find them. `script` calls `serve`."""
    addresses = {}
    processes = []
    try:
        for kind in _safe_kinds():
            addresses[kind] = f"countlens-{secrets.token_hex(16)}"
            line = [sys.executable, str(script), addresses[kind], *_LIBRARIES[kind]]
            # Its input ends when this process does, however that ends. Errors show when a job imports for itself.
            process = subprocess.Popen(
                line,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD,
            )
            processes.append(process)
        yield addresses
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def hand_over(script: str, threads: int, uses_torch: bool) -> None:
    """Have a server run this job's script, and end this process as that ends. Returns only if none takes the job."""
    address = os.environ.get(TORCH if uses_torch else SMALL)
    if address is None or (threads > 1 and not uses_torch):  # Only torch can be given more threads after its import.
        return
    with socket.socket(socket.AF_UNIX) as server:
        if not _is_taken(server, address, {"script": script, "threads": threads}):
            return
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the fork too, which cleans up and then ends.
        status = int(server.makefile().read() or 1)
    if status < 0:
        print(f"The job was ended by a signal: {signal.strsignal(-status)}.", file=sys.stderr, flush=True)
        status = 128 - status  # As a shell reports it
    os._exit(status)


def serve(address: str, libraries: Sequence[str]) -> None:
    """Import the libraries, and fork for each job. In the fork, this returns once the job's script has run."""
    on_ctrl_c = signal.signal(signal.SIGINT, signal.SIG_IGN)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(_abstract(address))
        listener.listen()  # Jobs that come during the imports wait for them.
        gc.disable()
        for library in libraries:
            import_module(library)
        gc.freeze()
        gc.enable()
        client = _accept_in_a_fork(listener)

    with client:
        _, streams, _, _ = socket.recv_fds(client, 1, len(_STREAMS))
        request = json.loads(client.makefile().readline())
        client.sendall(_TAKEN)
        if job := os.fork():
            _watch(job, client)
    signal.signal(signal.SIGINT, on_ctrl_c)
    _stand_in(streams, request["folder"], request["environment"], request["threads"])
    sys.argv = [request["script"]]
    runpy.run_path(request["script"], run_name="__main__")


def _safe_kinds() -> list[str]:
    """A library may start a GPU's driver as it is imported, and no fork could then use that GPU."""
    if sys.platform != "linux":
        return []
    has_gpu = any(Path(device).exists() for device in _GPU_DEVICES)
    return [SMALL] if has_gpu else [SMALL, TORCH]


def _abstract(address: str) -> str:
    """A socket of this name has no file, so a killed run leaves nothing behind."""
    return f"\0{address}"


def _is_trusted(connection: socket.socket) -> bool:
    """Whether the other end is this user's, and sees the same files.

    Any process may connect to an abstract socket, or take its name once it is free: another user's, and also one in a
    container that shares the machine's network.
    """
    credentials = struct.Struct("iII")
    pid, user, _ = credentials.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size))
    try:
        return user == os.geteuid() and Path(f"/proc/{pid}/ns/mnt").readlink() == Path("/proc/self/ns/mnt").readlink()
    except OSError:
        return False


def _is_taken(server: socket.socket, address: str, job: dict[str, object]) -> bool:
    """Send the job with this process's streams, folder and environment. The fork must not hand it on again."""
    environment = {name: value for name, value in os.environ.items() if name not in _LIBRARIES}
    request = job | {"folder": str(Path.cwd()), "environment": environment}
    try:
        server.connect(_abstract(address))
        if not _is_trusted(server):
            return False
        socket.send_fds(server, [b"."], _STREAMS)
        server.sendall(json.dumps(request).encode() + b"\n")
        return server.recv(1) == _TAKEN
    except OSError:
        return False


def _accept_in_a_fork(listener: socket.socket) -> socket.socket:
    """Returns in a new fork for each client. The server itself ends here, when its input does."""
    signal.signal(signal.SIGCHLD, lambda *_: _collect_ended_forks())
    while True:
        ready, _, _ = select.select([listener, sys.stdin], [], [])
        if sys.stdin in ready:
            os._exit(0)
        client, _ = listener.accept()
        if _is_trusted(client) and os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return client
        client.close()


def _collect_ended_forks() -> None:
    """Their time and memory then count as the command's."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG) != (0, 0):
            pass


def _watch(job: int, client: socket.socket) -> NoReturn:
    """Tell the client how the job ended. If the client is killed first, so is the job."""

    def kill_job_with_client() -> None:
        with suppress(OSError):
            client.recv(1)
        os.kill(job, signal.SIGKILL)

    threading.Thread(target=kill_job_with_client, daemon=True).start()
    _, status = os.waitpid(job, 0)
    with suppress(OSError):
        client.sendall(str(os.waitstatus_to_exitcode(status)).encode())
    os._exit(0)


def _stand_in(streams: list[int], folder: str, environment: dict[str, str], threads: int) -> None:
    """Take on the surroundings of the process that Snakemake started."""
    for own, given in zip(_STREAMS, streams, strict=True):
        os.dup2(given, own)
        os.close(given)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None  # It is looked up again, in the job's TMPDIR.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
