"""Labels, dictionaries, and other tools' formats for timed labels."""
