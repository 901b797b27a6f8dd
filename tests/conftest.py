import os
from pathlib import Path

import pytest
from hypothesis import settings
from web_world import web_services

from toolhand.model import retry
from toolhand.model.endpoint import _VARIABLES

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Hundreds of tests start Python, and each would compile every module that it imports.
if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
    os.environ["PYTHONPYCACHEPREFIX"] = str(Path(__file__).parent.parent / ".pytest_cache/bytecode")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """No test sees the developer's keys or sessions, or waits long between retries."""
    for name in list(os.environ):
        if name in _VARIABLES or name.startswith(("SMTP_", "SEARCH_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TOOLHAND_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setattr(retry, "FIRST_PAUSE", 0.001)


@pytest.fixture
def web(monkeypatch):
    with web_services() as server:
        for name, value in server.settings.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONUTF8", "1")
