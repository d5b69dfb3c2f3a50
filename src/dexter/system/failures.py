"""A failure that ends one job, as a sentence for the user."""

from dexter.system import debuglog
from dexter.system.errors import DexterError, sentence
from dexter.system.paths import Place


def explained(error: Exception) -> str:
    if isinstance(error, DexterError):
        return sentence(str(error))
    if isinstance(error, OSError):
        return f"{error.strerror or error}{f' ({error.filename})' if error.filename else ''}."
    return f"An internal error occurred ({debuglog.record(error)}); see {Place.DEBUG_LOG.path}."
