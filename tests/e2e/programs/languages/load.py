"""load.py PORT SECONDS PATH:PAUSE...: for each, a client that requests the path over and over."""
import http.client
import sys
import threading
import time


def request_until(port, deadline, path, pause):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    while time.monotonic() < deadline:
        connection.request("GET", path)
        connection.getresponse().read()
        time.sleep(pause)


def main():
    port, deadline = int(sys.argv[1]), time.monotonic() + float(sys.argv[2])
    for client in sys.argv[3:]:
        path, pause = client.split(":")
        threading.Thread(target=request_until, args=(port, deadline, path, float(pause))).start()
    print("loading", flush=True)


main()
