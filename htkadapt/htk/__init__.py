"""HTK's tools, with their own flags, configuration variables and trace lines."""
