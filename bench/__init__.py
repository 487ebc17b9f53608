"""Measures probelet beside its peers. Run it with ./dev bench; each file in rows/ adds a group of rows."""
