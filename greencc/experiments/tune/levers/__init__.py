"""One file for each lever. Their rows are in `table.py`."""
