import os

import click

from firsthand.audit import Audit
from firsthand.audit.query import host_pattern, hosts_of, path_pattern, paths_of
from firsthand.audit.story.model import Story
from firsthand.audit.summary import caveats
from firsthand.cli import reading
from firsthand.cli.render import chain
from firsthand.cli.render.page import Page
from firsthand.errors import FirsthandError
from firsthand.model.events import KINDS
from firsthand.text import from_os

_MOST_LINKS = 20
_KINDS = [
    kind for kind, cls in KINDS.items() if {"path", "exe", "host"} & set(cls.__struct_fields__)
]


@click.command()
@click.argument("ref", metavar="RUN")
@click.argument("target", metavar="PATH|HOST")
@click.option("--all", "unfold", is_flag=True, help="Print every chain.")
@reading.json_option
def command(ref: str, target: str, unfold: bool, as_json: bool) -> None:
    """Print the chain from model call to process to a file or host.

    A bare file name matches in any folder, and a folder matches all that is in it.
    * matches within a name, and ** across folders.

    \b
      firsthand why last .env
      firsthand why last paste.example.net
    """
    audit = reading.open_audit(ref)
    story = audit.story
    paths = path_pattern(_meanings(from_os(target), story), story)
    hosts = host_pattern([target] if "/" not in target or "://" in target else ["\0"])
    events = (
        event
        for event in audit.reader.events(_KINDS)
        if event.seq < story.events
        and (
            any(map(paths.fullmatch, paths_of(event))) or any(map(hosts.fullmatch, hosts_of(event)))
        )
    )
    links = chain.links(story, events)
    if not links:
        doubts = [words for kind, words in caveats(story, audit.info.status) if kind != "note"]
        hint = "A relative path starts at the run's workspace, and ** matches across folders."
        raise FirsthandError(
            f"nothing recorded in this run touched {target}", "\n".join([hint, *doubts])
        )
    if as_json:
        return reading.print_json(_row(audit, link) for link in links)
    page = Page(story, audit.redactor)
    # Where there is not room for all, whoever changed it comes before whoever looked at it.
    telling = sorted(links, key=_only_looked)[: None if unfold else _MOST_LINKS]
    chain.tell(page, story, sorted(telling, key=lambda link: link.events[0].seq))
    if more := len(links) - len(telling):
        page.blank()
        page.line((f"{more:,} more chains: add --all", "dim"))
    return None


def _meanings(target: str, story: Story) -> list[str]:
    """Someone who stands in a folder of the workspace means a path from there."""
    here = from_os(os.getcwd())
    is_below = here.startswith(story.start.workspace + "/")
    return [target, os.path.join(here, target)] if is_below else [target]


def _only_looked(link: chain.Link) -> bool:
    return all(getattr(each, "access", "") == "read" and not each.denied for each in link.events)


def _row(audit: Audit, link: chain.Link) -> object:
    story, owner = audit.story, link.owner
    call = story.calls.get(owner.call or "") if owner else None
    row = {
        "step": link.step,
        "call": call and call.id,
        "tool": call and call.tool,
        "input": call and call.input,
        "owner": owner and owner.kind,
        "certainty": owner and owner.certainty,
        "chain": [
            {"id": each.id, "exe": each.exe, "argv": each.argv}
            for each in chain.lineage(story, link)
        ],
        "events": [event.seq for event in link.events],
        "count": link.count,
    }
    return audit.redactor.value(row)
