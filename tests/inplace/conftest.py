import pytest

from support.repository import Repository


@pytest.fixture
def git(user):
    """The workspace is a repository with two commits, a side branch and a tag."""
    return Repository(user).lived_in()
