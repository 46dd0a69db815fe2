"""Changing a store as a person would who overrides the gate."""

from votary.workflows.promote import promote_version, save


def publish(store, name, model, estimators, *, promote=True):
    return save(store, name, model, estimators, promote=promote).model.version


def promote(store, name, version):
    promote_version(store, name, version)
