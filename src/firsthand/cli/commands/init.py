import hashlib
import os

import click

from firsthand.errors import FirsthandError
from firsthand.policy import locations, user_files
from firsthand.policy.starter import starter


@click.command()
def command() -> None:
    """Write a firsthand.yaml for the project in this folder.

    \b
      firsthand init
    """
    workspace = os.getcwd()
    path, content = os.path.join(workspace, locations.NAME), starter(workspace).encode()
    if "project" in dict(locations.present(workspace, os.environ)):
        raise FirsthandError(
            "this folder has a policy file already",
            "`firsthand policy check` checks it. Move it away to start again.",
        )
    with open(path, "xb") as file:
        file.write(content)
    user_files.trust(path, hashlib.sha256(content).hexdigest(), locations.user_folder(os.environ))
    click.echo(
        f"wrote {locations.NAME}; it now applies to every run in this folder.\n"
        "After you edit it, run `firsthand policy trust`."
    )
