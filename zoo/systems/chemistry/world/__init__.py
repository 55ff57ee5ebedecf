"""An idealised globe that hosts real chemistry."""
