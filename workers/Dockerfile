# Build from the repository's root: docker build -f workers/Dockerfile .
FROM python:3.11-slim

COPY pyproject.toml README.md /src/
COPY streamnb /src/streamnb
RUN pip install --no-cache-dir /src && rm -r /src

WORKDIR /app
COPY workers/*.py ./
# Kernels that were compiled for the builder's own CPU would be compiled again on any other.
ENV NUMBA_CPU_NAME=generic
RUN python warm_up.py && useradd --uid 10001 streamnb

USER 10001
CMD ["python", "worker.py"]
