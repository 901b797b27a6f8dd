"""Real PNG files, and the images that a request holds."""

import base64
import random
import struct
import zlib


def png(seed, side=8):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    noise = random.Random(seed)
    rows = b"".join(b"\0" + noise.randbytes(side) for _ in range(side))
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    chunks = header, b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


RECEIPT, CHART = png(1), png(2)


def images_in(value):
    """The bytes of every image in a request, in order."""
    if isinstance(value, str):
        is_image = value.startswith("data:image/png;base64,")
        return [base64.b64decode(value.partition(",")[2])] if is_image else []
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return [image for item in items for image in images_in(item)]
