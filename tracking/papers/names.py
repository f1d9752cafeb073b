"""The names of the representations, distances and clustering schemes."""

_FORMS = "matrix", "offset", "both", "a+at", "aat", "ata", "supervector"
REPRESENTATIONS = (
    "covariance",
    "correlation",
    "transformed",
    "inverse-transformed",
    *(f"{basis}-{form}" for basis in ("data", "model") for form in _FORMS),
)

THESIS_DISTANCES = dict(
    zip(
        (f"d{number}" for number in range(1, 24)),
        """arithmetic-harmonic arithmetic-geometric likelihood-ratio absolute-deviation
        bounded-deviation largest-deviation smallest-deviation squared-deviation
        geometric-deviation geometric-bounded-deviation arithmetic-mean geometric-mean
        harmonic-mean log-a-gh log-aa-gh a-logg-h bhattacharyya divergence euclidean city angular
        singular-value mean""".split(),
        strict=True,
    )
)
"""The name of each numbered distance."""
OTHER_DISTANCES = "gish", "gish-covariance", "bic"
SYMMETRISATIONS = "none", "plain", "lina", "linb", "loga", "logb"

MERGING_SCHEMES = "concatenation", "centroid", "median"
NEIGHBOUR_SCHEMES = "nearest", "furthest", "mutual", "average"
DISCRIMINATIVE_SCHEMES = "lw1", "lw2", "lw4", "lw8"
MATRIX_SCHEMES = (*NEIGHBOUR_SCHEMES, *DISCRIMINATIVE_SCHEMES, "divisive")
"""Those that need only a matrix of distances."""
METHODS = (
    *MERGING_SCHEMES,
    *MATRIX_SCHEMES,
    "ward-means",
    "ward-covariances",
    "k-means",
    "jin",
    "bic",
)
CRITERIA = "product", "root", "log"
