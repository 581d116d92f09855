import pytest

from probes.worker import installed


@pytest.fixture
def micro():
    if not installed("tflm"):
        pytest.skip("TFLite Micro has no build for this platform")
