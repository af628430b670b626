"""The frame loop: one source, through steps, to sinks."""
