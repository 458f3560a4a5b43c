"""The builders of each kind of figure; `figures.registry` lists them."""
