"""Stage actors and the messages between them. They are handed a device to submit to, and know no threads."""
