"""Where frames come from: a module for each kind of `uri`, and the reader that they all share."""
