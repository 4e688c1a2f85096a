"""The processes of this host, outside any scheduler."""
