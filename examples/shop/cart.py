from dataclasses import dataclass, field


@dataclass
class Cart:
    prices: list[float] = field(default_factory=list)
    count: int = 0

    def average(self, digits: int = 2):
        total = sum(self.prices)
        return round(total / self.count, digits)
