"""The base of everything that a config file can describe."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Typed, frozen values that check themselves. An unknown key is an error."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    def __getstate__(self) -> dict[Any, Any]:
        """Without cached properties, so that a pickled job holds no open files or data."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return super().__getstate__() | {"__dict__": fields}
