"""The child process of `renderer`. Given STORE NAME VERSION, it prints that version's report."""

import os
import sys
import threading

from votary.support.garbage import collect_less_often


def quit_with_parent() -> None:
    """End this process when the server closes the pipe that is its standard input."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(store: str, name: str, version: str) -> int:
    """Print a version's report, or the reason that it cannot be loaded, and return a status."""
    threading.Thread(target=quit_with_parent, daemon=True).start()
    os.nice(5)  # Predictions come first, but a busy server still gets its report.
    collect_less_often()

    # These imports take seconds, so the watch on the server starts first.
    from votary.errors import VotaryError
    from votary.report.page import render_report
    from votary.report.renderer import STORE_ERROR_STATUS
    from votary.store import Store

    try:
        model = Store(store).load(name, int(version))
    except VotaryError as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        return STORE_ERROR_STATUS
    sys.stdout.buffer.write(render_report(model).encode())
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
