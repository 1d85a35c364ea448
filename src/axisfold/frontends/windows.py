"""When a pool's window is the whole map."""

OPEN_MAP = "the size of its map is open, so its window may not be the whole of it"


def only_window(
    extent: int, kernel: int, stride: int, dilation: int, padding: tuple[int, int], ceil_mode: bool
) -> int:
    """Along one axis, the length of the only window, with its padding.

    0 if it is not the only one, or leaves elements out.
    """
    if (dilation != 1 and kernel != 1) or stride < 1 or extent < 1:
        return 0
    before, after = padding
    room = before + extent + after - kernel
    steps = -(-room // stride) if ceil_mode else room // stride
    if ceil_mode and steps * stride >= before + extent:
        steps -= 1  # no window starts in the padding
    return min(kernel, kernel + room) if steps == 0 and kernel >= before + extent else 0
