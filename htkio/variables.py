"""Which configuration variables we follow, which cannot matter here, and which we refuse."""

import os
from collections.abc import Sequence

from htkio.config import Config, Setting, read_config
from htkio.errors import UnsupportedError, warn
from htkio.files import StrPath

SUPPORTED = frozenset(
    """ACCWINDOW ADAPTKIND ADDDITHER ADDSILPHONES ALIGNHMMLIST ALIGNMODELDIR ALIGNMODELEXT
    ALIGNMODELMMF ALIGNXFORMDIR ALIGNXFORMEXT ALLOWCXTEXP ALLOWOTHERHMMS ALLOWXWRDEXP
    BASECLASS BLOCKSIZE BYTEORDER CEPLIFTER CEPSCALE CFWORDBOUNDARY CMEANDIR CMEANMASK
    CMEANPATHMASK COMPRESSFACT DELTAWINDOW DOUBLEFFT ENORMALISE ESCALE FORCECXTEXP
    FORCELEFTBI FORCEOUT FORCERIGHTBI HIFREQ HNETFILTER HPARMFILTER HPARMOFILTER HWAVEFILTER
    HWAVEOFILTER IGNORECASE INITNUISANCEFR INXFORMMASK KEEPDISTINCT KEEPXFORMDISTINCT
    LABELSQUOTE LABFILEMASK LOFREQ LPCORDER MAPTAU MATTRANFN MAXSEMITIEDITER MAXXFORMITER
    MINEGS MINFORPROB MINVAR MINVARFLOOR MIXWEIGHTFLOOR MLLRDIAGCOV NATURALREADORDER
    NATURALWRITEORDER NISTSCORE NONUMESCAPES NUMCEPS NUMCHANS NUMNUISANCEDIM ORPHANMACFILE
    PAXFORMMASK PHONELABEL PHRASELABEL PREEMCOEF PRUNEINC PRUNEINIT PRUNELIM RAWENERGY
    REFLEVEL REGTREE SAVEBASECLASS SAVEBINARY SAVECOMPRESSED SAVEGLOBOPTS SAVEINPUTXFORM
    SAVEREGTREE SAVESEMITIEDBINARY SAVESPKRMODELS SAVEWITHCRC SEMITIED2INPUTXFORM
    SEMITIEDFLOOR SEMITIEDMACRO SILFLOOR SIMPLEDIFFS SOURCEFORMAT SOURCEKIND SOURCERATE
    SPEAKERMASK SPLITTHRESH STEREOMODE STRIPCONTEXT STRIPTRIPHONES TARGETFORMAT TARGETKIND
    TARGETLABEL TARGETRATE TESTLEVEL THIRDWINDOW TRACE TRANSALT TRANSKIND TRANSLEV UPDATE
    UPDATEMEANS USEBIAS USEHAMMING USEPOWER V1COMPAT VARSCALEDIR VARSCALEFN VARSCALEMASK
    VARSCALEPATHMASK WARPFREQ WARPLCUTOFF WARPUCUTOFF WINDOWSIZE ZMEANSOURCE""".split()
) | {
    kind + name
    for kind in ("MLLRMEAN", "MLLRCOV", "CMLLR")
    for name in ("SPLITTHRESH", "BLOCKSIZE", "BASECLASS", "REGTREE", "ADAPTKIND")
}

NO_EFFECT = frozenset(
    """ABORTONERR AUDIOSIG CHKHMMDEFS DISCRETELZERO FACTORLM HDICTOFILTER HEADERSIZE
    HLANGMODFILTER HLANGMODOFILTER HMMLISTOFILTER HMMSETKIND HNETOFILTER INITNUISANCEFRIDENT
    LINEIN LINEOUT MARKSUBLAT MAXCLUSTITER MAXTRYOPEN MEASURESIL MICIN MINCLUSTSIZE NSAMPLES
    OUTSILWARN OUTXFORMMASK PHONESOUT PROTECTSTAKS RAWMITFORMAT REMDUPPRON SELFCALSILDET
    SILDISCARD SILENERGY SILGLCHCOUNT SILMARGIN SILSEQCOUNT SPCGLCHCOUNT SPCSEQCOUNT
    SPEAKEROUT SPEECHTHRESH STOREMINFO VOLUMETYPE""".split()
)
"""Settings for live audio, for other tools, or for HTK's own housekeeping."""

