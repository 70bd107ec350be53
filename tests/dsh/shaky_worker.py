"""The worker, which crashes four times, then takes longer to start than it may later be silent."""

import sys
import time
from pathlib import Path

if __name__ == "__main__":
    if "serve" in sys.argv:
        with Path(sys.argv[-1]).with_name("starts").open("ab") as starts:
            starts.write(b".")
            attempt = starts.tell()
        if attempt < 5:
            sys.exit(1)
        if attempt == 5:
            time.sleep(4.5)

    from dsh_honcho_bundle.dsh import _process

    _process.HEARTBEAT_TIMEOUT_SECONDS = 3
    _process.main()
