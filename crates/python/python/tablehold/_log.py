"""The logger "tablehold"."""

import logging
import threading

LOG = logging.getLogger("tablehold")

# How long a call waits for the logger's handlers, in seconds.
PATIENCE = 0.5


def warn(message: str) -> None:
    """Logs a warning from the middle of a call, which may hold the engine's locks.

    The handlers run on another thread, so they can use the database, and cannot fail the call.
    """
    thread = threading.Thread(target=LOG.warning, args=("%s", message), daemon=False)
    try:
        thread.start()
    except RuntimeError:  # Python is exiting, or is out of threads.
        LOG.warning("%s", message)
    else:
        thread.join(PATIENCE)
