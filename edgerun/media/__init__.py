"""FFmpeg: decoding a stream, keeping its latest packets, and writing video files. Nothing here knows of YAML."""
