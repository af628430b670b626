"""A compiled program as data, and the native driver that runs it: in this process, or in a C program."""
