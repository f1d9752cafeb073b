"""Running an ONNX network on audio."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from htkio import HTKError, ScriptEntry
from htkio.frontend.audio import Reader
from htkio.frontend.sounds import SECOND

_CUDA = "CUDAExecutionProvider"
RATE = 16000
Samples = NDArray[np.float32]
"""[sample] at RATE, from -1 to 1"""


def read_samples(reader: Reader, entry: ScriptEntry) -> Samples:
    sound = reader.read(entry.path, entry.frames, entry.channel)
    samples = np.divide(sound.values[:, 0], 32768, dtype=np.float32)
    if abs((rate := SECOND / reader.sample_period(reader.extent(entry.path))) - RATE) < 1:
        return samples
    import soxr

    return np.asarray(soxr.resample(samples, rate, RATE))


class Network:
    """One with a single input. Each call takes one thread, and several may run at once."""

    def __init__(self, path: str, device: str | None = None) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # by default it reports to its makers
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self.path = path
        providers: list[Any] = ["CPUExecutionProvider"]
        kind, _, number = (device or os.environ.get("HTKADAPT_DEVICE", "")).partition(":")
        if kind == "cuda" and _CUDA in onnxruntime.get_available_providers():
            providers.insert(0, (_CUDA, {"device_id": number or 0, "use_tf32": 0}))
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers)
        except Exception as problem:  # its errors have no class in common
            raise HTKError(5010, f"cannot load the ONNX network {path}: {problem}") from None
        self.input: Any = self._session.get_inputs()[0]

    def __call__(self, batch: NDArray[np.float32]) -> NDArray[np.float32]:
        try:
            return np.asarray(self._session.run(None, {self.input.name: batch})[-1])
        except Exception as problem:
            raise HTKError(5010, f"{self.path} does not take what it must: {problem}") from None
