import functools
import shutil
import subprocess
import tempfile

import pytest
from support import ROOT, Uvtrace, find_nodes

all_nodes = functools.cache(find_nodes)


def pytest_addoption(parser):
    parser.addoption("--build", default=ROOT / "build", help="the build folder to test")
    parser.addoption("--one-node", action="store_true", help="use only the machine's own Node")


def pytest_generate_tests(metafunc):
    """A test that takes `each_node` runs once for each Node build."""
    if "each_node" in metafunc.fixturenames:
        nodes = all_nodes()[:1] if metafunc.config.getoption("one_node") else all_nodes()
        metafunc.parametrize("each_node", nodes, ids=[f"node{node.major}" for node in nodes])


@pytest.fixture(scope="session")
def uvtrace(pytestconfig):
    return Uvtrace(pytestconfig.getoption("build"))


@pytest.fixture(scope="session")
def node():
    """The machine's own Node."""
    return all_nodes()[0]


@pytest.fixture(scope="session")
def newest_libuv():
    """The prefix of the shared libuv that came with the newest Node that has one."""
    for node in sorted(all_nodes(), key=lambda node: -node.major):
        if (node.path.parent.parent / "lib" / "libuv.so").exists():
            return node.path.parent.parent
    pytest.skip("no Node with a shared libuv is installed")


@pytest.fixture(autouse=True)
def rings(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, with a rings folder of its own."""
    folder = tempfile.mkdtemp(prefix="uvtrace-test-", dir="/dev/shm")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UVTRACE_DIR", folder)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def spawn():
    """Starts processes that are killed when the test ends."""
    started = []

    def start(*command, **options):
        started.append(subprocess.Popen([str(word) for word in command], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
