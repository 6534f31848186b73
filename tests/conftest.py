import signal

import pytest
from hypothesis import settings

from firsthand.ledger import Store
from support import gvisor, namespaces
from support.quick import Quick
from support.user import STORE, User

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=20)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only tests that need nothing but Python")


def pytest_configure(config):
    settings.load_profile("quick" if config.option.quick else "seeded")
    config.addinivalue_line("markers", "slow: pure, but too long for scripts/test --quick")
    # A background job or nohup ignores these, and all that a test starts would inherit that.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    if config.option.quick:
        config.pluginmanager.register(Quick())
    elif not hasattr(config, "workerinput"):
        namespaces.gain_namespaces()


def pytest_collection_modifyitems(items):
    gvisor.skip_differences(items)


@pytest.fixture(scope="session", autouse=True)
def hosts_file(request):
    if request.config.option.quick:
        yield None
        return
    path = namespaces.own_hosts_file()
    yield path
    path.unlink()


@pytest.fixture(autouse=True)
def own_network(request, hosts_file):
    if request.config.option.quick:  # which lets no test use any network
        yield
        return
    hosts_file.write_text(namespaces.LOCALHOST)
    with namespaces.own_network():
        yield


@pytest.fixture
def resolve(hosts_file):
    """resolve(name) makes a name lead to a server that the test binds on namespaces.REMOTE."""

    def add(name, address=namespaces.REMOTE):
        with hosts_file.open("a") as hosts:
            hosts.write(f"{address} {name}\n")
        return address

    return add


@pytest.fixture
def store(tmp_path):
    """The store of `user`, for tests that need no user too."""
    return Store(tmp_path / "home" / STORE)


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    yield user
    for process in user.started:
        process.kill()


@pytest.fixture
def hand_over(tmp_path, tmp_path_factory):
    """For root: hand_over() makes the test's folder, with all in it, an ordinary user's."""
    from support import privately

    base = tmp_path_factory.getbasetemp()
    return lambda: privately.give(tmp_path, base.parent if "popen-" in base.name else base)


@pytest.fixture
def ordinary(hand_over):
    """For root: the rest of the test runs as an ordinary user, for whom the helper is installed."""
    from support import privately

    hand_over()
    with privately.helper(), privately.as_ordinary_user():
        yield


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.extended)])
def browser(request):
    """browser(user) yields a page. The test runs once in each browser."""
    from support import browser

    return getattr(browser, request.param)
