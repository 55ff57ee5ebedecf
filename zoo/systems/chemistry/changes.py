"""How a model of one step's changes is scored and described, whatever its mechanism."""

import numpy as np

from zoo.core.signature import Signature, get_column_names
from zoo.data.task import Quantity, Task
from zoo.systems.chemistry.mechanism import FAMILIES


class ChangeTask(Task):
    """Outputs are changes over one time step, named like the concentrations among the inputs."""

    headline = ("O3", "NOx")

    def quantities(self, signature: Signature, x: np.ndarray, y: np.ndarray) -> dict[str, Quantity]:
        """Each change, and NAME_after for a species that the model treats as short-lived."""
        found = super().quantities(signature, x, y)
        for family, members in FAMILIES.items():
            if family not in found and all(member in found for member in members):
                total = np.sum([found[member].values for member in members], axis=0)
                found[family] = Quantity(total, found[members[0]].units)
        inputs = get_column_names(signature.inputs)
        for name in signature.valid_for.get("short_lived", ()):
            after = x[:, [inputs.index(name)]] + found[name].values
            found[f"{name}_after"] = Quantity(after, found[name].units)
        return found

    def purpose(self, signature: Signature) -> str:
        mechanism, minutes = (
            signature.valid_for["mechanism"],
            signature.valid_for["time_step_s"] / 60,
        )
        text = (
            f"These weights emulate the {mechanism} mechanism at a {minutes:g}-minute step. "
            "Another mechanism or time step needs retraining. The outputs are each species' "
            "change over one step, in mol/mol: add them to the concentrations in float64."
        )
        if "conserves" in signature.valid_for:
            conserved = signature.valid_for["conserves"]
            return (
                f"{text} No concentration goes negative, and it conserves {conserved}. What little "
                "nitrogen the mechanism itself loses is booked to its sink."
            )
        return (
            f"{text} Nothing in this model conserves atoms or keeps concentrations positive. "
            "Models of this kind drift within days in a host, whatever their one-step scores."
        )

    def summary(self, signature: Signature, r2: dict[str, float]) -> dict[str, float]:
        """The paper's count, on each species' predicted quantity."""
        species = [
            r2.get(f"{name}_after", r2.get(name, 0.0))
            for name in get_column_names(signature.outputs)
        ]
        return {"share_of_species_with_r2_above_0.9": float(np.mean(np.array(species) > 0.9))}
