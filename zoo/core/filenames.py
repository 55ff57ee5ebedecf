"""The names of the files in run directories, results directories and registries."""

MODEL_FILE = "model.onnx"
METRICS_FILE = "metrics.json"
REPORT_FILE = "report.html"
CONFIG_FILE = "config.yaml"
STATE_FILE = "run_state.json"
MAPS_FILE = "maps.nc"
SKILL_FILE = "monthly_pixel_r.nc"

MANIFEST_FILE = "manifest.json"
CARD_FILE = "card.md"
REFERENCE_FILE = "reference.npz"
COUPLED_FILE = "coupled.json"
