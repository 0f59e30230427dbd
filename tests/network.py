"""Hosts in network namespaces, on a bridge that has a namespace of its own.

The machine's own network is not touched, and no route leads into this one or out of it.
"""

import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path

ROUND_TRIP = 0.02  # seconds, between a server and any other host
SUBNET = "192.0.2"  # reserved for examples, by RFC 5737
NOBODY = "02:00:00:00:00:00"  # the hardware address of no host
RELAY = [sys.executable, "-I", Path(__file__).with_name("relay.py")]


class NoNetworkError(Exception):
    """This machine does not let us make the network."""


class Host:
    def __init__(self, namespace, address):
        self.namespace, self.address = namespace, address
        self.prefix = ["ip", "netns", "exec", namespace] if namespace else []  # runs a command here

    def ip(self, command):
        _ip(f"-n {self.namespace} {command}")


THIS_MACHINE = Host(None, "127.0.0.1")


class Network:
    def __init__(self, stack, round_trip=ROUND_TRIP):
        """Everything is taken down when `stack` is closed."""
        self._stack, self._round_trip = stack, round_trip
        self._name, self._hosts = f"votebound-{uuid.uuid4().hex[:8]}", 0
        self._switch = self._new_namespace("switch", None)
        self._switch.ip("link add name switch up type bridge")

    def host(self):
        host, port = self._new_host()
        self._switch.ip(f"link add name {port} type veth peer name wire")
        return self._plug_in(host, port)

    def server(self):
        """A host whose link is delayed."""
        host, port = self._new_host()
        command = [*self._switch.prefix, *RELAY, port, "wire", str(self._round_trip / 2)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        relay = self._stack.enter_context(subprocess.Popen(command, text=True, **pipes))
        if not relay.stdout.readline():
            raise NoNetworkError(f"no tap device: {relay.stderr.read().splitlines()[-1]}")
        return self._plug_in(host, port)

    def _new_host(self):
        self._hosts += 1
        return self._new_namespace(self._hosts, f"{SUBNET}.{self._hosts}"), f"port{self._hosts}"

    def _new_namespace(self, name, address):
        namespace = f"{self._name}-{name}"
        _ip(f"netns add {namespace}")
        self._stack.callback(_ip, f"netns delete {namespace}")
        return Host(namespace, address)

    def _plug_in(self, host, port):
        self._switch.ip(f"link set dev {port} master switch up")
        self._switch.ip(f"link set dev wire netns {host.namespace}")
        host.ip(f"address add {host.address}/24 dev wire")
        host.ip("link set dev wire up")
        host.ip("link set dev lo up")
        return host


@contextmanager
def cut(hosts, others):
    """Lose every packet between these hosts and those, with no reset and no error to the sender."""
    with ExitStack() as mending:
        for pair in product(hosts, others):
            for sender, receiver in (pair, reversed(pair)):
                sender.ip(f"neighbor replace {receiver.address} dev wire lladdr {NOBODY}")
                mending.callback(sender.ip, f"neighbor delete {receiver.address} dev wire")
        yield


def _ip(command):
    try:
        subprocess.run(["ip", *command.split()], check=True, capture_output=True, text=True)
    except FileNotFoundError:
        raise NoNetworkError("`ip` is missing; it needs Linux and iproute2") from None
    except subprocess.CalledProcessError as error:
        raise NoNetworkError(f"`ip {command}` failed: {error.stderr.strip()}") from None
