"""Which configuration variables we follow, which cannot matter here, and which we refuse."""

from htkio import Config, HTKError
from htkio.errors import warn

SUPPORTED = frozenset(
    """ACCWINDOW ADAPTKIND BASECLASS BLOCKSIZE DELTAWINDOW INXFORMMASK LABFILEMASK MAXXFORMITER
    MINFORPROB NATURALREADORDER NATURALWRITEORDER PAXFORMMASK PRUNEINIT REGTREE SAVEBINARY
    SIMPLEDIFFS SPLITTHRESH STRIPTRIPHONES TARGETKIND THIRDWINDOW TRACE TRANSALT TRANSKIND TRANSLEV
    UPDATE USEBIAS V1COMPAT""".split()
) | {
    kind + name
    for kind in ("MLLRMEAN", "MLLRCOV", "CMLLR")
    for name in ("SPLITTHRESH", "BLOCKSIZE", "BASECLASS", "REGTREE", "ADAPTKIND")
}

NO_EFFECT = frozenset(
    """ABORTONERR ADDDITHER ALLOWCXTEXP ALLOWOTHERHMMS ALLOWXWRDEXP AUDIOSIG BYTEORDER CEPLIFTER
    CEPSCALE CFWORDBOUNDARY CHKHMMDEFS COMPRESSFACT DISCRETELZERO DOUBLEFFT ENORMALISE ESCALE
    FACTORLM FORCECXTEXP FORCELEFTBI FORCEOUT FORCERIGHTBI HDICTFILTER HEADERSIZE HIFREQ
    HLANGMODFILTER HNETFILTER HWAVEFILTER LABELSQUOTE LINEIN LINEOUT LOFREQ LPCORDER MAXCLUSTITER
    MAXTRYOPEN MEASURESIL MICIN MINCLUSTSIZE NONUMESCAPES NSAMPLES NUMCEPS NUMCHANS OUTSILWARN
    OUTXFORMMASK PHONESOUT PREEMCOEF PROTECTSTAKS PRUNEINC PRUNELIM RAWENERGY RAWMITFORMAT
    SAVECOMPRESSED SAVEWITHCRC SILENERGY SILFLOOR SILGLCHCOUNT SILMARGIN SILSEQCOUNT SOURCEFORMAT
    SOURCEKIND SOURCERATE SPCGLCHCOUNT SPCSEQCOUNT SPEAKEROUT SPEECHTHRESH STEREOMODE STOREMINFO
    TARGETFORMAT TARGETLABEL TARGETRATE USEHAMMING USEPOWER USESILDET WARPFREQ WARPLCUTOFF
    WARPUCUTOFF WINDOWSIZE ZMEANSOURCE""".split()
)
"""Settings for coding audio, for other tools, or for HTK's own housekeeping."""

REFUSED: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(
        """CMEANDIR HLABELFILTER HMMDEFFILTER HMMDEFOFILTER HMMLISTFILTER HPARMFILTER MATTRANFN
        VARSCALEDIR VARSCALEFN VQTABLE""".split(),
        (),
    ),
    **dict.fromkeys(
        ("MLLRDIAGCOV", "SAVESPKRMODELS", "SWAPXFORMS", "MLLRCOV2CMLLR"), ("F", "FALSE")
    ),
    **dict.fromkeys(("HSKIPSTART", "HSKIPEND"), ("-1",)),
    "EXTENDFILENAMES": ("T", "TRUE"),
    "KEEPXFORMDISTINCT": ("T", "TRUE"),
    "MINOCCTHRESH": ("0", "0.0"),
    "SOURCELABEL": ("HTK",),
}
"""Variables that would change the result, each with the values that are harmless."""


def check_variables(config: Config) -> None:
    latest = {(setting.module, setting.name): setting for setting in config.settings}
    for _, name, value, where in latest.values():
        if name in REFUSED:
            if value.upper() not in REFUSED[name]:
                raise HTKError(5050, f"{where}: {name} = {value} is not supported")
        elif name not in SUPPORTED and name not in NO_EFFECT:
            from difflib import get_close_matches

            nearest = get_close_matches(name, [*SUPPORTED, *NO_EFFECT, *REFUSED], 1, 0)[0]
            warn(
                f"{where}: {name} is not a known variable and is ignored; the nearest is {nearest}"
            )
