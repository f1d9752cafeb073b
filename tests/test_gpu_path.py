"""The Triton kernels, and the PyTorch back end's care of memory. None of this needs a GPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import gmm
import htkio
from gmm import training
from htkio import HTKError

ROOT = Path(__file__).parents[1]


def run_python(*words, **environment):
    done = subprocess.run(
        [sys.executable, *words],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_kernels_under_the_interpreter():
    """Triton reads its variable on import, so these need a process of their own."""
    pytest.importorskip("triton")
    assert "passed" in run_python(
        "-m", "pytest", "-q", "tests/interpreted.py", TRITON_INTERPRET="1"
    )


@pytest.mark.parametrize("capability", [80, 90])
def test_the_kernels_compile(capability, tmp_path, monkeypatch):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from gmm.backends.pytorch.triton_recursion import recursion
    from mllr.pytorch.triton_solver import gauss_jordan, row_sweeps

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    sequences = "*fp32 *fp32 *i64 *fp32 *fp32 *fp32 *fp32 *fp64" + " i32" * 5
    blocks = "*fp64 " * 5 + "i32 i32 i32 fp32 fp32"
    for kernel, types, constants, warps in [
        (recursion, sequences, {"ARCS": 4, "NODES": 512}, 8),
        (recursion, sequences, {"ARCS": 8, "NODES": 4096}, 32),
        (gauss_jordan, "*fp64 *fp64 *i32 i32", {"SIZE": 16}, 1),
        (gauss_jordan, "*fp64 *fp64 *i32 i32", {"SIZE": 1}, 1),
        (row_sweeps, blocks, {"SIZE": 2}, 1),
        (row_sweeps, blocks, {"SIZE": 16}, 1),
        (row_sweeps, blocks, {"SIZE": 64}, 16),
    ]:
        kinds = types.split() + ["constexpr"] * len(constants)
        source = triton.compiler.ASTSource(
            kernel, dict(zip(kernel.arg_names, kinds, strict=True)), constants
        )
        compiled = triton.compile(source, GPUTarget("cuda", capability, 32), {"num_warps": warps})
        assert compiled.asm["cubin"] and f"sm_{capability}" in compiled.asm["ptx"]


def test_utterances_too_long_for_the_device_join_the_rest(demo_model, demo_utterances):
    some, backend = demo_utterances[:6], gmm.get_backend("torch", "cpu")
    backend.budget.most_scores = 700_000  # about half of them fit
    found, expected = (
        training.accumulate(demo_model, some, backend=each)
        for each in (backend, gmm.get_backend("cpu"))
    )
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-5)
    np.testing.assert_allclose(found.transitions, expected.transitions, atol=0.02)
    np.testing.assert_allclose(found.components, expected.components, atol=0.02)


def test_a_missing_gpu_is_named():
    with pytest.raises(HTKError, match="the device cuda:99 cannot be used"):
        gmm.get_backend(device="cuda:99")


def test_the_gpu_check_runs_on_any_device():
    assert "agree." in run_python("-m", "benchmarks.gpu", "--device", "cpu", "--scale", "0.001")


def test_nothing_strays_from_the_device(cli, show, monkeypatch):
    """As on a GPU, NumPy cannot read a tensor unasked, and one made with no device is elsewhere."""
    htkio.write_script("show.scp", [e for e in htkio.read_script("show.scp") if "_f4_" in e.name])
    Path("x.cfg").write_text("MLLRDIAGCOV = T\nSPLITTHRESH = 500\n")
    data, herest = (
        "-S show.scp -C plp.cfg -H models.mmf -I phones.mlf",
        "HERest -h */demo_%%* -J out",
    )
    cli(f"HERest {data} -s stats -M out phones")
    cli("regtree -H models.mmf -s stats -n 3 -o out/three")
    monkeypatch.setenv("HTKADAPT_BACKEND", "torch")
    monkeypatch.setenv("HTKADAPT_DEVICE", "cpu")
    monkeypatch.setattr(torch.Tensor, "__array__", None)
    for line in [
        f"accumulate {data} -J out --regtree three.tree --blocks diagonal -o a.npz",
        "track --stats a.npz -n 2 -o out",
        f"track {data} --transform model --goal speakers -o out",
        f"{herest} {data} -C x.cfg -K out x -u a phones",
        f"{herest} {data} -a -J out x -M out phones",
    ]:
        with torch.device("meta"):
            done = cli(line)
        assert done.status == 0, done.err
