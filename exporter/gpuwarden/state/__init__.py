"""What outlasts a sample. `HostState.advance` is the only place where it changes."""
