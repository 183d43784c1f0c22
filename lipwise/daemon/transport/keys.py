"""CURVE key pairs, in ZeroMQ's own certificate files so that clients in any language can read them."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.auth.certs import load_certificate

from lipwise.config import Config
from lipwise.errors import LipwiseError


@dataclass(frozen=True)
class Keys:
    """This end's key pair, and the public keys of the other ends that it talks to."""

    public: bytes
    secret: bytes = field(repr=False)
    trusted: frozenset[bytes]

    @classmethod
    def load(cls, key: str | Path, trust: str | Path) -> Keys:
        """`key` is our .key_secret file; `trust` is a .key file, or a folder of them."""
        public, secret = _read(Path(key))
        if secret is None:
            raise LipwiseError(f"{key} holds no secret key; --key takes the .key_secret file")
        files = sorted(Path(trust).glob("*.key")) if Path(trust).is_dir() else [Path(trust)]
        trusted = frozenset(_read(file)[0] for file in files) - {public}
        if not trusted:
            raise LipwiseError(f"{trust} holds no public key of another device; copy its .key file there")
        return cls(public, secret, trusted)


def keys_from(config: Config) -> Keys | None:
    if config.key and config.trust:
        return Keys.load(config.key, config.trust)
    if config.key or config.trust:
        raise LipwiseError("--key (our .key_secret file) and --trust (the other end's .key file) go together")
    return None


def make_keys(stem: Path) -> tuple[Path, Path]:
    """Writes STEM.key and STEM.key_secret, which only its owner can read. Never replaces a key."""
    public, secret = (key.decode() for key in zmq.curve_keypair())
    public_file, secret_file = Path(f"{stem}.key"), Path(f"{stem}.key_secret")
    if taken := next((file for file in (secret_file, public_file) if file.exists()), None):
        raise LipwiseError(f"{taken} exists already; choose another name, or delete it first")
    # zmq.auth's own writer leaves the secret readable by everyone.
    text = f'metadata\ncurve\n    public-key = "{public}"\n'
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(secret_file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(f'{text}    secret-key = "{secret}"\n')
        public_file.write_text(text)
    except OSError as error:
        raise LipwiseError(f"cannot write {error.filename}: {error.strerror}") from None
    return public_file, secret_file


def _read(file: Path) -> tuple[bytes, bytes | None]:
    try:
        public, secret = load_certificate(file)
    except OSError as error:
        raise LipwiseError(f"{file}: {error.strerror or 'no such file'}") from None
    except ValueError, IndexError:
        public, secret = b"", None
    if len(public) != 40 or len(secret or public) != 40:
        raise LipwiseError(f"{file} is not a key from `lipwise keygen`")
    return public, secret
