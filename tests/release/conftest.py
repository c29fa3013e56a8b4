from support.cleanup import pytest_runtest_makereport, remove_shared_files  # noqa: F401
