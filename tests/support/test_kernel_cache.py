import errno
import importlib.util
import os
import subprocess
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


@pytest.mark.slow
def test_a_new_process_runs_cached_kernels_without_the_compiler_and_can_still_compile(tmp_path):
    (tmp_path / "ramps.py").write_text(
        "import numpy as np\nfrom votary.support.arrays import kernel\n"
        "@kernel\ndef ramp(x):\n    out = np.empty(1)\n    out[0] = x\n    return out\n"
    )
    first = "from ramps import ramp; assert ramp(1)[0] == 1\n"
    second = (
        "from numba.core.runtime import rtsys; assert not rtsys._init\n"
        "assert ramp(0.5)[0] + ramp(2)[0] == 2.5"
    )
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for script in (first, first + second):
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, check=True)


def test_a_full_disk_costs_only_the_cache(load, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", fail)
    assert load()(2) == 4
