"""Providers' gridded files, as they are downloaded, in one canonical form."""
