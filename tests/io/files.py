"""What the tests of file formats share."""

import pcloud


def read(folder, content, name="shape.off"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return pcloud.read(folder / name)
