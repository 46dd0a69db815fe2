"""Exporters of the members that measure distances to training rows.

These read a few private attributes, for want of public ones; the parity check guards them.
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


def _calibrated_svc(calibrated: Estimator) -> SupportVectorClassifier:
    (pair,) = calibrated.calibrated_classifiers_
    machine = pair.estimator
    sign = -1 if len(machine.classes_) == 2 else 1  # scikit-learn flips LIBSVM's sign for two.
    return SupportVectorClassifier(
        vectors=floats(machine.support_vectors_.T),
        gamma=float(machine._gamma),
        bounds=np.cumsum([0, *machine.n_support_], dtype=np.int64),
        coefficients=floats(sign * machine.dual_coef_),
        intercepts=floats(sign * machine.intercept_),
        sigmoids=floats([(sigmoid.a_, sigmoid.b_) for sigmoid in pair.calibrators]),
    )


def _svr(machine: Estimator) -> SupportVectorRegressor:
    return SupportVectorRegressor(
        vectors=floats(machine.support_vectors_.T),
        gamma=float(machine._gamma),
        coefficients=floats(machine.dual_coef_.T),
        intercept=float(machine.intercept_[0]),
    )


def _neighbours(model: Estimator) -> Neighbours:
    answers = np.eye(len(model.classes_))[model._y] if is_classifier(model) else model._y[:, None]
    return Neighbours(
        floats(model._fit_X.T), floats(answers), int(model.n_neighbors), model.weights == "distance"
    )


def _gaussian_process(model: Estimator) -> GaussianProcess:
    processes = getattr(model.base_estimator_, "estimators_", [model.base_estimator_])
    kernels = [_amplitude_and_rbf(process.kernel_) for process in processes]
    return GaussianProcess(
        points=floats(processes[0].X_train_.T),
        gammas=[0.5 / float(np.ravel(rbf.length_scale)[0]) ** 2 for _, rbf in kernels],
        amplitudes=[amplitude for amplitude, _ in kernels],
        projections=[a * _projection(p) for p, (a, _) in zip(processes, kernels, strict=True)],
        logistic=floats(np.hstack([_gpc.LAMBDAS, _gpc.COEFS])),
    )


def _projection(process: Estimator) -> Floats:
    """The latent mean's weights, beside a factor of the variance that the points explain.

    With W½·K·W½ = U·Λ·Uᵀ, that variance is the sum over i of (uᵢ·W½·k)² / (1 + λᵢ). Dropping
    every λ below ε changes it by at most ε times the prior variance, and for a smooth kernel
    drops most of the work.
    """
    root = process.W_sr_[:, None]
    eigenvalues, vectors = np.linalg.eigh(root * process.kernel_(process.X_train_) * root.T)
    kept = eigenvalues > 1e-9
    factor = root * vectors[:, kept] / np.sqrt(1 + eigenvalues[kept])
    return floats(np.column_stack([process.y_train_ - process.pi_, factor]))


def _amplitude_and_rbf(kernel: Any) -> tuple[float, Any]:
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
