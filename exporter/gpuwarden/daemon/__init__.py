"""The exporter's loop: sample, advance the state, publish the pages, and log what has changed."""
