"""The properties of a model that decide which moves and which estimators are valid."""

import numpy as np

from csrlm.config.schema import Model


def has_equivalent_letters(model: Model) -> bool:
    """Whether the rules are invariant under a cyclic shift of the letters, so that none is favoured."""
    arrays = (np.array(x) for x in (model.field, model.coupling, model.growth_matrix) if x)
    return all(np.allclose(x, np.roll(x, 1, range(x.ndim)), rtol=1e-12, atol=0) for x in arrays)


def allows_cluster_moves(model: Model) -> bool:
    """Swendsen-Wang bonds need a ferromagnetic Potts coupling at every distance, and no field."""
    return model.J >= 0 and min(model.distance_weights or [0]) >= 0 and not (model.coupling or model.field)


def is_antiferromagnetic(model: Model) -> bool:
    """Whether neighbouring letters prefer to differ."""
    coupling = np.array(model.coupling or np.eye(2))
    preference = coupling.diagonal().mean() - coupling.mean()
    return bool(model.J * (model.distance_weights or [1])[0] * preference < 0)


def has_staggered_magnetization(model: Model) -> bool:
    """Whether a run measures it. This is part of the file format."""
    return model.J < 0 or min(model.distance_weights or [0]) < 0 or is_antiferromagnetic(model)
