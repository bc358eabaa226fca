"""A share of random trials, with its uncertainty."""

from dataclasses import dataclass

from scipy.special import betaincinv

_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Share:
    count: int
    trials: int

    @property
    def fraction(self) -> float:
        return self.count / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, which holds the true share at least 95% of the time, even for counts of 0."""
        tail, misses = (1 - _CONFIDENCE) / 2, self.trials - self.count
        low = betaincinv(self.count, misses + 1, tail) if self.count else 0.0
        return float(low), float(betaincinv(self.count + 1, misses, 1 - tail) if misses else 1.0)

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.fraction:.2%} ({low:.2%} to {high:.2%})"
