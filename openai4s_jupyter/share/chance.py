"""Finds code whose results depend on chance or the date, where one matching replay proves nothing."""

import re
from collections import Counter
from collections.abc import Sequence

from .code import Call, Code

NO_SEED = "draws random numbers with no seed. Set one before it, and run the notebook again"
TODAY = "reads the clock, so its results change with the date. Write the date out"

# These may get their seed from a model around them or from a grid, so their names count only where the replay is blind.
_MODELS = re.compile(
    r"sklearn\..*\.(?:(?:RandomForest|ExtraTrees?|DecisionTree|GradientBoosting|AdaBoost|Bagging|MLP|SGD|RANSAC)"
    r"(?:Classifier|Regressor)|\w*(?:KMeans|GaussianMixture|ShuffleSplit)|Repeated\w*KFold|RandomizedSearchCV"
    r"|IsolationForest|TSNE|MDS|FastICA|TruncatedSVD|Spectral\w+|LatentDirichletAllocation|permutation_importance"
    r"|shuffle|resample)"
)
_ASKS_FOR_CHANCE = {"shuffle", "probability"}
_OTHER_PROCESSES = {"n_jobs", "multiprocessing", "ProcessPoolExecutor"}
# They draw a number that they never use, or only to start a solver that converges, or to jitter dots.
_DRAWS_IN_VAIN = re.compile(
    r"sklearn\..*\.(?:(?:Nu|Linear)?SV[CR]|OneClassSVM|\w*(?:Lasso|ElasticNet)(?:CV)?|\w+_path|\w*PCA|NMF|Isomap)"
    r"|seaborn\.(?:strip|cat)plot"
)
# For each generator: the calls that seed it, and those that draw from it.
_GENERATORS = (
    (r"random\.(?:seed|setstate)", r"random\.(?!Random$|getstate$)\w+"),
    (
        r"numpy\.random\.(?:seed|set_state)",
        r"numpy\.random\.(?!default_rng$|get_state$)[a-z]\w*|.*(?:\.sample|\.rvs|\.train_test_split)",
    ),
    (r"torch\.manual_seed", r"torch\.(?:rand\w*|normal|bernoulli|multinomial)"),
    (
        r"R:set\.seed",
        r"R:(?:sample(?:\.int|_n|_frac)?|slice_sample|r(?:norm|unif|binom|pois|exp|gamma|beta|t|chisq|lnorm)"
        r"|kmeans|randomForest|createDataPartition|initial_split|cv\.glmnet|boot)",
    ),
)
_NUMPY = 1
_SEEDS_ALL = re.compile(r"(?:.*\.)?(?:set_(?:random_)?seeds?|seed_(?:everything|all))")
_SEED_KEYWORDS = {"random_state", "seed", "generator", "rng"}
_NEW_GENERATOR = re.compile(r"random\.Random|numpy\.random\.(?:default_rng|[A-Z]\w+)")
_NEVER_SEEDED = re.compile(r"random\.SystemRandom|secrets\.(?:choice|rand\w+)")
_DATE = re.compile(
    r".*(?:date|datetime|Timestamp)\.today|.*\.(?:utc)?now\(\)\.(?:date|strftime|(?:iso)?weekday)|R:Sys\.Date"
)
_PART_OF_NOW = re.compile(
    r"\bnow\(\)\.(?:year|month|day|hour|minute)\b|\b(?:int|round)\(time\.time\(\)\)|time\.strftime\([^,]*\)"
)
_CAUSES = {
    "It reads the clock.": r"(?:time\.\w+|.*\.(?:now|utcnow|today)|R:Sys\.(?:time|Date)|R:date)",
    "It makes something random, with no seed.": r"uuid\.uuid[14]|os\.urandom|secrets\.\w+|tempfile\.\w+",
    "It reads the state of this machine.": r"os\.(?:getpid|getenv|environ\.get|cpu_count|uname)|platform\.\w+",
}


def doubts(cells: Sequence[Code], modules: Sequence[Code], drew: int | None = None) -> dict[int, str]:
    """By place among the cells and then the modules. A seed in a module or a function counts from the start.

    `drew` is the first cell after which the replay found that NumPy's generator had been used without a seed.
    """
    everything = (*cells, *modules)
    mentions = Counter(word for code in everything for word in re.findall(r"\w+", code.source))

    def runs(call: Call) -> bool:
        name = call.function
        return not name or name.startswith("__") or mentions[name] > 1

    calls = [(place, call) for place, code in enumerate(everything) for call in code.calls if runs(call)]
    seeded = {index for place, call in calls if call.function or place >= len(cells) for index in _seeds(call)}
    ever = {index for _, call in calls for index in _seeds(call)}
    found = {place: TODAY for place, code in enumerate(cells) if _PART_OF_NOW.search(code.source)}
    has_decoy = "liblinear" in mentions or any(
        _DRAWS_IN_VAIN.fullmatch(call.name) and not call.keywords & {*_SEED_KEYWORDS, "selection"} for _, call in calls
    )
    # A seed that comes later wipes the trace of a draw.
    by_name = drew is not None or _NUMPY in ever or not _OTHER_PROCESSES.isdisjoint(mentions)
    for place, call in calls:
        seeded |= _seeds(call)
        if _draws(call, ever if call.function else seeded, by_name=by_name):
            found[place] = NO_SEED
        elif _DATE.fullmatch(call.name):
            found.setdefault(place, TODAY)
    if drew is not None and not has_decoy and NO_SEED not in found.values():
        found[drew] = NO_SEED
    return found


def likely_cause(code: Code) -> str:
    names = [call.name for call in code.calls]
    return next((why for why, calls in _CAUSES.items() if any(re.fullmatch(calls, name) for name in names)), "")


def _seeds(call: Call) -> set[int]:
    return {
        index
        for index, (seed, _) in enumerate(_GENERATORS)
        if call.has_arguments and (re.fullmatch(seed, call.name) or _SEEDS_ALL.fullmatch(call.name))
    }


def _draws(call: Call, seeded: set[int], *, by_name: bool) -> bool:
    if _NEW_GENERATOR.fullmatch(call.name):
        return not call.has_arguments
    if _NEVER_SEEDED.fullmatch(call.name):
        return True
    generator = next((i for i, (_, draw) in enumerate(_GENERATORS) if re.fullmatch(draw, call.name)), None)
    if call.name.startswith("sklearn."):
        # `**options` may hold the seed.
        if "" in call.keywords or ("shuffle" in call.switched_off and call.name.endswith(".train_test_split")):
            return False
        if _ASKS_FOR_CHANCE & (call.keywords - call.switched_off) or (by_name and _MODELS.fullmatch(call.name)):
            generator = _NUMPY
    # `rng.sample(items, 3)` is told from `frame.sample(3)` only by its name.
    own = re.search(r"(?i)(?:rng|rand\w*|gen\w*|\br)\.sample$", call.name) and generator == _NUMPY
    return generator is not None and generator not in seeded and not own and not call.keywords & _SEED_KEYWORDS
