"""Measures fastread beside other readers. Run `python -m bench --help`."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
