"""Running one pipeline's steps over an archive of recordings, on this machine or on a Ray cluster."""
