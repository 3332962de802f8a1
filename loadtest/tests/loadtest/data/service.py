"""A small service with a login and notes, whose flags plant faults."""

import argparse
import json
import os
import signal
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

parser = argparse.ArgumentParser()
parser.add_argument("folder", help="makes the process easy to find")
parser.add_argument("--port", type=int, default=int(os.environ["PORT"]))
parser.add_argument("--ipv6", action="store_true")
parser.add_argument("--log", help="gets a line for the start, each request and SIGTERM")
parser.add_argument("--name", default="app")
parser.add_argument("--slow-ms", type=float, default=0, help="delays /slow")
parser.add_argument("--die-at", type=int, default=0, help="the number of the fatal request")
parser.add_argument("--ids-until", type=int, default=0, help="later notes get no id")
parser.add_argument("--stubborn", action="store_true", help="ignores SIGTERM")
parser.add_argument("--busy-child", action="store_true", help="spins in a session of its own")
flags = parser.parse_args()

requests = count(1)
numbers = count(1)
# A float would round these ids, and so would 64 bits.
FIRST_ID = 10**25
tokens: set[str] = set()
notes: dict[int, str] = {}


def log(line: str) -> None:
    if flags.log:
        with open(flags.log, "a") as file:
            file.write(f"{flags.name} {line}\n")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self, status: int, body: object = None, cookies: tuple[str, ...] = ()) -> None:
        text = json.dumps(body).encode()
        self.send_response_only(status)
        for cookie in cookies:
            self.send_header("Set-Cookie", cookie)
        if token := self.headers.get("Authorization", "").removeprefix("Bearer "):
            self.send_header("Server-Timing", f"db;dur=0.1, user.{token};dur=0.2")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def serve(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        log(f"{self.command} {self.path} {body.get('user', '')}")
        if next(requests) == flags.die_at:
            print(f"known: {tokens} {os.environ.get('API_KEY')}\n{self.headers}", flush=True)
            print(body, sys.argv[2:], flush=True)
            print("the disk is on fire", file=sys.stderr, flush=True)
            os._exit(7)
        if self.path == "/login":
            token = f"hush-{os.urandom(8).hex()}"
            tokens.add(token)
            cookies = (f"sid={token}; Path=/; HttpOnly", "theme=dark; Max-Age=9")
            self.answer(200, {"session": [{"token": token}]}, cookies)
        elif self.path.startswith("/notes"):
            self.serve_notes(body)
        else:
            time.sleep(flags.slow_ms / 1000 if self.path == "/slow" else 0)
            self.answer(200)

    def serve_notes(self, body: dict[str, object]) -> None:
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.command == "PUT":
            is_own = self.headers["Cookie"] == f"sid={notes.get(int(str(body['id'])))}; theme=dark"
            self.answer(200 if is_own and isinstance(body["id"], int) else 400)
        elif token not in tokens:
            self.answer(401)
        elif self.command == "POST":
            number = next(numbers)
            notes[FIRST_ID + number] = token
            self.answer(201, {} if 0 < flags.ids_until < number else {"id": FIRST_ID + number})
        else:
            owner = notes.pop(int(self.path.removeprefix("/notes/")), None)
            self.answer(200 if owner == token else 404)

    do_GET = do_POST = do_PUT = do_DELETE = serve


class Server(ThreadingHTTPServer):
    request_queue_size = 1024
    address_family = socket.AF_INET6 if flags.ipv6 else socket.AF_INET


def stop(*_: object) -> None:
    log("SIGTERM")
    if not flags.stubborn:
        os._exit(0)


if flags.busy_child and os.fork() == 0:
    os.setsid()
    if os.fork() != 0:
        os._exit(0)
    for _ in range(40):
        threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
    until = time.monotonic() + 60
    while time.monotonic() < until:
        sum(range(50_000))
        time.sleep(0.005)
    os._exit(0)

signal.signal(signal.SIGTERM, stop)
log("start")
Server(("::1" if flags.ipv6 else "127.0.0.1", flags.port), Handler).serve_forever()
