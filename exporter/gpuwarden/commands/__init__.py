"""One module for each subcommand, and one for the Grid Engine sensor."""
