"""A `python` that has already imported the heavy libraries, and so starts a job in milliseconds.

    python warm.py FOLDER [COMMAND...]

FOLDER/python passes its arguments, environment and streams to this process, which forks to serve it. It has not
imported countlens, so each job runs whichever copy its PYTHONPATH names. FOLDER/checkout-python is quicker still, but
runs only this checkout's copy. Ends with COMMAND, or with its input.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
import traceback
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

PRELOADED = """torch torch._dynamo torch.optim pandas pyarrow.parquet pyarrow.dataset h5py sklearn.svm
sklearn.model_selection scipy.stats statsmodels.regression.mixed_linear_model matplotlib.figure
matplotlib.backends.backend_agg matplotlib.backends.backend_pdf open_clip peft snakemake.cli snakemake.api
snakemake.workflow snakemake.script transformers.models.auto.processing_auto transformers.models.auto.modeling_auto
transformers.models.idefics3.modeling_idefics3 transformers.models.idefics3.processing_idefics3
transformers.models.llama.modeling_llama inflect openai requests snakemake.report
snakemake_executor_plugin_slurm snakemake_storage_plugin_fs jsonschema nbformat"""

# What nearly every job imports.
PRELOADED_FROM_CHECKOUT = "countlens.launcher.launch countlens.analyses"

CLIENT = """#!{python} -SI
import json, os, socket, sys
with socket.socket(socket.AF_UNIX) as server:
    server.connect({address!r})
    socket.send_fds(server, [b"."], [0, 1, 2])
    server.sendall(json.dumps([sys.argv[1:], os.getcwd(), dict(os.environ)]).encode() + b"\\n")
    sys.exit((server.recv(1) or b"\\x09")[0])
"""


def run_job(client, executable):
    for stream, descriptor in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(descriptor, stream)
        os.close(descriptor)
    arguments, folder, environment = json.loads(client.makefile().readline())
    threading.Thread(target=lambda: (client.recv(1), os.killpg(0, signal.SIGKILL)), daemon=True).start()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.executable = executable
    sys.path[:1] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = arguments[arguments[0] == "-m" :]
    try:
        if arguments[0] == "-m":
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(arguments[0], run_name="__main__")
    except SystemExit as end:
        if isinstance(end.code, str):
            print(end.code, file=sys.stderr)
        return 1 if isinstance(end.code, str) else end.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def report_and_exit(client, leave, status):
    """A real process has let go of its locks by the time its status is known."""
    os.closerange(3, client.fileno())
    os.closerange(client.fileno() + 1, 1024)
    client.send(bytes([status]))
    leave(status)


def preload(modules):
    gc.disable()
    for name in modules.split():
        import_module(name)
    gc.freeze()
    gc.enable()


@contextmanager
def serving(python):
    """Write the program `python`, whose jobs start with the modules that are imported now."""
    address = f"/tmp/countlens-{os.urandom(6).hex()}"  # A socket's path must be short.
    python.write_text(CLIENT.format(python=os.path.realpath(sys.executable), address=address))
    python.chmod(0o755)
    with socket.create_server(address, family=socket.AF_UNIX) as server:
        acceptor = os.fork()
        if not acceptor:
            try:
                accept_jobs(server, python)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
    try:
        yield
    finally:
        os.kill(acceptor, signal.SIGKILL)
        Path(address).unlink()


def accept_jobs(server, python):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with server.accept()[0] as client:
            if not os.fork():
                os.setpgid(0, 0)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                atexit._clear()
                os.register_at_fork(after_in_child=partial(setattr, os, "_exit", os._exit))  # Its forks don't report.
                os._exit = partial(report_and_exit, client, os._exit)
                status = run_job(client, str(python))
                atexit._run_exitfuncs()
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(status)


def serve(folder, command):
    os.environ["HF_HUB_OFFLINE"] = "1"
    preload(PRELOADED)
    with serving(folder / "python"):
        sys.path[0] = str(Path(__file__).resolve().parents[2] / "src")  # A job replaces this entry by its own.
        preload(PRELOADED_FROM_CHECKOUT)
        with serving(folder / "checkout-python"):
            print("ready", flush=True)
            status = subprocess.call(command) if command else len(sys.stdin.read())
    os._exit(status)


if __name__ == "__main__":
    serve(Path(sys.argv[1]), sys.argv[2:])
