"""Exporters of the members that measure distances to training rows.

They read a few private attributes, for want of public ones. The parity check guards against a
change in those attributes.
"""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.gaussian_process import _gpc
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Product
from sklearn.svm import SVC

from votary.ensemble.members.gaussian_process import GaussianProcess
from votary.ensemble.members.neighbours import Neighbours
from votary.ensemble.members.support_vectors import SupportVectorClassifier, SupportVectorRegressor
from votary.support.arrays import Floats
from votary.training.exporters.base import Estimator, Exporter, SettingRule, floats, one_of

_MIN_EIGENVALUE = 1e-9


def _calibrated_svc(calibrated: Estimator) -> SupportVectorClassifier:
    (classifier,) = calibrated.calibrated_classifiers_
    machine = classifier.estimator
    # With two classes, scikit-learn flips the sign that LIBSVM gives.
    sign = -1 if len(machine.classes_) == 2 else 1
    return SupportVectorClassifier(
        vectors=floats(machine.support_vectors_.T),
        gamma=float(machine._gamma),
        bounds=np.cumsum([0, *machine.n_support_], dtype=np.int64),
        coefficients=floats(sign * machine.dual_coef_),
        intercepts=floats(sign * machine.intercept_),
        sigmoids=floats([(sigmoid.a_, sigmoid.b_) for sigmoid in classifier.calibrators]),
    )


def _svr(machine: Estimator) -> SupportVectorRegressor:
    return SupportVectorRegressor(
        vectors=floats(machine.support_vectors_.T),
        gamma=float(machine._gamma),
        coefficients=floats(machine.dual_coef_.T),
        intercept=float(machine.intercept_[0]),
    )


def _neighbours(model: Estimator) -> Neighbours:
    if is_classifier(model):
        one_hot = np.eye(len(model.classes_))
        answers = one_hot[model._y]
    else:
        answers = model._y[:, None]
    by_distance = model.weights == "distance"
    return Neighbours(floats(model._fit_X.T), floats(answers), int(model.n_neighbors), by_distance)


def _gaussian_process(model: Estimator) -> GaussianProcess:
    # There is one process for two classes, and otherwise one for each class.
    processes = getattr(model.base_estimator_, "estimators_", [model.base_estimator_])
    gammas = []
    amplitudes = []
    projections = []
    for process in processes:
        amplitude, rbf = _amplitude_and_rbf(process.kernel_)
        length_scale = float(np.ravel(rbf.length_scale)[0])
        gammas.append(0.5 / length_scale**2)
        amplitudes.append(amplitude)
        projections.append(amplitude * _projection(process))
    return GaussianProcess(
        points=floats(processes[0].X_train_.T),
        gammas=gammas,
        amplitudes=amplitudes,
        projections=projections,
        logistic=floats(np.hstack([_gpc.LAMBDAS, _gpc.COEFS])),
    )


def _projection(process: Estimator) -> Floats:
    """Return the latent mean's weights, beside a factor of the variance that the points explain.

    With W½·K·W½ = U·Λ·Uᵀ, that variance is the sum over i of (uᵢ·W½·k)² / (1 + λᵢ). Dropping
    every λ below ε changes that sum by at most ε times the prior variance, and for a smooth kernel
    drops most of the work.
    """
    root_weights = process.W_sr_[:, None]
    weighted_kernel = root_weights * process.kernel_(process.X_train_) * root_weights.T
    eigenvalues, eigenvectors = np.linalg.eigh(weighted_kernel)
    kept = eigenvalues > _MIN_EIGENVALUE
    variance_factor = root_weights * eigenvectors[:, kept] / np.sqrt(1 + eigenvalues[kept])
    mean_weights = process.y_train_ - process.pi_
    return floats(np.column_stack([mean_weights, variance_factor]))


def _amplitude_and_rbf(kernel: Any) -> tuple[float, Any]:
    """Split a kernel into its constant factor, which is 1 if it has none, and the rest."""
    if type(kernel) is Product:
        for constant, other in ((kernel.k1, kernel.k2), (kernel.k2, kernel.k1)):
            if type(constant) is ConstantKernel:
                return float(constant.constant_value), other
    return 1.0, kernel


def _is_plain_rbf(kernel: Any) -> bool:
    _, rbf = _amplitude_and_rbf(kernel)
    return kernel is None or (type(rbf) is RBF and not rbf.anisotropic)


CALIBRATED_SVC = Exporter(
    _calibrated_svc,
    {
        "estimator": SettingRule(lambda inner: type(inner) is SVC, "SVC"),
        "estimator__kernel": one_of("rbf"),
        "estimator__decision_function_shape": one_of("ovr"),
        "method": one_of("sigmoid"),
        "ensemble": one_of(False),
    },
)
SVR_EXPORTER = Exporter(_svr, {"kernel": one_of("rbf")})
NEIGHBOURS = Exporter(
    _neighbours,
    {
        "metric": one_of("minkowski", "euclidean", "l2"),
        "p": SettingRule(lambda power: power == 2, "2"),
        "metric_params": one_of(None),
        "weights": one_of("uniform", "distance"),
    },
)
GAUSSIAN_PROCESS = Exporter(
    _gaussian_process,
    {
        "kernel": SettingRule(
            _is_plain_rbf, "RBF with one length scale, alone or times a constant"
        ),
        "multi_class": one_of("one_vs_rest"),
    },
)
