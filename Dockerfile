# Any Debian-like image with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS base
# LightGBM needs OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/votary
WORKDIR /source
# Dependencies first, from an empty package, so that a change to the code reuses their layer.
COPY pyproject.toml requirements.lock LICENSE ./
RUN mkdir -p app/votary && touch README.md app/votary/__init__.py \
    && /opt/votary/bin/pip install --constraint requirements.lock ".[dask,postgres,s3,text]"
COPY README.md ./
COPY app/votary app/votary
RUN /opt/votary/bin/pip install --force-reinstall --no-deps .
COPY docker/compile_kernels.py ./
RUN NUMBA_CACHE_DIR=/opt/votary/kernels /opt/votary/bin/python compile_kernels.py \
    && chmod -R a+rX /opt/votary/kernels

FROM base
RUN useradd --uid 10001 --no-create-home --home-dir /tmp votary \
    && install --directory --owner votary --group votary /models /records
COPY --from=build /opt/votary /opt/votary
COPY docker/entrypoint.sh docker/healthcheck.py /opt/votary/bin/
ENV PATH=/opt/votary/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/kernels \
    VOTARY_MODELS=/models \
    VOTARY_HOST=0.0.0.0
USER 10001
WORKDIR /tmp
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=60s CMD ["python", "/opt/votary/bin/healthcheck.py"]
ENTRYPOINT ["entrypoint.sh", "votary"]
CMD ["serve"]
