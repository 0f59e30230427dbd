"""Join two new tap devices, and hold each frame for a while: relay.py TAP TAP SECONDS.

Not every kernel has netem. A relay of TCP streams would not do, since it would acknowledge what
the other end never got. This one ends when its input is closed, so it never outlives its starter.
"""

import fcntl
import os
import select
import struct
import sys
import time
from collections import deque
from contextlib import suppress

TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x400454CA, 0x0002, 0x1000  # from linux/if_tun.h
LONGEST_FRAME = 65536


def new_tap(name):
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TAP | IFF_NO_PI))
    return tap


def relay(one, other, delay):
    opposite, held = {one: other, other: one}, deque()
    while True:
        patience = max(0, held[0][0] - time.monotonic()) if held else None
        ready = select.select([one, other, sys.stdin], [], [], patience)[0]
        if sys.stdin in ready:
            return
        for tap in ready:
            held.append((time.monotonic() + delay, opposite[tap], os.read(tap, LONGEST_FRAME)))
        while held and held[0][0] <= time.monotonic():
            _, tap, frame = held.popleft()
            with suppress(OSError):  # the device is not up yet
                os.write(tap, frame)


if __name__ == "__main__":
    taps = [new_tap(name) for name in sys.argv[1:3]]
    print("ready", flush=True)
    relay(*taps, float(sys.argv[3]))
