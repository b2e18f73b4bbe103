"""The root certificates that servers are verified against, and why one was refused."""

import os
import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import certifi

from trackkit.core.errors import InputError

PORTS = {"https": 443, "rtsps": 322, "rtmps": 443}


def ca_file() -> str:
    """SSL_CERT_FILE, or else the system's roots, or else certifi's.

    PyAV's wheel for Linux looks only where Red Hat keeps them, so it has to be told.
    """
    chosen = os.environ.get("SSL_CERT_FILE")
    if chosen and not Path(chosen).is_file():
        raise InputError(f"SSL_CERT_FILE names {chosen}, which is not a file.")
    return chosen or ssl.get_default_verify_paths().cafile or certifi.where()


def context() -> ssl.SSLContext:
    try:
        verifying = ssl.create_default_context(cafile=ca_file())
    except ssl.SSLError:
        raise InputError(f"{ca_file()} holds no certificates in PEM form.") from None
    verifying.verify_flags &= ~ssl.VERIFY_X509_STRICT  # FFmpeg does not ask for it either
    return verifying


def describe(error: ssl.SSLError) -> str:
    if not isinstance(error, ssl.SSLCertVerificationError):
        return f"the TLS handshake failed ({error.reason})"
    return (
        f"its certificate is not trusted ({error.verify_message.rstrip('.')}). "
        "To trust a private one, name it in SSL_CERT_FILE"
    )


def handshake_failure(url: str, timeout: float) -> str | None:
    """What is wrong with a server's TLS, which FFmpeg reports only as "Input/output error"."""
    try:
        parts, verifying = urlsplit(url), context()
        address = parts.hostname, parts.port or PORTS[parts.scheme]
        with socket.create_connection(address, timeout) as connection:
            verifying.wrap_socket(connection, server_hostname=parts.hostname).close()
    except InputError as error:
        return str(error).rstrip(".")
    except ssl.SSLError as error:
        return describe(error)
    except OSError as error:
        return error.strerror
    except ValueError:  # its message may quote the password
        return "the URL is malformed"
    return None
