"""The order of a program's kernel calls, and their division among threads."""
