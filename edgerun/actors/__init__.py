"""Stage actors and the channels between them. They are handed a device to submit to, and know no threads."""
