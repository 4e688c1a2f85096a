"""Takes a snapshot in time, in this process or in a child that can be replaced."""
