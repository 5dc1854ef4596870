"""Saying where an exception from a function of the user's was raised."""


def noted(error: Exception, function: str, place: str) -> Exception:
    """Returns what to raise for an exception from the user's function, which ran on `place`."""
    if isinstance(error, StopIteration):  # A `for` loop would take it for the end of the data.
        other = RuntimeError(f"{function} raised StopIteration on {place}")
        other.__cause__ = error
        return other
    note = f"in {function}, on {place}"
    if hasattr(error, "add_note"):
        error.add_note(note)
    else:  # Python 3.10.
        error.args = (*error.args, note)
    return error
