"""The command line. The library is in `htkio`, `gmm`, `mllr` and `tracking`."""

__version__ = "0.1.0"
