"""The schemas of the files that users store.

A field name in this package is a key in those files. Changing one needs a migration in the
schema's `StoredFormat`. Code elsewhere may be renamed freely.
"""
