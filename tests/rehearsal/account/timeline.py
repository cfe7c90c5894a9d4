"""The account's time. It runs as real time does, and jumps over waits."""

import heapq
import itertools
import time
from datetime import UTC, datetime


class Timeline:
    def __init__(self):
        self.ahead = 0.0
        self._due, self._order = [], itertools.count()

    def now(self):
        return time.time() + self.ahead

    def datetime(self):
        return datetime.fromtimestamp(self.now(), UTC)

    def after(self, seconds, action):
        heapq.heappush(self._due, (self.now() + seconds, next(self._order), action))

    def next_due(self):
        return self._due[0][0] if self._due else None

    def jump_to(self, moment):
        self.ahead += max(0, moment - self.now())

    def run_next(self):
        moment, _, action = heapq.heappop(self._due)
        self.jump_to(moment)
        action()
