import json
from pathlib import Path

import numpy as np
import pytest
from musica.micm import MICM, RosenbrockSolverParameters, SolverType

from zoo.systems.chemistry import mechanism, solver
from zoo.systems.chemistry.mechanism import NITROGEN_ATOMS, RADICALS, SPECIES, STATE, by_species
from zoo.systems.chemistry.solver import CoupledSolver, Solver, SolverError
from zoo.systems.chemistry.world.grid import Grid
from zoo.systems.chemistry.world.host import Host, World

REACTIONS = json.loads(Path(solver.MECHANISM_FILE).read_text())["reactions"]


def sides(reaction):
    """Reactants and products, as coefficients by name."""
    reactants = reaction.get("reactants") or [{"name": reaction["gas-phase species"]}]
    products = reaction.get("products") or reaction.get("gas-phase products", [])
    return [
        [(item.get("name") or item["species name"], item.get("coefficient", 1)) for item in side]
        for side in (reactants, products)
    ]


def active_reactions():
    present = {*SPECIES, *RADICALS, *mechanism.BACKGROUND, "H2O", "M"}
    return [r for r in REACTIONS if all(name in present for name, _ in sides(r)[0])]


@pytest.fixture(scope="module")
def state():
    """21 cells, which fill neither MICM's lanes nor our batches."""
    *_, (last, _) = Host(World((1,), Grid(lon=5, lat=4, levels=3))).run(CoupledSolver(Solver()), 24)
    return last[:21]


def test_the_batched_layout_matches_musicas_own_interface(state):
    state = state[np.argsort(-state[:, STATE.index("jno2")])]
    ours = Solver(relative_tolerance=1e-6)
    change, _ = ours.step(state, np.zeros((len(state), len(RADICALS))))
    parameters = RosenbrockSolverParameters(1e-6, [1e-14] * 125)
    micm = MICM(solver.MECHANISM_FILE, None, SolverType.rosenbrock_standard_order, parameters)
    for cell in (0, 6, 20):
        named = dict(zip(STATE, state[cell].tolist(), strict=True))
        density = named["air_density"]
        theirs = micm.create_state(1)
        gases = (
            {n: named[n] for n in SPECIES} | mechanism.BACKGROUND | {"H2O": named["water_vapour"]}
        )
        theirs.set_concentrations({name: value * density for name, value in gases.items()})
        theirs.set_conditions(named["temperature"], named["pressure"])
        order = theirs.get_user_defined_rate_parameters_ordering()
        matrix, fixed = solver._rate_map(order)
        rates = state[cell, len(SPECIES) : len(mechanism.SOLVER_INPUTS)] @ matrix + fixed
        assert rates[order["PHOTO.jch3co3h"]] == pytest.approx(0.28 * named["jh2o2"])
        theirs.set_user_defined_rate_parameters({name: rates[i] for name, i in order.items()})
        micm.solve(theirs, 900.0)
        after = theirs.get_concentrations()
        expected = [after[name][0] / density - named[name] for name in SPECIES]
        np.testing.assert_allclose(change[cell], expected, rtol=2e-3, atol=1e-15)


def test_the_nitrogen_table_balances_every_reaction_but_those_known_to_leak():
    unbalanced = set()
    for reaction in active_reactions():
        before, after = (
            sum(NITROGEN_ATOMS.get(n, 0) * c for n, c in side) for side in sides(reaction)
        )
        if abs(after - before) > 1e-9:
            unbalanced.add(
                reaction.get("name") or "+".join(sorted(n for n, _ in sides(reaction)[0]))
            )
    # One gives only 0.8 ONITR. The other needs light that does not reach the troposphere.
    assert unbalanced == {"MACRO2+NO", "jno"}


def test_the_solver_conserves_the_tables_nitrogen_in_air_without_isoprene(state):
    state = state.copy()
    precursors = ("ISOP", "TERP", "MVK", "MACR", "MACROOH", "ISOPOOH", "ISOPNO3")
    state[:, [STATE.index(name) for name in precursors]] = 0
    nitrogen = by_species(NITROGEN_ATOMS)
    change = Solver().label(state)
    assert (np.abs(change) @ nitrogen > 1e-4 * state[:, : len(SPECIES)] @ nitrogen).any()
    assert np.abs(change @ nitrogen / (state[:, : len(SPECIES)] @ nitrogen)).max() < 1e-6


def test_a_failure_is_an_error(state):
    with pytest.raises(SolverError, match=r"stopped at .* of 900 s"):
        Solver(relative_tolerance=1e-8, most_steps=2).label(state)


@pytest.mark.parametrize(("name", "value"), [("NO", np.nan), ("O3", -1e-9), ("temperature", 0)])
def test_impossible_states_are_refused(state, name, value):
    state = state.copy()
    state[3, STATE.index(name)] = value
    with pytest.raises(SolverError, match=repr(name)):
        Solver().label(state)


@pytest.mark.parametrize(
    "atoms",
    [
        {"SO2": 1, "DMS": 1, "SO3": 1, "H2SO4": 1},
        {
            "C2H6": 2,
            "C2H5O2": 2,
            "C2H5OOH": 2,
            "CH3CO3": 2,
            "CH3O2": 1,
            "CH3COOOH": 2,
            "CH3COOH": 2,
        },
    ],
    ids=["sulfur", "carbon"],
)
def test_the_mechanism_does_not_conserve_other_elements(atoms):
    """Some reaction among only these species and inorganic ones loses atoms."""
    inorganic = {"OH", "HO2", "O3", "H2O"}
    lost = [
        sum(atoms.get(n, 0) * c for n, c in before) - sum(atoms.get(n, 0) * c for n, c in after)
        for before, after in map(sides, active_reactions())
        if {name for name, _ in before + after} <= set(atoms) | inorganic
    ]
    assert max(lost) > 0.4
