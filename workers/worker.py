"""Starts one worker, set up by STREAMNB_REDIS_URL and STREAMNB_MODEL.

Unlike `streamnb worker`, it never falls back on a private local server.
"""

import sys

from streamnb.config import Settings
from streamnb.errors import StreamnbError
from streamnb.worker.process import run_process

if __name__ == "__main__":
    try:
        run_process(Settings.load())
    except StreamnbError as error:
        sys.exit(f"Error: {error}")
