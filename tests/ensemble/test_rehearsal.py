"""Compiling kernels ahead of a first training, and saying that they compile."""

import subprocess
from unittest.mock import MagicMock

import pytest

from votary.ensemble import rehearsal
from votary.ensemble.members import leaf_masks
from votary.support.kernel_cache import awaits_compiling


def test_a_rehearsal_fills_the_cache():
    rehearsal.rehearse()
    assert not awaits_compiling(leaf_masks.add_leaves)


@pytest.mark.parametrize("is_first_run", [True, False])
def test_only_a_first_run_starts_a_process_and_it_ends_with_the_block(monkeypatch, is_first_run):
    popen = MagicMock()
    monkeypatch.setattr(subprocess, "Popen", popen)
    monkeypatch.setattr(rehearsal.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(rehearsal, "awaits_compiling", lambda kernel: is_first_run)
    with rehearsal.compiling_ahead():
        assert popen.called == is_first_run
    assert popen().__enter__().kill.called == is_first_run
