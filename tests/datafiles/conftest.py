import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, byte for byte, and give its path."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
