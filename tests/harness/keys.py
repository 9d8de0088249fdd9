"""New secrets and certificates."""

import base64
import secrets
import subprocess
from pathlib import Path


def secret_key() -> str:
    return base64.b64encode(secrets.token_bytes(32)).decode()


def webhook_secret() -> str:
    return "whsec_" + secret_key()


def self_signed(folder: Path, name: str = "IP:127.0.0.1") -> tuple[Path, Path]:
    """Writes certificate.pem and key.pem for a server of that name, and returns both."""
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=test"
        f" -addext subjectAltName={name} -out certificate.pem -keyout key.pem"
    )
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    return folder / "certificate.pem", folder / "key.pem"
