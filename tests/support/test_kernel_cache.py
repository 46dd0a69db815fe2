import errno
import importlib.util
import sys

import pytest
from numba.core.caching import IndexDataCacheFile


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Gives a kernel afresh, as a new process would find it."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    source = tmp_path / "doubling.py"
    source.write_text("from votary.support.arrays import kernel\n@kernel\ndef f(x): return 2 * x\n")

    def load():
        spec = importlib.util.spec_from_file_location("doubling", source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        return module.f

    return load


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("size", [0, 40])
def test_a_damaged_cache_is_written_again(load, tmp_path, pattern, size):
    load()(1)
    [path] = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[:size])
    assert load()(2) == 4
    mended = load()
    assert (mended(3), mended.stats.cache_hits.total()) == (6, 1)


def test_a_full_disk_costs_only_the_cache(load, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", fail)
    assert load()(2) == 4
