"""What happened, kept in SQLite: a row for each track and each event."""
