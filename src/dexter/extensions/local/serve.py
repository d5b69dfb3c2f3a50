"""The server process: llama.cpp's own, from the xllamacpp wheel.

A script, run with the arguments FILE NAME PORT WINDOW. It imports nothing of Dexter's.
"""

import sys
import threading

import xllamacpp


def serve(file: str, name: str, port: str, window: str) -> None:
    params = xllamacpp.CommonParams()
    params.model.path = file
    params.model_alias = {name}
    params.hostnames = ["127.0.0.1"]
    params.port = int(port)
    params.n_ctx = int(window)
    params.n_parallel = 1  # more slots would share out the window
    params.offline = True
    params.ui = False
    params.endpoint_slots = False
    params.cors_origins = "localhost"  # by default any web page could read its answers
    _running = xllamacpp.Server(params)
    threading.Event().wait()


if __name__ == "__main__":
    serve(*sys.argv[1:])
