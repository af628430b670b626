"""Integer arithmetic that shapes, tiles and addresses need."""


def ceil_div(dividend: int, divisor: int) -> int:
    """Divide and round up: how many pieces of size `divisor` it takes to cover `dividend`."""
    return (dividend + divisor - 1) // divisor


def round_up(number: int, multiple: int) -> int:
    """Return the smallest multiple of `multiple` that is at least `number`."""
    return ceil_div(number, multiple) * multiple


def next_power_of_two(number: int) -> int:
    """Return the smallest power of two that is at least `number`."""
    return 1 << (number - 1).bit_length()


def previous_power_of_two(number: int) -> int:
    """Return the largest power of two that is at most `number`."""
    return 1 << (number.bit_length() - 1)
