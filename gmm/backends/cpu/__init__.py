"""The CPU back end. Only `backend` is imported at run time; the rest is compiled ahead."""
