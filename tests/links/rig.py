"""A faulty line between the link and an autopilot, over a real socket or serial port on this machine.

The autopilot moves on only while the link waits for it, and the link's wall clock is the autopilot's. So a test on the
twin gives the same result however loaded the machine is.
"""

import heapq
import itertools
import os
import random
import select
import socket
import tty
from contextlib import ExitStack
from unittest import mock

from quadmimic.links import connection


class Rig(ExitStack):
    def __init__(self, autopilot, transport="udp"):
        super().__init__()
        self.autopilot, self._random, self._numbers = autopilot, random.Random(0), itertools.count()
        self.lost = self.repeated = self.late = 0.0  # shares of the packets, each way
        self.latency = 0.0  # s, on the way to the autopilot
        self.blocked = set()  # the IDs of messages that never reach the link
        self.is_cut = False  # whether nothing reaches the autopilot, as when the companion is dead
        self.each_tick = lambda: None
        self.most_tilt = 0.0  # degrees, of the truth
        self._to_link, self._to_autopilot = [], []
        self.address = getattr(self, f"_open_{transport}")()
        self.enter_context(mock.patch.object(connection, "monotonic", lambda: autopilot.time))
        self.enter_context(mock.patch.object(connection, "_open", self._opening(connection._open)))

    def run(self, seconds):
        """While the link does nothing."""
        end = self.autopilot.time + seconds
        while self.autopilot.time < end:
            self._tick(is_heard=False)

    def at_speed(self, speed, action):
        """Act once, when the drone first reaches so many m/s."""

        def check():
            if self.autopilot.speed >= speed:
                self.each_tick = lambda: None
                action()

        self.each_tick = check

    def _tick(self, is_heard=True):
        while self._line is not None and select.select([self._line], [], [], 0)[0] and (packet := self._read()):
            if not self.is_cut:
                self._post(self._to_autopilot, packet, self.latency)
        for packet in self.autopilot.exchange(self._due(self._to_autopilot)):
            if is_heard and int.from_bytes(packet[7:10], "little") not in self.blocked:
                self._post(self._to_link, packet, 0.0)
        due = self._due(self._to_link)
        for packet in due:
            self._write(packet)
        self.most_tilt = max(self.most_tilt, self.autopilot.tilt)
        self.each_tick()
        return bool(due)

    def _post(self, queue, packet, delay):
        chance = self._random.random
        for _ in range(0 if chance() < self.lost else 2 if chance() < self.repeated else 1):
            lateness = self._random.uniform(0.01, 0.06) if chance() < self.late else 0.0
            heapq.heappush(queue, (self.autopilot.time + delay + lateness, next(self._numbers), packet))

    def _due(self, queue):
        due = []
        while queue and queue[0][0] <= self.autopilot.time + 1e-6:
            due.append(heapq.heappop(queue)[2])
        return due

    def _opening(self, open_port):
        def opened(address):
            port = open_port(address)
            self._connect(port)
            is_ready = port.select
            port.select = lambda timeout: is_ready(5 if timeout and not is_ready(0) and self._tick() else 0)
            return port

        return opened

    def _open_udp(self):
        self._line = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._line.bind(("127.0.0.1", 0))
        peer = []
        self._connect = lambda port: peer.append(port.port.getsockname())
        self._read, self._write = lambda: self._line.recv(65_536), lambda packet: self._line.sendto(packet, peer[-1])
        return "udpin:127.0.0.1:0"

    def _open_tcp(self):
        server, self._line = self.enter_context(socket.create_server(("127.0.0.1", 0))), None

        def accept(_):
            self._line = self.enter_context(server.accept()[0])
            self._line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        self._connect = accept
        self._read, self._write = lambda: self._line.recv(65_536), lambda packet: self._line.sendall(packet)
        return f"tcp:127.0.0.1:{server.getsockname()[1]}"

    def _open_serial(self):
        self._line, device = os.openpty()
        for end in (self._line, device):
            self.callback(os.close, end)
        tty.setraw(device)
        self._connect = lambda _: None
        self._read, self._write = lambda: os.read(self._line, 65_536), lambda packet: os.write(self._line, packet)
        return f"{os.ttyname(device)},921600"
