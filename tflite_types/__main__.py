"""Starts the command. It takes over the signals first, since loading the rest takes a while."""

import signal
import sys


def _unwind_on_signals() -> None:
    """So that temporary files go, and the exit status is the one that shells expect."""
    hangup = getattr(signal, "SIGHUP", None)

    def stop(number: int, _: object) -> None:
        if hangup:  # A closing terminal sends two, and the second would cut the cleaning short.
            signal.signal(hangup, signal.SIG_IGN)
        sys.exit(128 + number)

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    if hangup and signal.getsignal(hangup) != signal.SIG_IGN:  # As it is under nohup.
        signal.signal(hangup, stop)


def main() -> None:
    _unwind_on_signals()
    from tflite_types import cli

    cli.main()


if __name__ == "__main__":
    main()
