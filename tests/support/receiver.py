"""A webhook receiver on loopback that verifies signatures, with plain HMAC and with the library."""

import base64
import hmac
import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.support.server import free_port

KEY = bytes(range(32))
SECRET = "whsec_" + base64.b64encode(KEY).decode()


@dataclass
class Call:
    path: str
    headers: dict
    body: dict
    status: int
    time: float


class Receiver:
    """`answer(call)` gives a status, or a status and headers. It may be changed at any time."""

    def __init__(self, tls=None):
        self.port, self._tls = free_port(), tls
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.calls = []
        self.forged = 0
        self.answer = lambda call: 204
        self._server = None

    def __enter__(self):
        self.up()
        return self

    def __exit__(self, *_):
        self.down()

    def up(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), self._handler())
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def down(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def config(self, name="pager", path="/", **settings):
        fields = {"name": name, "url": self.url + path, "secret": SECRET, **settings}
        return "[[webhooks]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in fields.items())

    def taken(self, path="/"):
        """The bodies that were answered with success, without copies."""
        calls = [call for call in self.calls if call.path == path and call.status < 300]
        return list({call.headers["webhook-id"]: call.body for call in calls}.values())

    def alerts(self, path="/"):
        return [body["data"] for body in self.taken(path)]

    def _handler(receiver):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                if len(body) < int(self.headers["content-length"]):
                    return  # the sender was killed part-way
                headers = {name.lower(): value for name, value in self.headers.items()}
                status, extra = receiver._judge(self.path, headers, body)
                self.send_response(status)
                for name, value in {"content-length": "0", **extra}.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        return Handler

    def _judge(self, path, headers, body):
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        expected = "v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
        if expected not in headers["webhook-signature"].split():
            self.forged += 1
            return 401, {}
        Webhook(SECRET).verify(body, headers)
        call = Call(path, headers, json.loads(body), 0, time.time())
        answer = self.answer(call)
        call.status, extra = answer if isinstance(answer, tuple) else (answer, {})
        self.calls.append(call)
        return call.status, extra
