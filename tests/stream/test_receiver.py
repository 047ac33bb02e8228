import json
import socket
import struct
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from websockets.sync.server import serve

from rlcallbacks import FrameReceiver
from rlcallbacks.stream import protocol

HELLO = json.dumps({"type": "hello", "version": protocol.VERSION, "run": None})


@contextmanager
def server_that_sends(*messages):
    def send(connection):
        for message in messages:
            connection.send(message)

    with serve(send, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.socket.getsockname()[1]}"


def claiming_size(width, height):
    message = protocol.pack({"index": 1}, {"screen": np.zeros((2, 2, 3), np.uint8)})
    return message.replace(b"IHDR" + struct.pack(">II", 2, 2), b"IHDR" + struct.pack(">II", width, height))


@pytest.mark.parametrize(
    ("make_messages", "complaint"),
    [
        (lambda: [HELLO, bytes(protocol.MAX_MESSAGE_BYTES + 1)], "above 16,777,216 bytes"),
        (lambda: [HELLO, claiming_size(30000, 30000)], "at most 4,194,304 pixels"),
        (lambda: [HELLO, b"x"], "cannot be read"),
        (lambda: ["<html>"], "cannot be read"),
        (lambda: ['{"type": "hello", "version": 2}'], "version must be 1, got 2"),
    ],
)
def test_bad_messages_are_refused(make_messages, complaint):
    with server_that_sends(*make_messages()) as url, pytest.raises(ConnectionError, match=complaint):
        list(FrameReceiver(url))


def test_a_stream_that_breaks_off_is_not_complete():
    with server_that_sends(HELLO) as url, FrameReceiver(url) as receiver:
        assert (list(receiver), receiver.complete) == ([], False)


@pytest.mark.parametrize("form", ["127.0.0.1:{}", "http://localhost:{}/", "ws://127.0.0.1:{}/v1/frames"])
def test_forms_of_the_address(streamer, form):
    with FrameReceiver(form.format(streamer.port)) as receiver:
        streamer.close()
        assert (list(receiver), receiver.complete) == ([], True)


@pytest.mark.parametrize("url", ["", "ftp://localhost", "localhost:port", 60013])
def test_a_bad_address_is_named(url):
    with pytest.raises(ValueError, match=f"url must be .* got {url!r}"):
        FrameReceiver(url)


def test_a_closed_port_is_explained():
    with socket.socket() as reserved, pytest.raises(ConnectionRefusedError, match="Is the run going"):
        reserved.bind(("127.0.0.1", 0))
        FrameReceiver(f"127.0.0.1:{reserved.getsockname()[1]}", timeout=0.2)
