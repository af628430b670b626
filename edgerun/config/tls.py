"""The `tls_verify` and `ca_file` keys, which cameras and brokers share."""

import ssl

from edgerun.config.where import Where


def check_tls_keys(verify: bool | None, ca_file: str | None, is_encrypted: bool, where: Where) -> None:
    """Refuse keys that promise a check which would not be made."""
    if not is_encrypted and (verify or ca_file):
        key = "ca_file" if ca_file else "tls_verify"
        raise (where / key).error("this needs a uri that starts with rtsps://, https:// or mqtts://")
    if ca_file is None:
        return
    if verify is False:
        raise (where / "ca_file").error("it would not be used, since tls_verify is false")
    try:
        ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise (where / "ca_file").error(f"{ca_file} holds no certificate in PEM format") from None
    except OSError as error:
        raise (where / "ca_file").error(f"cannot read {ca_file}: {error.strerror}") from None


def unverified_warning(name: str) -> str:
    return f"{name}: its TLS certificate is not verified; to verify it, give `ca_file` in place of `tls_verify: false`"
