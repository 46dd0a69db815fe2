"""The service that most people would write: FastAPI, pydantic and scikit-learn."""

import os
from typing import Any

import joblib
import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

model = joblib.load(os.environ["PEER_MODEL"])
app = FastAPI()


class Rows(BaseModel):
    instances: list[list[float]] | list[dict[str, float | str | None]]


class Answer(BaseModel):
    predictions: list[Any]
    probabilities: list[list[float]]


@app.get("/health/ready")
async def ready() -> bool:
    return True


# On one core, `async def` is the faster choice: it saves the hop to a thread.
@app.post("/predict")
async def predict(body: Rows) -> Answer:
    rows: Any = body.instances
    if isinstance(rows[0], dict):
        probabilities = model.predict_proba({n: [row[n] for row in rows] for n in model.columns})
    else:
        probabilities = model.predict_proba(np.array(rows))
    predictions = [model.classes[index] for index in probabilities.argmax(axis=1)]
    return Answer(predictions=predictions, probabilities=probabilities.tolist())
