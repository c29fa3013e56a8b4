"""A test that passes leaves no files, and one that fails keeps them. For a conftest to import."""

import shutil

import pytest

FAILED = pytest.StashKey()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    item.stash[FAILED] = report.failed or item.stash.get(FAILED, False)
    if report.when == "teardown" and not item.stash[FAILED] and "tmp_path" in item.funcargs:
        shutil.rmtree(item.funcargs["tmp_path"], ignore_errors=True)


@pytest.fixture(scope="session", autouse=True)
def remove_shared_files(request, tmp_path_factory):
    def remove():
        if not request.session.testsfailed:
            shutil.rmtree(tmp_path_factory.getbasetemp(), ignore_errors=True)

    request.config.add_cleanup(remove)  # Later than the end of every other fixture.
