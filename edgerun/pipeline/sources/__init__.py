"""Where frames come from. Each kind of source is a module here, which registers itself."""

from edgerun.config.syntax import PUSH
from edgerun.config.where import Where
from edgerun.pipeline.sources.base import Needs, SourceConfig, open_second_stream, open_source
from edgerun.pipeline.sources.push import Push, PushReader
from edgerun.pipeline.sources.reader import SourceReader


def open_reader(pipeline: str, config: SourceConfig, where: Where, needs: Needs) -> SourceReader:
    """Check a source, and return its reader, which has not started."""
    if config.uri == PUSH:  # The other kinds need an extra, even to be looked for.
        return PushReader(pipeline, Push(config, where))
    source = open_source(config, where, needs=needs)
    return SourceReader(pipeline, source, open_second_stream(source, where))
