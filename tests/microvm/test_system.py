"""What of a microVM's system root may change."""

import pytest

from firsthand.isolation.microvm import system
from firsthand.isolation.plan import Bind, Plan


@pytest.mark.parametrize(
    ("workspace", "sealed"),
    [
        ("/srv/code/app", ["/srv"]),
        ("/var/www/app", ["/var/www"]),
        ("/var/lib/builds/app", ["/var/lib/builds"]),
        ("/opt/code/app", ["/opt/code"]),
        ("/var/lib/app", []),
    ],
)
def test_the_folder_around_the_workspace_is_read_only_unless_packages_go_there(workspace, sealed):
    plan = Plan(
        workspace=Bind(workspace, workspace, True, "workspace"),
        home=Bind("/scratch/home", "/home/me", True, "home"),
        tmp=Bind("/scratch/tmp", "/tmp", True, "tmp"),
    )
    steady = [each for each in system.binds(plan) if each.startswith("/steady/")]
    assert steady == [f"/steady{path}" for path in sealed]
