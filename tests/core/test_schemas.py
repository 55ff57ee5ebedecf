import dataclasses
import json
import pkgutil

import pytest

from zoo.core.errors import UserError
from zoo.core.schemas.class_names import get_import_path, get_stored_name
from zoo.core.schemas.model_metadata import METADATA_KEY, decode_signature, encode_signature
from zoo.core.schemas.versioning import StoredFormat
from zoo.core.settings import Settings
from zoo.core.signature import Signature, Variable
from zoo.data.grids.task import Provision

# Every `_target_` in the configs of release 0.1.0.
RELEASED_CLASS_NAMES = """
    clusters.Address clusters.Local clusters.Slurm data.grids.source.Gridded data.table.Table
    models.boosting.Boosting models.dilated.Dilated models.forest.Forest models.linear.Linear
    models.maps.Maps models.mlp.MLP models.srcnn.SRCNN models.transform.TransformSettings
    systems.carbon_monoxide.corrections.CellAnomalies systems.carbon_monoxide.corrections.Residual
    systems.carbon_monoxide.twin.ControlRun systems.chemistry.geos_chem.GeosChem
    systems.chemistry.kinetics.Kinetics systems.chemistry.predictors.PaperPredictors
    systems.chemistry.worlds.Worlds systems.formaldehyde.synthetic.Synthetic
    systems.radiation.best.fluxes.Fluxes systems.radiation.best.two_stream.TwoStream
    systems.radiation.files.training.OwnColumns systems.radiation.source.GeneratedColumns
    training.recipe.Recipe
"""


@pytest.mark.parametrize("name", RELEASED_CLASS_NAMES.split())
def test_released_class_names_resolve_and_are_still_stored(name):
    settings_class = pkgutil.resolve_name(get_import_path(f"zoo.{name}"))
    assert issubclass(settings_class, Settings)
    path = f"{settings_class.__module__}.{settings_class.__name__}"
    assert get_stored_name(path) == f"zoo.{name}"


def test_migrations_run_in_order_from_stored_version():
    stored_format = StoredFormat(
        (lambda old: {"b": old["a"] + 1}, lambda old: {"c": old["b"] * 10})
    )
    contents = {"format_version": 1, "a": 1}, {"format_version": 2, "b": 2}
    for content in (*contents, stored_format.add_version({"c": 20})):
        assert stored_format.migrate(content, "file") == {"c": 20}
    with pytest.raises(
        UserError, match="file has format version 4, and this release reads up to 3"
    ):
        stored_format.migrate({"format_version": 4}, "file")


@pytest.mark.parametrize("content", [[], {}, {"format_version": "1"}, {"format_version": 0}])
def test_content_without_valid_version_is_refused(content):
    with pytest.raises(UserError, match="file has no valid format_version"):
        StoredFormat().migrate(content, "file")


def test_every_attribute_of_signature_is_stored():
    signature = Signature((Variable("t", "K"),), (Variable("o3", size=2, dimension="lev"),))
    metadata = encode_signature(signature)
    expected = json.loads(json.dumps(dataclasses.asdict(signature)))
    assert json.loads(metadata[METADATA_KEY]) == {"format_version": 1, **expected}
    assert decode_signature(metadata, "file") == signature


def test_unknown_preparation_step_is_refused():
    valid_for = {"period": "daily", "wraps_round_the_globe": True, "training_years": [2020]}
    assert Provision.read(Signature((), (), valid_for=valid_for)).period == "daily"
    with pytest.raises(UserError, match=r"(?s)later release.*smoothing"):
        Provision.read(Signature((), (), valid_for=valid_for | {"smoothing": 3}))
