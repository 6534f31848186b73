import click

from firsthand.cli import reading
from firsthand.cli.render import phrases
from firsthand.cli.render.page import Page
from firsthand.ledger import Store
from firsthand.recorder.control import ask


@click.command()
@click.argument("ref", metavar="RUN")
def command(ref: str) -> None:
    """Hold a live run before its next step, with its processes stopped.

    Returns once the run is held, and lists the results that the model has yet to see. Edit the
    workspace as you like, then `firsthand resume` or `firsthand fork` the run.

    \b
      firsthand pause last
    """
    store = Store.default()
    run = store.choose_id(ref)
    held = ask(store, run, "pause", {})
    click.echo(f"run {run} is paused before step {held['step']}")
    audit = reading.open_audit(run)
    page = Page(audit.story, audit.redactor)
    for id in held["pending"]:
        call = audit.story.calls.get(id.rpartition("__")[2])
        about = f"  {reading.place(audit.story, call)}  {phrases.asked(page, call)}" if call else ""
        page.row(f"  pending result: {id}{about}")
