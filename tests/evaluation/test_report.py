from pathlib import Path

from selenium.webdriver.common.by import By

HOSTILE = "<img src=x onerror=document.title=1> $\\frac$ 臭氧"


def test_the_report_in_a_browser(browser, forest_run, cli):
    browser.get((forest_run / "report.html").as_uri())
    titles = [heading.text for heading in browser.find_elements(By.TAG_NAME, "h2")]
    assert {"Test scores", "Model against reference", "Feature importance", "Config"} <= set(titles)
    cells = [cell.text for cell in browser.find_elements(By.CSS_SELECTOR, "tbody tr td")]
    metrics = cli.metrics(forest_run)
    assert cells[:2] == ["o3", f"{metrics['test/o3/r2']:.4f}"]
    assert cells[6] == f"{metrics['baseline/test/o3/rmse']:.3g}"
    assert (
        browser.execute_script("return [...document.images].map(i => i.naturalWidth > 99)")
        == [True] * 4
    )
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    browser.set_window_size(500, 800)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_names_stay_text(browser, air, cli):
    air.to_dataframe().rename(columns={"o3": HOSTILE}).to_csv("air.csv")
    data = "data.path=air.csv", "data.inputs=[t,no2]", f"data.targets=['{HOSTILE}']"
    cli("train", "experiment=table", *data, "model=linear", "out=run")
    browser.get(Path("run/report.html").absolute().as_uri())
    assert browser.find_element(By.CSS_SELECTOR, "tbody td").text == HOSTILE
    assert browser.title == "table: Linear"
    cli("predict", "run", "air.csv", "--out", "out.nc")
