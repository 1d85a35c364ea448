"""Powers of two, in which most of a schedule is counted."""


def floor_power(number: int) -> int:
    """At least 1."""
    return 1 << max(number, 1).bit_length() - 1


def ceil_power(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()


def powers_up_to(most: int) -> list[int]:
    return [1 << exponent for exponent in range(most.bit_length())]
