"""Ends the command promptly and quietly on Ctrl-C, and leaves no worker behind."""

import logging
import os
import signal
import socket
import sys
import threading
import time
from multiprocessing import active_children
from types import FrameType
from typing import NoReturn

GRACE_SECONDS = 0.7


class Interruption:
    """Create it on the main thread, before anything slow is imported. It lasts as long as the process.

    `KeyboardInterrupt` alone is not enough. It waits for compiled code to return, which can take minutes, and
    some libraries swallow it or turn it into another error. So a thread that hears of the signal at once
    gives the main thread a moment to tidy up, and then ends the process.
    """

    def __init__(self) -> None:
        self.number = 0
        self._ending = threading.Lock()
        # joblib's helper process removes what a stopped run leaves behind, and would warn that it did.
        filters = [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"]
        os.environ["PYTHONWARNINGS"] = ",".join(filter(None, filters))
        self._ear, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        signal.set_wakeup_fd(self._bell.fileno())
        threading.Thread(target=self._watch, daemon=True).start()
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) != signal.SIG_IGN:  # As it is for a script's background job.
                signal.signal(number, self._unwind)

    def end(self) -> NoReturn:
        """Stop the workers and exit, without waiting for any other thread."""
        with self._ending:
            try:
                for worker in active_children():
                    worker.terminate()
                if progress := sys.modules.get("wiggleroom._parallel.progress"):
                    progress.erase_progress()
                os.write(2, b"wiggleroom: interrupted\n")
            finally:
                os._exit(128 + self.number)

    def _unwind(self, number: int, _: FrameType | None) -> None:
        is_first = not self.number
        self._note(number)
        if is_first:
            raise KeyboardInterrupt

    def _watch(self) -> None:
        while (number := self._ear.recv(1)[0]) not in (signal.SIGINT, signal.SIGTERM):
            pass
        time.sleep(GRACE_SECONDS)
        self._note(number)
        self.end()

    def _note(self, number: int) -> None:
        self.number = self.number or number
        # Stopping the workers halfway makes joblib's threads complain.
        sys.unraisablehook = lambda _: None
        threading.excepthook = lambda _: None
        logging.disable()
