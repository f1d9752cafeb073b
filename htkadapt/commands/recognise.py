"""Recognise segments or whole recordings, cluster them, adapt, and recognise them again."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import (
    add_backend,
    add_counts,
    add_input_transforms,
    add_output,
    add_speech,
    add_voices,
    data_of,
    limits_of,
)
from htkadapt.commands.values import amount, given, positive
from htkadapt.progress import progress
from tracking.data import Data
from tracking.recognition import Listening, LoopOptions, recognise, save_recognition
from tracking.recognition.files import check_recognition_folder


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recordings", nargs="*", action="extend", metavar="RECORDING", help="in place of -S")
    add_output(parser)
    add_speech(add := parser.add_argument_group("data").add_argument, "model file")
    add("--dict", dest="dictionary", metavar="FILE", required=True, help="pronunciations")
    add("--lm", metavar="FILE", required=True, help="ARPA n-grams, plain or gzipped")
    add("--reference", metavar="FILE", help="MLF, Kaldi text or .stm, to count word errors by")
    add_input_transforms(add)
    add, usual = parser.add_argument_group("recognition").add_argument, LoopOptions()
    add("--passes", type=positive, help=f"the most; 1 is unadapted ({usual.passes})")
    add("-s", dest="language_scale", type=amount, help=f"LM scale ({usual.language_scale:g})")
    add("-p", dest="penalty", type=float, help=f"added for each word ({usual.penalty:g})")
    add("-t", dest="beam", type=amount, help=f"the beam ({usual.beam:g})")
    add("-u", dest="most_active", type=positive, help=f"most active HMMs ({usual.most_active})")
    add_counts(add := parser.add_argument_group("clustering").add_argument)
    add("--speakers", metavar="K", type=positive, help="how many the transcript has")
    add_voices(parser)
    add_backend(parser)


def run(options: Namespace) -> None:
    how = LoopOptions(limits=limits_of(options), **given(options, *LoopOptions._fields))
    recognise_data(data_of(options), options.lm, options.output, how, options.reference)


def _print_pass(number: int, found: Listening) -> None:
    parts = [f"{found.clusters} clusters" if found.clusters else "unadapted"]
    if found.change is not None:
        parts.append(f"{found.change:.1f}% of words changed")
    parts.append(str(found.errors or f"{sum(map(len, found.words))} words"))
    print(f"Pass {number}: {', '.join(parts)}", flush=True)


def recognise_data(
    data: Data, language_model: str, folder: str, how: LoopOptions, reference: str | None
) -> None:
    inputs = [language_model, *filter(None, [reference])]
    check_recognition_folder(folder, data, inputs)
    found = recognise(data, language_model, how, reference, on_pass=_print_pass, stage=progress)
    save_recognition(folder, found, data.title, [*data.files, *inputs])
    print(f"Results are in {folder}; read transcript.txt, or open report.html")
