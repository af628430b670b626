"""How packets come onto a clip sink's tape, when they are not those of the pipeline's own stream."""

import io
from collections.abc import Generator
from typing import TYPE_CHECKING

from edgerun.media.packets import VIDEO, Format, Tape
from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.base import Session, Source
from edgerun.pipeline.sources.pacing import Pacer
from edgerun.pipeline.sources.reader import Reader

if TYPE_CHECKING:
    from edgerun.media.encoder import Encoder

_KEY_SECONDS = 1.0


class SecondStream(Reader):
    """Keeps the stream of `record_uri` going as a camera's is, but decodes nothing."""

    def __init__(self, label: str, source: Source, tape: Tape) -> None:
        super().__init__(f"{label} (record_uri)", source)
        self._tape = tape
        source.tapes.append(tape)

    async def run(self) -> None:
        try:
            await super().run()
            await self.queue.take()  # Which raises what ended the stream, if anything did.
        finally:
            self._tape.close()

    def _frames(self, session: Session) -> Generator[Frame, None, None]:
        return self.source.blank_frames(session)

    def _pass_on(self, frame: Frame, session: Session, pacer: Pacer) -> None:
        if not self.source.live:
            self._tape.wait_until_needed()


class EncodedPictures:
    """For a source whose packets cannot be copied. Every frame is encoded, since any may come just before an event."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._encoder: Encoder | None = None

    def add(self, frame: Frame) -> None:
        from PIL import Image

        if self._encoder is None:
            self._encoder = self._open(frame)
        for packet in self._encoder.encode(Image.fromarray(frame.rgb()), frame.clock):
            self._tape.add(VIDEO, packet)

    def _open(self, first: Frame) -> "Encoder":
        import av

        from edgerun.media.encoder import Encoder

        holder = av.open(io.BytesIO(), "w", format="mp4")
        encoder = Encoder(holder, (first.width, first.height), "superfast", _KEY_SECONDS)
        holder.start_encoding()
        self._tape.splice(Format([encoder.stream], ("encoded",)), is_live=False, has_true_times=True)
        return encoder
