"""Snakemake's own command, but it ends as soon as its work is done."""

import gc
import threading

from snakemake.cli import main

gc.set_threshold(100_000)
try:
    main()
finally:
    # Python would wait for the timers with which Snakemake's rate limiter looks for further jobs.
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()
    gc.freeze()  # And it would search all that is left for garbage.
