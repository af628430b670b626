"""A record as a notification of ntfy (docs.ntfy.sh/publish), with its picture."""

import base64
from contextlib import suppress

from edgerun.errors import InputError
from edgerun.pipeline.frame import Item
from edgerun.pipeline.sinks.webhook.client import Post
from edgerun.vision.records import Record, attributes_of, listed

_LARGEST_PICTURE = (1280, 1280)
_LONGEST_TEXT = 250  # Characters.


def notification(item: Item, link: str | None) -> Post:
    events = sorted(listed(item.record, "events"), key=lambda event: event.get("type") != "alert")
    lines = [_sentence(event, item.record) for event in events]
    lines = lines or [", ".join(str(one.get("label")) for one in listed(item.record, "objects")) or "nothing"]
    headers = {"Title": _encoded(f"{item.record.get('pipeline')}: {lines[0]}")}
    if link is not None:
        headers["Click"] = link if link.isascii() and link.isprintable() else _encoded(link)
    message = "\n".join(lines)[:_LONGEST_TEXT]
    plain = Post(headers, message.encode(errors="replace"))
    with suppress(InputError):  # A large JPEG may be decoded here for the first time, and turn out to be damaged.
        attached = {"Message": _encoded(message), "Filename": "picture.jpg", "Content-Type": "image/jpeg"}
        return Post(headers | attached, item.illustration.jpeg(_LARGEST_PICTURE), plain)
    return plain


def _sentence(event: Record, record: Record) -> str:
    track = event.get("track_id")
    found = next((one for one in listed(record, "objects") if track is not None and one.get("track_id") == track), {})
    words = [event.get("label") or found.get("label"), *attributes_of(found).values()]
    words.append(None if event.get("type") == "alert" else f"({event.get('direction') or event.get('type')})")
    if place := event.get("zone") or event.get("line"):
        words.append(f"at {place}")
    return " ".join(str(word) for word in words if word is not None)


def _encoded(text: str) -> str:
    """Return a header's value in the form of RFC 2047, in which no character of the text has a meaning."""
    return f"=?UTF-8?B?{base64.b64encode(text[:_LONGEST_TEXT].encode(errors='replace')).decode()}?="
