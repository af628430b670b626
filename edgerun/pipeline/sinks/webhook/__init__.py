"""Posting records to a web server, in order, and again until it takes them."""

import importlib.util
import time
from collections import deque
from pathlib import Path
from typing import Literal

from edgerun.config.tls import unverified_warning
from edgerun.errors import missing_extra
from edgerun.notices import Notices, Outage, log
from edgerun.options import FilePath
from edgerun.pipeline.back_off import BackOff
from edgerun.pipeline.frame import Item
from edgerun.pipeline.sinks.base import SINKS, Emit, RecordSinkConfig, Sink, SinkContext
from edgerun.pipeline.sinks.webhook.client import Client, Post, Refused, Unavailable
from edgerun.pipeline.sinks.webhook.ntfy import notification
from edgerun.vision.records import Record, encode, without

MOST_WAITING = 256  # Posts. Past this or the next, a camera's oldest are dropped.
MOST_WAITING_BYTES = 16 << 20
_CLOSING_SECONDS = 5.0  # For which what still waits is tried.
_PATIENCE_SECONDS = 30.0  # For which a file waits for room in the queue.
_PAUSE_SECONDS = 0.1


class WebhookConfig(RecordSinkConfig, frozen=True, kw_only=True, tag="webhook"):
    """The keys of a `webhook` sink."""

    uri: str
    emit: Emit = "events"
    headers: dict[str, str] = {}
    format: Literal["json", "ntfy"] = "json"
    link: str | None = None
    tls_verify: bool | None = None
    ca_file: FilePath | None = None


@SINKS.add(WebhookConfig)
class Webhook(Sink[Item | Record]):
    """Keeps a queue of finished posts, so that a server which is away holds no frames in memory."""

    backlog = 256
    tick_seconds = 0.25
    memory: deque[Post]

    def __init__(self, config: WebhookConfig, context: SinkContext) -> None:
        super().__init__(config)
        self._config = config
        self._client = Client(config.uri, config.headers, config.tls_verify, config.ca_file, context.where)
        self.target = self._client.name
        self.reads = [Path(config.ca_file)] if config.ca_file else []
        if config.format == "ntfy":
            self.backlog = 16  # Each holds a picture.
            if importlib.util.find_spec("PIL") is None:
                raise (context.where / "format").error(missing_extra("sending pictures", "video"))
        elif config.link is not None:
            raise (context.where / "link").error("this needs `format: ntfy`")
        self._is_live = context.live
        self._back_off = BackOff()
        self._next_try = 0.0  # By the monotonic clock.
        self._outage = Outage()
        self._notices = Notices()
        self.memory = deque()

    def select(self, item: Item, is_chosen: bool) -> Item | Record | None:
        if not is_chosen:
            return None
        return item if self._config.format == "ntfy" else item.record

    def open(self) -> None:
        if self._client.is_unverified:
            log.warning("%s", unverified_warning(self.target))

    def write(self, selected: Item | Record) -> None:
        if isinstance(selected, Item):
            self.memory.append(notification(selected, self._config.link))
        else:
            self.memory.append(Post({"Content-Type": "application/json"}, encode(without(selected, self._config.omit))))
        if self._is_live:
            while self._is_overfull:
                self.memory.popleft()
                self.lost += 1
        elif self._is_overfull and not self._send_for(_PATIENCE_SECONDS):
            raise ConnectionError(self.problem)
        self.tick()

    def tick(self) -> None:
        while self.memory and time.monotonic() >= self._next_try:
            self._send_first()

    def close(self) -> None:
        if not self.has_successor and not self._send_for(_CLOSING_SECONDS):
            self.lost += len(self.memory)
        if self.lost and not self._is_live:
            raise ConnectionError(f"{self.lost} records were not delivered")
        if self.lost:
            log.warning("%s: %d records were not delivered", self.target, self.lost)

    @property
    def _is_overfull(self) -> bool:
        return len(self.memory) > MOST_WAITING or sum(len(post.body) for post in self.memory) > MOST_WAITING_BYTES

    def _send_for(self, seconds: float) -> bool:
        """Try at once and then for so long, and return whether everything has been sent."""
        deadline = time.monotonic() + seconds
        self._next_try = 0.0
        self.tick()
        while self.memory and time.monotonic() < deadline:
            time.sleep(_PAUSE_SECONDS)
            self.tick()
        return not self.memory

    def _send_first(self) -> None:
        post = self.memory[0]
        try:
            self._client.post(post)
        except Unavailable as error:
            self._outage.begin(f"{self.target}: {error}", f"{self.target}: {error}; trying again")
            self._next_try = time.monotonic() + self._back_off.after_failure()
        except Refused as error:
            self.memory.popleft()
            if post.plainer is not None:
                self._notices.warn(f"{self.target} refuses a picture ({error}), so it is sent the text alone")
                self.memory.appendleft(post.plainer)
            else:
                self._notices.warn(f"{self.target} refuses a record ({error}); check `uri` and `headers`")
                self.lost += 1
        else:
            self.memory.popleft()
            self._back_off.note_success()
            self._outage.end(f"{self.target} is back")
        self.problem = self._outage.problem
