"""Turns Ctrl-C and SIGTERM into one exception, so that both leave through the same clean-up."""

import signal
from types import FrameType

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupted(KeyboardInterrupt):
    """With the exit status that its signal calls for."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.status = 128 + number


def install() -> None:
    def interrupt(number: int, _: FrameType | None) -> None:
        # The clean-up is short, and a second signal would leave its children behind.
        for each in SIGNALS:
            signal.signal(each, lambda *_: None)
        raise Interrupted(number)

    for number in SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            signal.signal(number, interrupt)
