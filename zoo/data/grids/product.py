"""What YAML declares about preparing providers' files."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from zoo.core.settings import Settings
from zoo.data.grids.region import Region
from zoo.data.paths import OneOrMore
from zoo.data.rules import Rule, RuleText


class Download(Settings):
    """Where `zoo download` gets a product."""

    service: Literal["cds", "ads", "earthdata"]
    dataset: str
    names: dict[str, str] = {}  # the request's name for each of the files' variables
    request: dict[str, Any] = {}  # further keys, passed on as they are


def _by_own_name(variables: Any) -> Any:
    return {name: name for name in variables} if isinstance(variables, list) else variables


class Product(Settings):
    """Variables that are prepared alike."""

    # Our name for each, and the provider's. Several of the provider's are summed.
    variables: Annotated[dict[str, OneOrMore], BeforeValidator(_by_own_name), Field(min_length=1)]
    path: OneOrMore | None = None
    level: dict[str, float] = {}  # the value at which each further dimension is taken
    static: bool = False  # its one time step holds at all times
    monthly: bool | None = None  # whether each step is a month's mean; None judges by the stamps
    keep: list[RuleText] = []  # quality rules
    shift_hours: float = 0.0  # added to the time stamps
    accumulated: dict[str, bool | Literal["auto"]] = {}  # since 00 UTC, by the provider's names
    hours: list[Annotated[int, Field(ge=0, le=23)]] | None = Field(None, min_length=1)  # UTC
    least_days: float = Field(0.75, ge=0, le=1)  # the share of its days that a month needs
    statistics: dict[str, Literal["mean", "std", "max"]] = {}  # of a month's days, by our names
    least_cover: float = Field(0.5, ge=0, le=1)  # the share of a coarser cell that needs values
    download: Download | None = None

    @model_validator(mode="after")
    def _accumulates_its_own(self) -> Self:
        for name in set(self.accumulated).difference(*self.variables.values()):
            raise ValueError(f"accumulated names {name!r}, which is not among its variables")
        for name in set(self.statistics) - set(self.variables):
            raise ValueError(f"statistics names {name!r}, which is not among its variables")
        return self

    @property
    def rules(self) -> list[Rule]:
        return [Rule.parse(text) for text in self.keep]

    def reads(self, name: str) -> list[str]:
        """The provider's variables that go into one of ours, or that its rules look at."""
        ruled = [side for rule in self.rules for side in (rule.variable, rule.limit)]
        return list(dict.fromkeys(self.variables[name] + [s for s in ruled if isinstance(s, str)]))

    def only(self, name: str) -> "Product":
        """All that one variable's values depend on."""
        sources = self.variables[name]
        accumulated = {key: value for key, value in self.accumulated.items() if key in sources}
        changes = {
            "variables": {name: sources},
            "accumulated": accumulated,
            "statistics": {name: self.statistics.get(name, "mean")},
        }
        return self.model_copy(update=changes | {"path": None, "download": None})


class Preparation(Settings):
    root: str = "."  # relative paths start here; with no path, all files below it are searched
    path: OneOrMore | None = None  # for variables whose product has none
    products: dict[str, Product] = {}
    region: Region | None = None
    grid: PositiveFloat | str | None = None  # degrees, or the variable whose grid is taken
    period: Literal["daily", "monthly"] | None = None
    start: date | None = None
    end: date | None = None  # the last day

    @model_validator(mode="after")
    def _one_product_each(self) -> Self:
        names = [name for product in self.products.values() for name in product.variables]
        for name in (name for name in names if names.count(name) > 1):
            raise ValueError(f"more than one product has a variable {name!r}")
        if self.period != "monthly" and any(p.statistics for p in self.products.values()):
            raise ValueError("a product's statistics need period: monthly")
        if self.start and self.end and self.start > self.end:
            raise ValueError("start lies after end")
        return self

    def product_of(self, name: str) -> Product:
        """A variable that no product declares is read under its own name."""
        declared = (product for product in self.products.values() if name in product.variables)
        return next(declared, Product(variables={name: [name]}))
