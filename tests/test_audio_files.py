"""What people record is read, with its name, channel and time; what is damaged is named."""

import os
import re
import struct
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

import htkio
from htkio import Segment, read_rttm
from htkio.corpus.rttm import format_rttm
from htkio.frontend.audio import Reader
from tests.conftest import TURNS
from tests.test_coding import voice

pytestmark = pytest.mark.usefixtures("in_scratch")
SAMPLES = voice(16000, 3)


def read(path, span=None, channel=None, **settings):
    return Reader(htkio.Config.of(**settings)).read(path, span, channel)


def encode(file, container, codec, rate=16000, **options):
    with av.open(file, "w", format=container, options=options) as out:
        stream = out.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(SAMPLES[None], "s16", "mono")
        frame.sample_rate = 16000
        for packet in *stream.encode(frame), *stream.encode(None):
            out.mux(packet)


class Pipe:
    """Cannot seek, so no length is filled in afterwards."""

    def __init__(self, file):
        self.write = file.write


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        ("mp3", "libmp3lame"),
        ("ipod", "aac"),
        ("ogg", "libopus"),
        ("webm", "libopus"),
        ("adts", "aac"),
    ],
)
def test_compressed_formats(container, codec):
    encode("talk", container, codec)
    with pytest.warns(htkio.HTKWarning, match="resampled") if "opus" in codec else np.errstate():
        values, _, period = read("talk", sourcerate=625)
    assert period == 625 and len(values) == pytest.approx(len(SAMPLES), abs=2200)
    match = np.correlate(values[:, 0], SAMPLES[4000:8000].astype(float)).argmax()
    assert np.corrcoef(values[match : match + 4000, 0], SAMPLES[4000:8000])[0, 1] > 0.95
    assert values.std() == pytest.approx(SAMPLES.std(), rel=0.1)


def test_a_tag_in_another_encoding_does_not_matter():
    encode("plain", "mp3", "libmp3lame", id3v2_version="0")
    Path("tagged").write_bytes(Path("plain").read_bytes() + b"TAG" + b"Caf\xe9".ljust(125, b"\0"))
    assert np.array_equal(read("tagged").values, read("plain").values)


@pytest.mark.parametrize(("container", "codec"), [("flac", "flac"), ("wav", "pcm_s16le")])
def test_files_from_a_pipe_are_exact(container, codec):
    with open("talk", "wb") as file:
        encode(Pipe(file), container, codec)
    assert np.array_equal(read("talk").values[:, 0], SAMPLES)
    assert np.array_equal(read("talk", (100, 199)).values[:, 0], SAMPLES[100:200])


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0xFFFFFFFF, 2 * len(SAMPLES) + 44])
def test_a_wav_header_with_no_true_length(size):
    soundfile.write("a.wav", SAMPLES, 16000)
    data = Path("a.wav").read_bytes()
    Path("a.wav").write_bytes(data[:40] + struct.pack("<I", size) + data[44:])
    assert np.array_equal(read("a.wav").values[:, 0], SAMPLES)


