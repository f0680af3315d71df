"""A pytest plugin that skips the tests whose extra is not installed, so that `.[test]` alone is enough.

A `conftest.py` must import optional packages inside its fixtures: pytest cannot skip one that fails to load.
"""

from contextlib import contextmanager

import pytest

OPTIONAL_MODULES = """
    ctranslate2 faster_whisper matplotlib onnxscript playwright pyarrow
    ray scipy tokenizers torch transformers
""".split()


@contextmanager
def skip_on_missing_extra():
    try:
        yield
    except (ModuleNotFoundError, pytest.Collector.CollectError) as error:
        cause = error if isinstance(error, ModuleNotFoundError) else error.__cause__
        if isinstance(cause, ModuleNotFoundError) and cause.name in OPTIONAL_MODULES:
            pytest.skip(f"needs {cause.name}, from the `dev` extra", allow_module_level=True)
        raise


class Module(pytest.Module):
    def collect(self):
        with skip_on_missing_extra():
            return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return Module.from_parent(parent, path=module_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with skip_on_missing_extra():
        return (yield)


pytest_runtest_setup = pytest_runtest_call
