"""Threads that stay at one place each, reached in ways that an interpreter treats differently."""
import threading
import time


def sleep():
    time.sleep(1000)


def spin():
    while True: pass  # noqa: E701


def recurse(depth, then):
    return recurse(depth - 1, then) if depth else then()


def generate():
    yield 1
    yield sleep()


def consume():
    for _ in generate():
        pass


class Größe:
    @property
    def 値(self):
        return sorted([1],
                      key=lambda _: recurse(3, sleep))


def read_property():
    return [Größe().値 for _ in range(1)]


for work in (sleep, consume, read_property, lambda: recurse(60, sleep), lambda: recurse(2, spin)):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
print("ready", flush=True)
sleep()
