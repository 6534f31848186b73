import click

from firsthand.cli import reading
from firsthand.cli.assignments import assignments
from firsthand.fork.calls import is_place
from firsthand.ledger import Store
from firsthand.recorder.control import ask


@click.command()
@click.argument("ref", metavar="RUN")
@click.option("--set-result", multiple=True, metavar="CALL=TEXT", help="Replace a pending result.")
@click.option("--drop-result", multiple=True, metavar="CALL", help="Empty a pending result.")
def command(ref: str, set_result: tuple[str, ...], drop_result: tuple[str, ...]) -> None:
    """Resume a paused run.

    \b
      firsthand resume last
      firsthand resume last --set-result 4.1='3 passed'
    """
    store = Store.default()
    run = store.choose_id(ref)
    results = assignments(set_result, "--set-result CALL=TEXT") | dict.fromkeys(drop_result, "")
    if places := [name for name in results if is_place(name)]:
        story = reading.open_audit(run).story
        results |= {reading.find_call(story, place).id: results.pop(place) for place in places}
    step = ask(store, run, "resume", {"results": results})["step"]
    click.echo(f"run {run} goes on with step {step}")
