"""A job that forks from a server behaves as if its own process had run it."""

import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from countlens.launcher import warm

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere every job starts by itself.")

SERVER = Path(__file__).resolve().parents[2] / "workflow/scripts/warm.py"
START = """
import fcntl, json, os, signal, sys, tempfile, time
from countlens.launcher.warm import hand_over
hand_over(sys.argv[0], threads=int(os.environ.get("THREADS", 1)), uses_torch=False)
print("colorsys" in sys.modules, flush=True)
"""
HOLD = """
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
try:
    print("holding", flush=True)
    time.sleep(600)
finally:
    print("cleaned up", flush=True)
"""


@pytest.fixture(scope="module")
def addresses():
    """A server whose jobs can be told by a library that nothing else imports."""
    with ExitStack() as running:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(warm, "_LIBRARIES", {warm.SMALL: ["colorsys"]})
            patch.setattr(warm, "_safe_kinds", lambda: [warm.SMALL])
            started = running.enter_context(warm.servers(SERVER))
        wait_for(started[warm.SMALL], listening=True)
        yield started


def wait_for(address, listening):
    for _ in range(1200):
        if (f"@{address}" in Path("/proc/net/unix").read_text()) == listening:
            return
        time.sleep(0.05)
    raise TimeoutError(address)


def start(folder, code, variables, **options):
    (script := folder / "job.py").write_text(START + code)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, script], cwd=folder, env=os.environ | variables, **pipes, **options)


def test_a_job_has_its_own_folder_environment_streams_and_status(addresses, tmp_path):
    code = "print(json.dumps([os.getcwd(), os.environ['WORD'], tempfile.gettempdir(), input()])); sys.exit('Error: no')"
    job = start(tmp_path, code, addresses | {"WORD": "é", "TMPDIR": str(tmp_path)}, stdin=subprocess.PIPE)
    printed, errors = job.communicate("typed\n")
    forked, seen = printed.splitlines()
    assert forked == "True"
    assert json.loads(seen) == [str(tmp_path), "é", str(tmp_path), "typed"]
    assert (job.returncode, errors) == (1, "Error: no\n")


@pytest.mark.parametrize(
    ("code", "status", "said"),
    [("", 0, ""), ("1 / 0", 1, "ZeroDivisionError"), ("os.kill(os.getpid(), signal.SIGKILL)", 137, "Killed")],
)
def test_the_script_ends_as_its_fork_did(addresses, tmp_path, code, status, said):
    job = start(tmp_path, code, addresses)
    printed, errors = job.communicate()
    assert (printed, job.returncode) == ("True\n", status)
    assert said in errors


@pytest.mark.parametrize("variables", [{warm.SMALL: "countlens-server-that-is-gone"}, {"THREADS": "2"}])
def test_a_job_that_no_server_can_take_runs_by_itself(addresses, tmp_path, variables):
    job = start(tmp_path, "", addresses | variables)
    assert (*job.communicate(), job.returncode) == ("False\n", "", 0)


def test_killing_the_script_kills_its_fork(addresses, tmp_path):
    with start(tmp_path, HOLD, addresses) as job:
        assert [job.stdout.readline(), job.stdout.readline()] == ["True\n", "holding\n"]
        job.kill()
        assert job.communicate(timeout=60) == ("", "")  # The streams close only as the fork ends.
    with (tmp_path / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


COMMAND = """
import os, signal, subprocess, sys
from pathlib import Path
from countlens.launcher import warm
signal.signal(signal.SIGINT, signal.default_int_handler)
warm._LIBRARIES, warm._safe_kinds = {warm.SMALL: ["colorsys"]}, lambda: [warm.SMALL]
with warm.servers(Path(sys.argv[1])) as addresses:
    print(addresses[warm.SMALL], flush=True)
    input()
    job = subprocess.Popen([sys.executable, "job.py"], env=os.environ | addresses)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    print(job.wait())
"""


@pytest.fixture
def command(tmp_path):
    """A command in a process group of its own, which starts a job when it is given a line; and its server's address."""
    (tmp_path / "job.py").write_text(START + HOLD)
    line = [sys.executable, "-c", COMMAND, SERVER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(line, cwd=tmp_path, process_group=0, **pipes) as process:
        address = process.stdout.readline().strip()
        wait_for(address, listening=True)
        yield process, address


def test_on_ctrl_c_the_fork_cleans_up_before_its_script_ends(command):
    process, _ = command
    print(file=process.stdin, flush=True)
    assert [process.stdout.readline(), process.stdout.readline()] == ["True\n", "holding\n"]
    os.killpg(process.pid, signal.SIGINT)
    assert process.stdout.read() == "cleaned up\n130\n"


def test_the_server_of_a_killed_command_ends(command):
    process, address = command
    process.kill()
    wait_for(address, listening=False)
    with socket.socket(socket.AF_UNIX) as client, pytest.raises(ConnectionRefusedError):
        client.connect(f"\0{address}")


def test_a_job_tells_another_users_server_nothing(monkeypatch):
    address = f"countlens-test-{os.getpid()}"
    another_user = os.geteuid() + 1
    monkeypatch.setenv(warm.SMALL, address)
    monkeypatch.setattr(os, "geteuid", lambda: another_user)
    with socket.create_server(f"\0{address}", family=socket.AF_UNIX) as server:
        warm.hand_over("job.py", threads=1, uses_torch=False)
        with server.accept()[0] as client:
            assert client.recv(1) == b""


def test_no_fork_follows_an_import_of_torch_beside_a_gpu_or_on_macos(monkeypatch, tmp_path):
    monkeypatch.setattr(warm, "_GPU_DEVICES", [tmp_path / "nvidiactl"])
    assert warm._safe_kinds() == [warm.SMALL, warm.TORCH]
    (tmp_path / "nvidiactl").touch()
    assert warm._safe_kinds() == [warm.SMALL]
    monkeypatch.setattr(sys, "platform", "darwin")
    assert warm._safe_kinds() == []
