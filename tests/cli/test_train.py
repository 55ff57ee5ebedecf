from pathlib import Path

import pytest
import yaml


def test_help_lists_the_choices(cli, capsys):
    with pytest.raises(SystemExit):
        cli("train", "--help")
    printed = capsys.readouterr().out
    for choice in ("chemistry/demo", "table", "linear", "forest", "boosting", "mlp", "sgd"):
        assert f"  {choice} " in printed


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model=forrest", "Did you mean 'forest'"),
        ("experiment=chemistry/demos", "Did you mean 'chemistry/demo'"),
        ("model.tres=3", "Did you mean 'model.trees'"),
        ("data.split.tset=0.1", "Did you mean 'data.split.test'"),
        ("sed=1", "Did you mean 'seed'"),
        ("modle=mlp", "Did you mean 'model'"),
        ("model.trees=0", "model.trees=0 is not valid"),
        ("model.trees=many", "model.trees='many' is not valid"),
        ("recipe.optimizer=adan", "'adam'"),
        ("data.inputs=[t,no3]", "Did you mean 'o3' or 'no2'"),
        ("data.inputs=[t,o3]", "'o3' appears more than once"),
        ("data.inputs=[time]", "dates"),
        ("data.level_dim=level", "Did you mean 'lev'"),
        ("data.split.by=group", "needs data.split.variable"),
        ("data.path=nowhere/air.nc", "no folder nowhere"),
        ("data.path=data.ncc", "Did you mean 'data.nc'"),
        ("data.path=my (1).nc", "Quote"),
        ("seed=1,2", "Add -m"),
        ("forest", "key=value"),
    ],
)
def test_mistakes_are_named_before_any_work(override, message, table, cli):
    Path("data.nc").touch()
    assert message in cli.refuses(*table, override, "out=run")
    assert not Path("run").exists()


def test_missing_values_are_named(cli):
    assert "data.inputs=... data.path=..." in cli.refuses("train", "experiment=table")
    assert "chemistry/demo" in cli.refuses("train")


def test_a_forest_past_the_file_limit_is_refused_before_the_fit(table, cli):
    assert "model.trees" in cli.refuses(*table, "model.trees=1000000")


def test_scikit_learn_gets_a_draw_of_rows_past_the_memory_limit(table, cli):
    assert "Raise recipe.memory_gib" in cli.refuses(*table, "recipe.memory_gib=1e-8")
    cli(*table, "model=linear", "recipe.memory_gib=1e-5", "out=run")
    assert cli.metrics("run")["train/rows"] == 671


def test_a_run_is_replaced_only_on_request_and_on_success(table, cli):
    cli(*table, "model=linear", "out=run")
    Path("run/notes.txt").write_text("mine")
    first = Path("run/model.onnx").read_bytes()
    written = Path("run/model.onnx").stat().st_mtime_ns
    assert "o3" in cli(*table, "model=linear", "out=run")  # finished already
    assert "overwrite=true" in cli.refuses(*table, "model=linear", "seed=1", "out=run")
    assert Path("run/model.onnx").stat().st_mtime_ns == written
    cli.refuses(*table, "model.trees=1000000", "out=run", "overwrite=true")
    assert Path("run/model.onnx").read_bytes() == first
    cli(*table, "model.trees=2", "out=run", "overwrite=true")
    assert Path("run/model.onnx").read_bytes() != first
    kept = {
        "config.yaml",
        "run_state.json",
        "metrics.json",
        "model.onnx",
        "report.html",
        "notes.txt",
    }
    assert {path.name for path in Path("run").iterdir()} == kept


def test_a_sweep_with_a_relative_path_makes_separate_runs_and_resumes(table, air, cli):
    air.to_netcdf("here.nc")
    sweep = [*table, "-m", "data.path=here.nc", "model.trees=1,3", "out=sweep"]
    cli(*sweep)
    configs = [yaml.safe_load(Path(f"sweep/{n}/config.yaml").read_text()) for n in (0, 1)]
    assert [config["model"]["trees"] for config in configs] == [1, 3]
    written = Path("sweep/0/model.onnx").stat().st_mtime_ns
    Path("sweep/1").rename("finished")
    cli(*sweep)
    assert Path("sweep/0/model.onnx").stat().st_mtime_ns == written
    assert cli.metrics("sweep/1") == cli.metrics("finished")


def test_a_sweep_is_checked_whole_before_its_first_run(table, cli):
    assert "model.trees=0" in cli.refuses(*table, "-m", "model.trees=1,0", "out=sweep")
    assert not Path("sweep").exists()


def test_an_experiment_from_the_users_own_folder(air_file, cli):
    Path("my conf/experiment").mkdir(parents=True)
    Path("my conf/experiment/mine.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /model: linear\nname: mine\n"
        f"data: {{path: {air_file}, inputs: [t, no2], targets: [pan]}}\n"
    )
    cli("train", "--config-dir", "my conf", "experiment=mine")
    (run,) = Path("runs").glob("mine-*")
    assert cli.metrics(run)["test/pan/r2"] > 0.9


def test_a_users_own_files_are_never_deleted(table, cli):
    mine = [Path(name) for name in ("a/logs/job.out", "b/unfinished/draft.tex", "c/model.onnx")]
    for file in mine:
        file.parent.mkdir(parents=True)
        file.write_text("mine")
    cli(*table, "model=mlp", "recipe.epochs=1", "out=a")
    cli(*table, "model=linear", "out=a", "overwrite=true")
    assert not Path("a/logs/csv").exists()
    for out in ("b", "c"):
        assert "does not belong to a" in cli.refuses(*table, f"out={out}", "overwrite=true")
    assert all(file.read_text() == "mine" for file in mine)


def test_a_sweep_does_not_keep_runs_from_older_data(table, air, cli):
    air.to_netcdf("here.nc")
    sweep = [*table, "-m", "data.path=here.nc", "model=linear", "out=sweep"]
    cli(*sweep, "seed=0")
    air.assign(t=air.t + 1).to_netcdf("new.nc")
    Path("new.nc").replace("here.nc")
    assert "already holds" in cli.refuses(*sweep, "seed=0,1")


def test_a_run_is_stale_once_an_input_file_is_gone(table, air, cli):
    for name, times in (("a", slice(20)), ("b", slice(20, None))):
        air.isel(time=times).to_netcdf(f"{name}.nc")
    command = [*table, "data.path='*.nc'", "model=linear", "out=run"]
    cli(*command)
    rows = cli.metrics("run")["train/rows"]
    Path("b.nc").unlink()
    assert "input files have changed" in cli.refuses(*command)
    cli(*command, "overwrite=true")
    assert cli.metrics("run")["train/rows"] == rows / 2
