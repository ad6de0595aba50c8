import os

import pytest

from clcheck.files import read_text
from clcheck.project.discovery import FileTree
from clcheck.project.launches import Buffer, Scalar
from clcheck.recorder.assembly import Assembly
from clcheck.recorder.builds import BuildFacts, SubmittedBuild
from clcheck.recorder.replay import RecordedRun
from clcheck.recording.files import Files
from clcheck.recording.model import Device
from clcheck.recording.storage import encode

DEVICE = Device("A GPU", "NVIDIA CUDA", extensions=("cl_khr_fp64",), local_memory=48 << 10)


@pytest.fixture
def save(project):
    """Saves as run.json a run that builds each text and launches its kernel `k` with no driver."""

    def save(*texts, options="", span=None, scalar_size=4):
        run = RecordedRun()
        for text in texts:
            build = SubmittedBuild(text, options, os.getcwd(), DEVICE)
            run.builds[build] = BuildFacts(None)
            tracker = run.tracker
            kernel = tracker.kernel(build, "k")
            tracker.set_argument(kernel, 0, tracker.memory(Buffer(size=4096), filled=True))
            tracker.set_argument(kernel, 1, Scalar(scalar_size, data=bytes(scalar_size)), "", span)
            tracker.enqueue(tracker.queue(), kernel, (64,), (16,), span, times=3)
        recording = Assembly(run, os.getcwd(), FileTree(), Files(read_text)).recording()
        project.write({"run.json": encode(recording, os.getcwd(), "run.json")})
        return recording

    return save
