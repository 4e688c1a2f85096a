"""What `status` shows: typed views of a host or a cluster, as tables or as JSON."""
