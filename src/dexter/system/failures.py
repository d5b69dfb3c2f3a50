"""A failure that ends one job, as a sentence for the user."""

from dexter.system import debuglog
from dexter.system.errors import DexterError, sentence


def explained(error: Exception) -> str:
    if isinstance(error, DexterError):
        return sentence(str(error))
    if isinstance(error, OSError):
        return f"{error.strerror or error}{f' ({error.filename})' if error.filename else ''}."
    return f"An internal error occurred ({debuglog.record(error)})."
