"""A loopback HTTP server whose replies, good and bad, a test scripts.

with serve() as server:
    url = server.add("/a.png", Reply(status=429), Reply(data))
"""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    """A value of None leaves that header out."""
    stall_at: int | None = None
    """Fall silent after this many bytes of the body."""
    drip: str | None = None
    """From "headers" or "body" on, send a byte every 20 ms."""


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes = {}
        self.requests = []
        self.posts = []
        self.closing = threading.Event()

    def add(self, path, *replies):
        """Answer `path` with each reply (or bytes) in turn, then always the last. Other paths give 404."""
        self.routes[path] = [Reply(reply) if isinstance(reply, bytes) else reply for reply in replies]
        return self.url + path

    def times(self, path):
        """When `path` was asked for."""
        return [when for asked, when in self.requests if asked == path]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        """A reply may be a function of the request's JSON."""
        self.server.posts.append(
            (self.headers, body := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        )
        self.do_GET(body)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass

    def do_GET(self, body=None):
        self.server.requests.append((self.path, time.monotonic()))
        replies = self.server.routes.get(self.path) or self.server.routes.get(
            self.path.split("?")[0], [Reply(status=404)]
        )
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        reply = reply(body) if callable(reply) else reply
        headers = {"Content-Length": len(reply.body), **reply.headers}
        lines = [f"{name}: {value}" for name, value in headers.items() if value is not None]
        head = "\r\n".join([f"HTTP/1.0 {reply.status} Scripted", *lines, "", ""]).encode()
        data = head + reply.body[: reply.stall_at]
        at_once = {None: len(data), "body": len(head), "headers": 0}[reply.drip]
        with suppress(OSError):
            self.wfile.write(data[:at_once])
            for byte in data[at_once:]:
                if self.server.closing.wait(0.02):
                    return
                self.wfile.write(bytes([byte]))
        if reply.stall_at is not None:
            self.server.closing.wait()


@contextmanager
def serve():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
