"""Our tools, first on PATH, leave what they cannot do to the next program of their name."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

OURS = str(Path(sys.executable).parent)
HEREST = "HERest -A -C plp.cfg -C x.cfg -S show.scp -I phones.mlf -H models.mmf -M out phones"
CODING = "SOURCEFORMAT = WAV\nTARGETRATE = 100000\nWINDOWSIZE = 250000\nTARGETKIND = "


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def run(line, *folders, **variables):
    path = os.pathsep.join([OURS, *map(str, folders)])
    environment = {**os.environ, "PATH": path, **variables}
    return subprocess.run(
        line.split(), env=environment, capture_output=True, text=True, timeout=200
    )


@pytest.fixture
def sound(show):
    soundfile.write("a.wav", np.random.default_rng(0).normal(0, 0.1, (8000, 2)), 8000)


@pytest.mark.parametrize(
    ("line", "setting", "capability"),
    [
        (HEREST, "VQTABLE = codebook", "vector quantisation"),
        (HEREST.replace("models.mmf", "discrete.mmf"), "", "discrete HMMs"),
        (HEREST, "TARGETKIND = PLP_0_D_A_V", "vector quantisation"),
        ("HVite -z lat -w net dict phones a.wav", "", "writing lattices"),
        ("HCopy -C x.cfg a.wav out/a", f"{CODING}LPCEPSTRA\nSTEREOMODE = LEFT", "LPC coding"),
        ("HCopy -C x.cfg a.wav out/a", "SOURCEFORMAT = ESPS", "the ESPS format"),
        ("HResults -w phones a.rec", "", "word spotting"),
        ("HCompV -G TIMIT proto a.wav", "", "labels in a format"),
    ],
)
def test_a_refused_job_goes_to_htk_whole(show, sound, line, setting, capability):
    Path("x.cfg").write_text(f"{setting}\n")
    Path("discrete.mmf").write_text(
        '~o <DISCRETE> <VECSIZE> 1 ~h "a" <BEGINHMM> <NUMSTATES> 3 <STATE> 2 <NUMMIXES> 2 <DPROB> 1 2'
    )
    name, *arguments = line.split()
    script(show / "htk" / name, 'echo "$@"; exit 7')
    done = run(line, show / "htk")
    assert (done.returncode, done.stdout.split()) == (7, arguments)
    [said] = done.stderr.splitlines()
    assert capability in said and str(show / "htk") in said

    alone = run(line)
    assert alone.returncode not in (0, 7) and capability in alone.stderr
    assert not os.listdir("out")


def test_bad_input_is_not_handed_over(show):
    script(show / "htk" / "HERest", "exit 0")
    done = run(HEREST, show / "htk")
    assert done.returncode and "x.cfg" in done.stderr


def test_a_wrapper_that_calls_us_again_is_tried_once(show):
    script(show / "wrapper" / "HResults", f'exec {OURS}/HResults "$@"')
    done = run("HResults -w phones a.rec", show / "wrapper")
    assert done.returncode and done.stderr.count("handing over") == 1


def test_a_warning_for_many_files_is_given_once(sound):
    Path("x.cfg").write_text(f"{CODING}MFCC\n")
    for n in range(8):
        os.link("a.wav", f"{n}.wav")
    done = run("HCopy -C x.cfg " + " ".join(f"{n}.wav out/{n}" for n in range(8)))
    assert len(os.listdir("out")) == 8 and done.stderr.count("channels are mixed") == 1


def test_a_filter_in_the_environment_reads_networks(words):
    word = Path("dict").read_text().split()[0]
    Path("net.txt").write_text(f"N=2 L=1\nI=0 W=!NULL\nI=1 W={word}\nJ=0 S=0 E=1\n")
    line = "HVite -C plp.cfg -H models.mmf -w net -i out.mlf -S show.scp dict phones"
    done = run(line, os.defpath, HNETFILTER="cat $.txt")
    assert Path("out.mlf").read_text().count(word.upper()) == len(words), done.stderr
