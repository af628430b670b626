"""Downloading a model once, from an address or from Hugging Face."""

import hashlib
import os
import re
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from platformdirs import user_data_path

from edgerun.errors import ModelError, missing_extra
from edgerun.files import clear_stale_drafts, replacing
from edgerun.progress import Progress

MAX_FILE_BYTES = 1 << 31
_HUB_FILE = re.compile(r"hf://(?P<repository>[^/@]+/[^/@]+)(@(?P<revision>[^/]+))?/(?P<file>.+)")
_TIMEOUT_SECONDS = 30  # For each answer of the server.
_CHUNK_BYTES = 1 << 16


def models_folder() -> Path:
    """It is not the cache, which may be emptied, since a board may be offline by then."""
    return Path(os.environ.get("EDGERUN_MODELS") or user_data_path("edgerun") / "models")


def stored_path(address: str, sha256: str) -> Path:
    """Return where the file from an address is kept."""
    suffix = PurePosixPath(urlsplit(address).path).suffix
    return models_folder() / f"{sha256.lower()}{suffix if suffix[1:].isalnum() else ''}"


def shown(address: str) -> str:
    """Return an address for messages, without any password or token."""
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", address) if address.startswith("http") else address


def fetch(address: str, sha256: str | None) -> Path:
    """Return the path of the file, and download it first unless that has been done."""
    if address.startswith("hf://"):
        return _from_hub(address)
    if not address.startswith(("https://", "http://")):
        raise ModelError("a model's address starts with https:// or hf://")
    if sha256 is None:
        raise ModelError("an address needs the file's `sha256`, by which the download is checked and found again")
    path = stored_path(address, sha256)
    if not (path.is_file() and _digest(path) == sha256.lower()):
        _download(address, sha256.lower(), path)
    return path


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(address: str, sha256: str, path: Path) -> None:
    from http.client import HTTPException  # Most starts download nothing.
    from urllib.request import urlopen

    found = hashlib.sha256()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        clear_stale_drafts(path.parent)
        with urlopen(address, timeout=_TIMEOUT_SECONDS) as response, replacing(path, is_synced=True) as draft:
            label = f"Downloading {PurePosixPath(urlsplit(address).path).name}, in KiB"
            with Progress(label, (response.length or 0) >> 10) as progress:
                while chunk := response.read(_CHUNK_BYTES):
                    if draft.tell() > MAX_FILE_BYTES:
                        raise ModelError(f"the file is past the limit of {MAX_FILE_BYTES >> 30} GiB")
                    draft.write(chunk)
                    found.update(chunk)
                    progress.advance(len(chunk) >> 10)
            if response.length:  # What the server has promised and not sent.
                raise ConnectionError(0, "the connection was closed before the end of the file")
            if found.hexdigest() != sha256:
                raise ModelError(f"the download's SHA-256 is {found.hexdigest()}, and not {sha256}; it was not kept")
    except (OSError, HTTPException, ValueError) as error:
        reason = getattr(error, "reason", None) or getattr(error, "strerror", None) or type(error).__name__
        advice = f"on a machine that is offline, copy the file to {path}"
        raise ModelError(f"cannot download {shown(address)}: {reason}; {advice}") from None


def _from_hub(address: str) -> Path:
    if (parts := _HUB_FILE.fullmatch(address)) is None:
        raise ModelError("a file on Hugging Face is written as hf://OWNER/REPOSITORY/FILE")
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ImportError:
        raise ModelError(missing_extra("a model from Hugging Face", "hub")) from None

    repository, file, revision = parts["repository"], parts["file"], parts["revision"]
    try:
        kept = try_to_load_from_cache(repository, file, revision=revision)
        return Path(kept if isinstance(kept, str) else hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # Its client raises its own errors, and those of whichever HTTP library it has.
        raise ModelError(f"cannot download it: {str(error).strip().splitlines()[0]}") from None
