"""What the user chooses about a protocol. The coordinator passes it on to every site."""

from dataclasses import dataclass

from bayesfleet.errors import InputError

BUDGETS = ("baseline", "uniform", "non-uniform")
SAFE_FUNCTIONS = ("cell", "total", "minimum")


@dataclass(frozen=True)
class Settings:
    """Each protocol reads the fields that concern it. `seed` is shared by the whole fleet."""

    protocol: str = "forecast"
    epsilon: float = 0.1
    delta: float = 0.1
    budget: str = "baseline"
    dummy_father: bool = False
    parent_counters: bool = False
    safe_function: str = "cell"
    sketch_error: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.epsilon <= 10:
            raise InputError(f"epsilon must be above 0 and at most 10, not {self.epsilon:g}")
        for name, value in (("delta", self.delta), ("the sketch error", self.sketch_error)):
            if not 0 < value < 1:
                raise InputError(f"{name} must be between 0 and 1, not {value:g}")
        if self.budget not in BUDGETS:
            raise InputError(f"the budget must be one of {', '.join(BUDGETS)}")
        if self.safe_function not in SAFE_FUNCTIONS:
            raise InputError(f"the safe function must be one of {', '.join(SAFE_FUNCTIONS)}")
