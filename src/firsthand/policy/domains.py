"""ActPlane's domains: named sets of rules that inherit from one another."""

from typing import NamedTuple

from firsthand.policy import language
from firsthand.policy.syntax import Rule, Rules, nearest
from firsthand.policy.yaml_nodes import Node


class Domain(NamedTuple):
    name: str
    rules: Rules
    locked: list[Rule]


def choose(keys: dict[str, Node], wanted: str) -> Domain:
    """Every rule and every domain is checked, whichever is chosen."""
    library = {name: _rule(name, node) for name, node in keys["rules"].entries().items()}
    domains = {
        name: node.entries(("parent", "bind", "disable"))
        for name, node in keys["domains"].entries().items()
    }
    bound: dict[str, dict[str, str]] = {}
    for name in domains:
        for link in reversed(_ancestry(name, domains, bound)):
            parent = domains[link].get("parent")
            inherited = bound[parent.text()] if parent else {}
            bound[link] = _bind(link, domains[link], inherited, library)
    name = _select(keys, list(domains), wanted)
    locked = [
        rule
        for each, mode in bound[name].items()
        if mode == "locked"
        for rule in library[each].rules
    ]
    return Domain(name, sum((library[each] for each in bound[name]), Rules()), locked)


def _rule(name: str, node: Node) -> Rules:
    bodies = list(node.entries(("ifc", "policy")).values())
    if len(bodies) != 1 or not bodies[0].block()[0].strip():
        raise node.error(f"rule {name} needs one body that is not empty", "Put it under `ifc: |`.")
    return language.parse(*bodies[0].block(), exact=True)


def _ancestry(
    name: str, domains: dict[str, dict[str, Node]], done: dict[str, dict[str, str]]
) -> list[str]:
    """The domain and those above it, as far as one that is done."""
    chain = {name: None}
    while name not in done and (parent := domains[name].get("parent")):
        name = parent.text()
        if name not in domains:
            raise parent.error(f"there is no domain {name}", nearest(name, domains))
        if name in chain:
            raise parent.error(f"domain {name} is its own ancestor", "Remove one `parent`.")
        chain[name] = None
    return list(chain)


def _bind(
    name: str, domain: dict[str, Node], inherited: dict[str, str], library: dict[str, Rules]
) -> dict[str, str]:
    modes = dict(inherited)
    for node in domain["disable"].items() if "disable" in domain else ():
        mode = modes.pop(node.text(), "")
        if mode == "locked":
            raise node.error(f"domain {name} can't disable {node.text()}, which is locked")
        if not mode:
            raise node.error(
                f"domain {name} disables {node.text()}, which it does not inherit",
                nearest(node.text(), inherited),
            )
    for node in domain["bind"].items() if "bind" in domain else ():
        binding = node.entries(("rule", "mode"))
        if len(binding) != 2:
            raise node.error("a binding needs a `rule` and a `mode`")
        rule, mode = binding["rule"].text(), binding["mode"].choice(("locked", "default"))
        if rule not in library:
            raise binding["rule"].error(f"there is no rule {rule}", nearest(rule, library))
        modes[rule] = "locked" if modes.get(rule) == "locked" else mode
    return modes


def _select(keys: dict[str, Node], names: list[str], wanted: str) -> str:
    default = keys.get("default_domain")
    for name, node in ((default.text() if default else "", default), (wanted, keys["domains"])):
        if name and node and name not in names:
            raise node.error(f"there is no domain {name}", nearest(name, names))
    if name := wanted or (default.text() if default else ""):
        return name
    if "session" in names or len(names) == 1:
        return "session" if "session" in names else names[0]
    raise keys["domains"].error(
        f"nothing says which domain to use: {', '.join(names) or 'there is none'}",
        "Set `default_domain`, or pass --domain.",
    )
