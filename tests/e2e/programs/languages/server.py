"""A threaded HTTP server with one way of being slow for each path."""
import functools
import gc
import http.server
import itertools
import re
import time

cycles = []


def render_rows(count):
    total = 0
    for row in range(count):
        total += row * row % 7  # rendering
    return total


def slow_view():
    deadline = time.monotonic() + 0.08
    while time.monotonic() < deadline:
        render_rows(20000)


def hog_the_gil(text):
    re.match(r"(a+)+b", text)  # hogging


def find_slow_text():
    """Each letter doubles the time, so this takes 100 to 200 ms on any machine."""
    for length in itertools.count():
        began = time.process_time()
        hog_the_gil("a" * length)
        if time.process_time() - began > 0.1:
            return "a" * length


def quick_view():
    time.sleep(0.002)  # waking


def collect():
    while len(cycles) < 1000000:
        cycles.append([])
    gc.collect()  # collecting


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    views = {"/fast": int, "/slow": slow_view, "/quick": quick_view, "/collect": collect,
             "/hog": functools.partial(hog_the_gil, find_slow_text())}

    def do_GET(self):
        self.views[self.path]()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\ndone\n")


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print("port", server.server_port, "ready", flush=True)
server.serve_forever()
