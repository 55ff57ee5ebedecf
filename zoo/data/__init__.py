"""From users' files to samples."""
