from . import (
    builders as builders,
    comparison as comparison,
    conventions as conventions,
    datafiles as datafiles,
    errors as errors,
    estimators as estimators,
    explanation as explanation,
    inputs as inputs,
    kernels as kernels,
    losses as losses,
    model as model,
    multiclass as multiclass,
    plot as plot,
    proof as proof,
    solving as solving,
    study as study,
    svms as svms,
    testing as testing,
    tuning as tuning,
    variants as variants,
    verification as verification,
)
from .builders import (
    SVMProblem as SVMProblem,
    dual as dual,
    hard_margin_primal as hard_margin_primal,
    kernel_dual as kernel_dual,
    matrices as matrices,
    primal as primal,
    soft_margin_primal as soft_margin_primal,
)
from .certificate import Certificate as Certificate
from .comparison import Comparison as Comparison, compare as compare
from .errors import (
    BackendError as BackendError,
    InfeasibleError as InfeasibleError,
    InputError as InputError,
    NoDualError as NoDualError,
    NotConvexError as NotConvexError,
    NotOptimalWarning as NotOptimalWarning,
    NotSeparableError as NotSeparableError,
    SvmqpError as SvmqpError,
    TooLargeError as TooLargeError,
    UnboundedError as UnboundedError,
)
from .estimators import (
    SVC as SVC,
    SVR as SVR,
    Estimator as Estimator,
    LinearSVC as LinearSVC,
    LinearSVR as LinearSVR,
    NuSVC as NuSVC,
    NuSVR as NuSVR,
    OneClassSVM as OneClassSVM,
)
from .explanation import Explanation as Explanation, explain as explain
from .model import Model as Model, load as load
from .model.evaluation import Evaluation as Evaluation, evaluate as evaluate
from .preparation import Preparation as Preparation
from .proof import Proof as Proof, prove as prove
from .results import Fit as Fit, Solution as Solution
from .solving import recover as recover, solve as solve
from .study import exact_path as exact_path, gradients as gradients, leave_one_out as leave_one_out
from .svms import (
    SVDD as SVDD,
    Blank as Blank,
    CrammerSinger as CrammerSinger,
    HardMargin as HardMargin,
    ManyClasses as ManyClasses,
    NuMargin as NuMargin,
    NuRegression as NuRegression,
    OneClass as OneClass,
    Ordinal as Ordinal,
    Quantile as Quantile,
    Ranking as Ranking,
    Regression as Regression,
    SoftMargin as SoftMargin,
    Variant as Variant,
    WestonWatkins as WestonWatkins,
    describe as describe,
    pairs_from as pairs_from,
)
from .tuning import regularization_path as regularization_path, tune as tune
from .verification import Verdict as Verdict, verify as verify, verify_model as verify_model

__version__: str
