import pytest

from rlcallbacks import FrameStreamer


@pytest.fixture
def make_streamer():
    made = []

    def make(port=0, **options):
        made.append(FrameStreamer(port=port, **options))
        return made[-1]

    yield make
    for streamer in made:
        streamer.close()


@pytest.fixture
def streamer(make_streamer):
    return make_streamer()
