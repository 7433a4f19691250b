"""The measurements of `python -m bench`, one a module."""
