"""Scans for other engines, which read only the columns and the rows that a query needs.

Each `for_*` module translates one engine's filters to `Conditions`, and imports that engine.
"""
