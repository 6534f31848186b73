"""What an experiment is stored as, and what it reports. All text is redacted, none is escaped."""

from typing import Literal

from msgspec import Struct

CONTROL = "control"
ALPHA = 0.05
Design = Literal["variants", "drop-each-result", "variance"]


class Origin(Struct, frozen=True):
    """Where forks start."""

    run: str
    step: int


class Arm(Struct, frozen=True, kw_only=True):
    name: str
    about: str  # its changes, in words
    origins: list[int]  # by their place in Plan.origins
    call: str = ""  # the one whose result is dropped, under drop-each-result


class Plan(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    design: Design
    origins: list[Origin]
    arms: list[Arm]  # the control first
    outcomes: dict[str, str]  # each in words, by its name
    repeats: int
    started_ns: int

    @property
    def total(self) -> int:
        return self.repeats * sum(len(arm.origins) for arm in self.arms)


class Trial(Struct, frozen=True, kw_only=True):
    """One fork. `stopped` is by a bound or a rule, and has outcomes; `crashed` has none."""

    number: int
    arm: str
    origin: int
    repeat: int
    status: Literal["done", "stopped", "crashed"] = "crashed"
    detail: str = ""
    run: str = ""  # the fork's id
    bundle: str = ""  # where the fork is, if another machine ran it
    worker: str = ""
    outcomes: dict[str, bool] = {}
    checks: dict[str, str] = {}  # the run of each check, by the outcome's name
    path: str = ""  # the same for forks that made the same calls
    calls: list[str] = []  # the first of those
    lost: list[str] = []  # what was not carried over from the parent
    steps: int = 0
    tokens: int = 0
    seconds: float = 0


class Rate(Struct, frozen=True):
    """With Wilson's 95% interval. Of no trials, the rate is None."""

    hits: int
    of: int
    rate: float | None
    low: float
    high: float


class Effect(Struct, frozen=True, kw_only=True):
    """An arm's rate less the control's, with Newcombe's 95% interval."""

    difference: float
    low: float
    high: float
    p: float  # exact and two-sided
    p_adjusted: float  # by Holm's method, over the outcome's arms
    significant: bool


class Variance(Struct, frozen=True, kw_only=True):
    total: float
    between: float  # the part of it that lies between origins
    p: float  # that the origins have one rate, by permutation


class Estimate(Struct, frozen=True, kw_only=True):
    """One outcome in one arm."""

    outcome: str
    arm: str
    rate: Rate
    effect: Effect | None = None  # None for the control, and where either has no trials
    by_origin: list[Rate] = []  # as Arm.origins, if there are several
    variance: Variance | None = None


class Route(Struct, frozen=True):
    """A sequence of calls, and the forks that took it."""

    calls: list[str]
    runs: list[str]


class ArmSummary(Struct, frozen=True, kw_only=True):
    """How an arm's trials went."""

    arm: str
    done: int
    stopped: int
    crashed: int
    paths: list[Route]  # the commonest first
    entropy: float  # of the paths, in bits
    tokens: int


class Report(Struct, frozen=True, kw_only=True):
    plan: Plan
    status: Literal["running", "done", "interrupted"]
    estimates: list[Estimate]  # by outcome, the control first; ranked under drop-each-result
    tallies: list[ArmSummary]
    conclusions: dict[str, str]  # a sentence for each outcome
    warnings: list[str]
    trials: list[Trial]
