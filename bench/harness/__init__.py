"""What the suites share: worker processes, checking, timing and reports."""
