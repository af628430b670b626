"""From decoded sound in any format to one channel of floats at a model's rate."""

import av
import numpy as np

from edgerun.graph import Array


class Resampler:
    """Converts one stream's frames in order. Their format may change on the way."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._format: object = None
        self._resampler = av.AudioResampler()

    def convert(self, frame: av.AudioFrame | None) -> Array:
        """Return the samples that this frame completes. None ends the stream, and gives the last few."""
        if frame is not None and self._format != (now := (frame.format.name, frame.layout.name, frame.sample_rate)):
            self._format = now
            self._resampler = av.AudioResampler("flt", rate=self._rate)
        # FFmpeg's own mix to one channel would make floats louder.
        parts = [
            one.to_ndarray().reshape(one.samples, -1).mean(axis=1)
            for one in self._resampler.resample(frame)
            if one.samples
        ]
        return np.concatenate([np.empty(0, np.float32), *parts])
