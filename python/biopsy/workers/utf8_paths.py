"""Most runtimes' Python interfaces refuse a path that is not UTF-8. src/exec/utf8_folder.cpp does this for models."""

import functools
import os


@functools.cache
def in_utf8(path: str) -> str:
    """Another name for a file or folder, if it needs one. That lasts as long as this process."""
    is_utf8 = path.encode(errors="replace").decode() == path
    if is_utf8 or not os.path.exists(path):
        return path
    folder, name = os.path.split(path)
    if name.isascii():
        return os.path.join(in_utf8(folder), name)
    descriptor = os.open(path, os.O_PATH)
    os.set_inheritable(descriptor, True)  # The worker may start itself anew.
    return f"/proc/{os.getpid()}/fd/{descriptor}"
