"""An emulator in the host, beside the solver."""
