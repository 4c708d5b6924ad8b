"""The parts of the differential test in `test_differential.py`."""
