"""A threaded HTTP server with one way of being slow for each path."""
import gc
import http.server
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


def hog_the_gil():
    re.match(r"(a+)+b", "a" * 22)  # hogging


def quick_view():
    time.sleep(0.002)  # waking


def collect():
    while len(cycles) < 1000000:
        cycles.append([])
    gc.collect()  # collecting


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    views = {"/fast": int, "/slow": slow_view, "/hog": hog_the_gil, "/quick": quick_view,
             "/collect": collect}

    def do_GET(self):
        self.views[self.path]()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\ndone\n")


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print("port", server.server_port, "ready", flush=True)
server.serve_forever()
