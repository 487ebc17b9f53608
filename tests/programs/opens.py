"""opens.py THREADS CALLS: opens files from many places. Prints the interpreter's own traceback of each, by its path."""
import json
import os
import sys
import threading

tracebacks = {}


def visit(path):
    frames, frame = [], sys._getframe()
    while frame:
        frames.append([frame.f_code.co_qualname, frame.f_code.co_filename, frame.f_lineno])
        frame = frame.f_back
    frames[0][2] = sys._getframe().f_lineno + 2
    try:
        os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        tracebacks[path] = frames


class Größe:
    def __init__(self, path):
        visit(path)

    @staticmethod
    def 深い(path, depth):
        return Größe.深い(path, depth - 1) if depth else visit(path)


def generate(path):
    yield visit(path)


def through_c(path):
    sorted([path],
           key=lambda name: visit(name) or 0)


def short_lived(path):
    """Each code object gets the memory of the one before."""
    exec(compile("\n\nvisit(path)", f"{path}.py", "exec"), {"visit": visit, "path": path})


def run(name, calls):
    ways = [visit, Größe, through_c, lambda path: Größe.深い(path, 20), lambda path: list(generate(path)),
            short_lived]
    for number in range(calls):
        ways[number % len(ways)](f"/absent/{name}/{number}")


threads = [threading.Thread(target=run, args=(name, int(sys.argv[2]))) for name in range(1, int(sys.argv[1]))]
for thread in threads:
    thread.start()
run(0, int(sys.argv[2]))
for thread in threads:
    thread.join()
json.dump(tracebacks, sys.stdout)
