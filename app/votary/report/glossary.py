"""What each measure means, for a reader who has not met it."""

MEANINGS = {
    "error": "Error is the share of rows given the wrong class.",
    "log_loss": "Log loss scores the probabilities themselves, and punishes a confident mistake "
    "most. Lower is better, and 0 is perfect.",
    "balanced_accuracy": "Balanced accuracy is the share of each class that is found, averaged "
    "over the classes. Higher is better.",
    "auc": "AUC is the chance that a row of a class is ranked above a row of another: 0.5 is a "
    "guess, and 1 is perfect.",
    "f1": "F1 is high when a class is both found and seldom claimed wrongly; 1 is perfect.",
    "average_precision": "Average precision is the share of flags that are right, averaged as "
    "the cut-off is lowered until a whole class is found; 1 is perfect.",
    "rmse": "RMSE is the size of a typical miss, in the target's units, with large misses "
    "counting most. Lower is better.",
    "mae": "MAE is the mean size of a miss, in the target's units. Lower is better.",
    "r2": "R² is the share of the target's variance that is explained; 1 is perfect.",
    "cost": "Cost is what the mistakes cost, over the number of rows.",
    "precision": "Precision is the share of flags that are right.",
    "recall": "Recall is the share that is caught, of the rows that should be flagged.",
    "reviewed": "Reviewed rows go to a person, and kept rows are the rest.",
}
