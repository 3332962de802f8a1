"""The service of gate_rates.py. It imports little, since it is started for every run.

Usage: gate_service.py wait|count FACTOR

Every route makes a small query. /report also waits 5 ms, as for a disk, or counts for about 2 ms of
CPU time. FACTOR multiplies that.
"""

import os
import socket
import sqlite3
import sys
import threading
import time

WAIT_SECS = 0.005
COUNTED_ROWS = 10_000
COUNT = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) SELECT sum(i) FROM n
"""

work, factor = sys.argv[1], float(sys.argv[2])
database = sqlite3.connect(":memory:", check_same_thread=False)
database_lock = threading.Lock()


def serve(connection: socket.socket) -> None:
    with connection:
        while request := connection.recv(4096):
            rows = 10
            if request.startswith(b"GET /report") and work == "wait":
                time.sleep(factor * WAIT_SECS)
            elif request.startswith(b"GET /report"):
                rows = round(factor * COUNTED_ROWS)
            with database_lock:
                body = b"%d" % database.execute(COUNT, [rows]).fetchone()
            head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body)
            connection.sendall(head + body)


with socket.create_server(("127.0.0.1", int(os.environ["PORT"])), backlog=1024) as listener:
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()
