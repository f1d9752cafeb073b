"""Our own commands. Each module has `configure(parser)` and `run(options)`."""
