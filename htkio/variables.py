"""Which configuration variables we follow, which cannot matter here, and which we refuse."""

import os
from collections.abc import Sequence

from htkio.config import Config, read_config
from htkio.errors import HTKError, warn
from htkio.files import StrPath

SUPPORTED = frozenset(
    """ACCWINDOW ADAPTKIND ADDDITHER ADDSILPHONES ALIGNHMMLIST ALIGNMODELDIR ALIGNMODELEXT
    ALIGNMODELMMF ALIGNXFORMDIR ALIGNXFORMEXT ALLOWCXTEXP ALLOWOTHERHMMS ALLOWXWRDEXP BASECLASS
    BLOCKSIZE BYTEORDER CEPLIFTER CEPSCALE CFWORDBOUNDARY CMEANDIR CMEANMASK CMEANPATHMASK
    COMPRESSFACT DELTAWINDOW DOUBLEFFT ENORMALISE ESCALE FORCECXTEXP FORCELEFTBI FORCEOUT
    FORCERIGHTBI HIFREQ HPARMFILTER HPARMOFILTER HWAVEFILTER HWAVEOFILTER INXFORMMASK KEEPDISTINCT
    KEEPXFORMDISTINCT LABELSQUOTE LABFILEMASK LOFREQ LPCORDER MAPTAU MATTRANFN MAXSEMITIEDITER
    MAXXFORMITER MINEGS MINFORPROB MINVAR MINVARFLOOR MIXWEIGHTFLOOR MLLRDIAGCOV NATURALREADORDER
    NATURALWRITEORDER NONUMESCAPES NUMCEPS NUMCHANS ORPHANMACFILE PAXFORMMASK PREEMCOEF PRUNEINC
    PRUNEINIT PRUNELIM RAWENERGY REGTREE SAVEBASECLASS SAVEBINARY SAVECOMPRESSED SAVEGLOBOPTS
    SAVEINPUTXFORM SAVEREGTREE SAVESEMITIEDBINARY SAVESPKRMODELS SAVEWITHCRC SEMITIED2INPUTXFORM
    SEMITIEDFLOOR SEMITIEDMACRO SILFLOOR SIMPLEDIFFS SOURCEFORMAT SOURCEKIND SOURCERATE SPLITTHRESH
    STEREOMODE STRIPTRIPHONES TARGETFORMAT TARGETKIND TARGETLABEL TARGETRATE THIRDWINDOW TRACE
    TRANSALT TRANSKIND TRANSLEV UPDATE UPDATEMEANS USEBIAS USEHAMMING USEPOWER V1COMPAT VARSCALEDIR
    VARSCALEFN VARSCALEMASK VARSCALEPATHMASK WARPFREQ WARPLCUTOFF WARPUCUTOFF WINDOWSIZE
    ZMEANSOURCE""".split()
) | {
    kind + name
    for kind in ("MLLRMEAN", "MLLRCOV", "CMLLR")
    for name in ("SPLITTHRESH", "BLOCKSIZE", "BASECLASS", "REGTREE", "ADAPTKIND")
}

NO_EFFECT = frozenset(
    """ABORTONERR AUDIOSIG CHKHMMDEFS DISCRETELZERO FACTORLM HDICTOFILTER HEADERSIZE HLABELOFILTER
    HLANGMODFILTER HLANGMODOFILTER HMMLISTOFILTER HMMSETKIND HNETFILTER HNETOFILTER INITNUISANCEFR
    INITNUISANCEFRIDENT LINEIN LINEOUT MARKSUBLAT MAXCLUSTITER MAXTRYOPEN MEASURESIL MICIN
    MINCLUSTSIZE NSAMPLES OUTSILWARN OUTXFORMMASK PHONESOUT PROTECTSTAKS RAWMITFORMAT REMDUPPRON
    SELFCALSILDET SILDISCARD SILENERGY SILGLCHCOUNT SILMARGIN SILSEQCOUNT SPCGLCHCOUNT SPCSEQCOUNT
    SPEAKEROUT SPEECHTHRESH STOREMINFO VOLUMETYPE""".split()
)
"""Settings for live audio, for other tools, or for HTK's own housekeeping."""

REFUSED: dict[str, str | None] = {
    **dict.fromkeys(
        """FOURTHWINDOW HDICTFILTER HLABELFILTER HMMDEFFILTER HMMDEFOFILTER HMMLISTFILTER
        PDE1BLOCKEND PDE2BLOCKEND PDETHRESHOLD1 PDETHRESHOLD2 SIDEXFORMEXT SIDEXFORMMASK UPDATEMODE
        VQTABLE""".split()
    ),
    **dict.fromkeys(
        """ALIGNCOMPLEVEL HIGHDIFF MLLRCOV2CMLLR PDE REORDERCOMPS SAVEFULLC SHAREDMIX STATICSEMITIED
        SWAPXFORMS USEOLDXFORMCVN USESMAP""".split(),
        "F",
    ),
    **dict.fromkeys("BINARYACCFORMAT EXTENDFILENAMES FORCEPKIND SEMITIEDVFLOOR".split(), "T"),
    **dict.fromkeys("MINOBS MINOCCTHRESH NUMNUISANCEDIM VARFLOORPERCENTILE".split(), "0"),
    **dict.fromkeys(("HSKIPSTART", "HSKIPEND"), "-1"),
    "USESILDET": "F",
    "HTKLABELTIMESCALE": "1",
    "SOURCELABEL": "HTK",
}
"""Variables that would change the result, each with the value, if any, that is harmless."""

_IGNORED_BY = {"USESILDET": ("HERest", "HCompV")}
"""HTK's own tools that take no notice of a refused variable."""


def _plain(value: str) -> str:
    number = value.rstrip("0").rstrip(".") if "." in value else value
    return {"TRUE": "T", "FALSE": "F"}.get(value.upper(), number.upper())


def check_variables(config: Config, tool: str = "") -> None:
    latest = {(setting.module, setting.name): setting for setting in config.settings}
    for _, name, value, where in latest.values():
        if name in REFUSED:
            if _plain(value) != REFUSED[name] and tool not in _IGNORED_BY.get(name, ()):
                raise HTKError(5050, f"{where}: {name} = {value} is not supported")
        elif name not in SUPPORTED and name not in NO_EFFECT:
            from difflib import get_close_matches

            nearest = get_close_matches(name, [*SUPPORTED, *NO_EFFECT, *REFUSED], 1, 0)[0]
            warn(
                f"{where}: {name} is not a known variable and is ignored; the nearest is {nearest}"
            )


def load_config(paths: Sequence[StrPath], tool: str = "") -> Config:
    """The file that HCONFIG names, if any, and then these, with their variables checked."""
    config = read_config(*filter(None, [os.environ.get("HCONFIG")]), *paths)
    check_variables(config, tool)
    return config
