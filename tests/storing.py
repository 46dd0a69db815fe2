"""Changing a store as a person would who overrides the gate."""

from votary.store import Act
from votary.workflows.promote import promote_version, roll_back, save


def publish(store, name, model, estimators, *, promote=True):
    return save(store, name, model, estimators, Act("train"), promote=promote).model.version


def promote(store, name, version):
    promote_version(store, name, version)


def rollback(store, name):
    return roll_back(store, name).version
