"""Reading a deployment file into typed structs, with errors that give the file, the line and the key."""
