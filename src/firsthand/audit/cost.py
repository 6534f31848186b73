"""What a run's model requests cost, by the table that ships in the package genai-prices.

That table is never updated over the network. Each request is priced alone, as of its own day,
since a long context raises the price of all its tokens. A fork's record holds only its own
requests, so it is not charged for its parent's.
"""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from firsthand.audit.receipt.model import Cost
from firsthand.audit.story.model import Story, Usage
from firsthand.model import hosts

# At a host that the table lacks, such as a proxy, a name tells the price only for a model that
# nobody can serve for themselves. The first row that matches counts.
_SELLERS = (
    (r"^(?:arn:aws|(?:[a-z-]+\.)?(?:anthropic|amazon)\.)", "aws"),
    (r"^claude-.*@", "google"),
    (r"^claude-", "anthropic"),
    (r"^gemini-", "google"),
    (r"^(?:gpt-(?!oss)|o\d|codex-|chatgpt-)", "openai"),
    (r"^grok-", "x-ai"),
)


def cost(story: Story) -> Cost | None:
    """None if no tokens were counted, or if any went to a model that has no known price."""
    counted = [each for each in story.usage if each.input or each.output]
    total = 0.0
    lacks = bool(story.unparsed) or any(each.is_partial for each in story.usage)
    for usage in counted:
        if (price := _price(usage, story.model_hosts.get(usage.exchange, ""))) is None:
            return None
        total += price.usd
        lacks |= price.at_least
    return Cost(usd=round(total, 6), at_least=lacks) if counted else None


def price_ahead(story: Story, done: int) -> int:
    """Prices a live run's replies past those `done`, so that `cost` is quick. Returns how many."""
    for usage in story.usage[done:]:
        if usage.input or usage.output:
            _price(usage, story.model_hosts.get(usage.exchange, ""))
    return len(story.usage)


@lru_cache(1024)
def _price(usage: Usage, host: str) -> Cost | None:
    name = usage.model.rpartition("/")[2].lower()  # proxies put the maker's name in front
    seller = next((seller for pattern, seller in _SELLERS if re.search(pattern, name)), "")
    is_local = host in ("", "localhost") or hosts.address(host) is not None
    if not name or (is_local and not seller):
        return None
    import genai_prices  # it takes a quarter of a second
    from genai_prices.data_snapshot import get_snapshot

    with suppress(LookupError):
        seller = get_snapshot().find_provider(None, None, f"https://{host}/").id
        name = usage.model.removeprefix("models/")
    tokens = genai_prices.Usage(
        input_tokens=usage.input,
        cache_read_tokens=usage.cached,
        cache_write_tokens=usage.written,
        cache_write_1h_tokens=usage.written_1h,
        output_tokens=usage.output,
    )
    try:
        found = genai_prices.calc_price(
            tokens,
            name,
            provider_id=seller,
            genai_request_timestamp=datetime.fromtimestamp(usage.time_ns / 1e9, UTC),
        )
    except (LookupError, ValueError):  # the second is for counts that don't add up
        return None
    if found.model_price.input_mtok is None:
        return None
    lacks = bool(usage.written_1h) and found.model_price.cache_write_1h_mtok is None
    return Cost(usd=float(found.total_price), at_least=lacks)