@pytest.mark.parametrize(
    "container", ["WAV", "AIFF", "NIST", "AU", "FLAC", "W64", "RF64", "MP3", "m4a"]
)
def test_a_truncated_file_is_named(container):
    if container == "m4a":
        encode("cut", "ipod", "aac")
    else:
        soundfile.write("cut", SAMPLES, 16000, format=container)
    os.truncate("cut", os.path.getsize("cut") * 2 // 3)
    with pytest.raises(htkio.HTKError, match=r"cut.* truncated"):
        read("cut")


def test_a_playlist_leads_to_no_other_file():
    soundfile.write("a.wav", SAMPLES, 16000)
    Path("list").write_text("ffconcat version 1.0\nfile a.wav\n")
    with pytest.raises(htkio.HTKError, match="list"):
        read("list")


def test_channels_of_opposite_polarity_do_not_cancel():
    soundfile.write("a.wav", np.c_[SAMPLES, -SAMPLES], 16000)
    with pytest.warns(htkio.HTKWarning, match="polarity"):
        assert np.array_equal(read("a.wav", stereomode="SUM").values[:, 0], SAMPLES)


def test_timit():
    Path("old").write_bytes(
        struct.pack("<4hi", 12, 1, 1, 250, 900) + SAMPLES[:900].astype("<i2").tobytes()
    )
    soundfile.write("new", SAMPLES[:900], 16000, format="NIST")
    for name in "old", "new":
        values, _, period = read(name, sourceformat="TIMIT")
        assert period == 625 and np.array_equal(values[:, 0], SAMPLES[:900])


@pytest.mark.parametrize("listing", ["call.rttm", "data"])
def test_each_side_of_a_call_is_read_and_reported_on_its_channel(cli, talk, listing):
    samples, rate = soundfile.read("talk.flac")
    soundfile.write(
        "call.wav", np.c_[samples[rate : 17 * rate], samples[21 * rate : 37 * rate]], rate
    )
    turns = [Segment("call", at, at + 8, "x", c) for c in "12" for at in (0, 8)]
    Path("call.rttm").write_text(format_rttm(turns))
    os.mkdir("data")
    Path("data/wav.scp").write_text("call call.wav\n")
    Path("data/segments").write_text(
        "".join(f"u{n} call {t.start} {t.end} {n // 2}\n" for n, t in enumerate(turns))
    )
    assert cli(f"accumulate -S {listing} --components 4 -o s.npz").status == 0
    assert cli("track --stats s.npz -n 2 -o o").status == 0
    assert cli("track -S o/clusters.scp --components 4 -n 2 -o p").status == 0
    for folder in "op":
        found = read_rttm(f"{folder}/clusters.rttm")
        assert {(t.recording, t.channel, t.speaker) for t in found} == {
            ("call", "1", "c001"),
            ("call", "2", "c002"),
        }
    Path("data/segments").write_text("u call 0 8 2\n")
    assert "u is on channel 3, but call.wav has 2" in cli("fom -S data").err


def test_a_name_and_true_times_survive_diarize_and_track(cli, talk):
    samples, _ = soundfile.read("talk.flac")
    soundfile.write("my_talk.wav", samples, 11025)
    assert cli("diarize my_talk.wav -n 2 -o d").status == 0
    assert cli("track -S d/segments.scp --components 8 -n 2 -o t").status == 0
    first, second = map(read_rttm, ("d/my_talk.rttm", "t/clusters.rttm"))
    assert {turn.recording for turn in second} == {"my_talk"}
    assert second[-1].end == pytest.approx(first[-1].end, abs=0.002)
    assert second[-1].end == pytest.approx(TURNS[-1].end * 8000 / 11025, abs=0.5)


def test_one_name_in_two_folders_is_two_recordings(cli, show):
    for name in "ab":
        os.mkdir(name)
        os.link("show.plp", f"{name}/rec.plp")
        Path(f"{name}.scp").write_text(f"{name}.plp={name}/rec.plp[0,999]\n")
        cli(f"accumulate -S {name}.scp -C plp.cfg -H models.mmf -o {name}.npz")
    for data in "-S a.scp -S b.scp -C plp.cfg -H models.mmf", "--stats a.npz --stats b.npz":
        assert cli(f"track {data} -o out").status == 0
        assert [turn.recording for turn in read_rttm("out/clusters.rttm")] == [
            "a/rec",
            "b/rec",
        ]


def test_textgrid_and_ctm_have_true_times_at_22050_hz(cli, show):
    soundfile.write("a.wav", voice(22050, 30), 22050)
    Path("a.lab").write_text("A\n")
    Path("dict").write_text("A _s\n")
    Path("a.cfg").write_text("TARGETKIND = PLP_0_D_A\nTARGETRATE = 100000\nWINDOWSIZE = 250000\n")
    for form in "HTK", "TEXTGRID", "CTM":
        assert cli(f"HVite -a -C a.cfg -H models.mmf -P {form} dict phones a.wav").status == 0
    frames = (30 * 22050 - 551) // 220 + 1
    assert int(Path("a.rec").read_text().split()[1]) == frames * 100_000
    grid = float(re.search(r"xmax = (\S+)", Path("a.TextGrid").read_text())[1])
    assert [grid, float(Path("a.ctm").read_text().split()[3])] == pytest.approx(
        [frames * 220 / 22050] * 2, abs=1e-3
    )