_MISSING = {
    "vector quantisation for discrete models": "VQTABLE",
    "filtering dictionaries, labels or models": """HDICTFILTER HLABELFILTER HLABELOFILTER
        HMMDEFFILTER HMMDEFOFILTER HMMLISTFILTER""",
    "differences of higher orders": "FOURTHWINDOW HIGHDIFF=F",
    "partial distance elimination": "PDE=F PDE1BLOCKEND PDE2BLOCKEND PDETHRESHOLD1 PDETHRESHOLD2",
    "normalising by each side's transform": "SIDEXFORMEXT SIDEXFORMMASK USEOLDXFORMCVN=F",
    "writing both accumulators and models": "UPDATEMODE",
    "two-model alignment of single Gaussians": "ALIGNCOMPLEVEL=F",
    "converting or reordering transforms": "MLLRCOV2CMLLR=F SAVEFULLC=F SWAPXFORMS=F",
    "reordering or sharing mixture components": "REORDERCOMPS=F SHAREDMIX=F",
    "this variant of semi-tied estimation": "STATICSEMITIED=F SEMITIEDVFLOOR=T",
    "structural MAP": "USESMAP=F",
    "writing accumulators as text": "BINARYACCFORMAT=T",
    "taking extended file names literally": "EXTENDFILENAMES=T",
    "using features of another kind than the models'": "FORCEPKIND=T",
    "a threshold on observations": "MINOBS=0 MINOCCTHRESH=0",
    "flooring variances at a percentile": "VARFLOORPERCENTILE=0",
    "skipping states": "HSKIPSTART=-1 HSKIPEND=-1",
    "the silence detector": "USESILDET=F",
    "labels in another format": "HTKLABELTIMESCALE=1 SOURCELABEL=HTK",
}
"""What we cannot do, and the variables that ask for it, each with any value that is harmless."""

REFUSED = {
    name: (harmless, capability)
    for capability, variables in _MISSING.items()
    for name, _, harmless in (variable.partition("=") for variable in variables.split())
}

_HEEDED_BY = {
    "USESILDET": ("HCopy", "HVite"),
    "HLABELOFILTER": ("HVite",),
    **dict.fromkeys(
        """ALIGNCOMPLEVEL BINARYACCFORMAT HSKIPEND HSKIPSTART MINOBS MINOCCTHRESH SEMITIEDVFLOOR
        STATICSEMITIED UPDATEMODE USESMAP VARFLOORPERCENTILE""".split(),
        ("HERest",),
    ),
}
"""The only tools that these refused variables bear on. Scripts give all tools one configuration."""


def _plain(value: str) -> str:
    number = value.rstrip("0").rstrip(".") if "." in value else value
    return {"TRUE": "T", "FALSE": "F"}.get(value.upper(), number.upper())


def check_variables(config: Config, tool: str = "") -> None:
    latest = {(setting.module, setting.name): setting for setting in config.settings}
    for _, name, value, where in latest.values():
        if name in REFUSED:
            harmless, capability = REFUSED[name]
            if _plain(value) != harmless and (not tool or tool in _HEEDED_BY.get(name, [tool])):
                raise UnsupportedError(
                    5050, f"{where}: {capability} is not supported ({name} = {value})"
                )
        elif name not in SUPPORTED and name not in NO_EFFECT:
            from difflib import get_close_matches

            nearest = get_close_matches(name, [*SUPPORTED, *NO_EFFECT, *REFUSED], 1, 0)[0]
            warn(
                f"{where}: {name} is not a known variable and is ignored; the nearest is {nearest}"
            )


def load_config(paths: Sequence[StrPath], tool: str = "") -> Config:
    """Filters in the environment, the file that HCONFIG names, and these, with variables checked."""
    filters = [
        Setting("HSHELL", name, command, "the environment")
        for name, command in os.environ.items()
        if name.endswith("FILTER") and (name in SUPPORTED or name in REFUSED)
    ]
    files = read_config(*filter(None, [os.environ.get("HCONFIG")]), *paths)
    unset = (setting for setting in filters if setting.name not in files.module("HSHELL"))
    config = Config([*unset, *files.settings])
    check_variables(config, tool)
    return config
