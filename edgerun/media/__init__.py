"""FFmpeg: decoding, the packet buffer, encoding, and one clock for a stream. It knows no YAML."""
