# Build from the repository's root: docker build -f workers/Dockerfile .
FROM python:3.11-slim

COPY pyproject.toml README.md /src/
COPY streamnb /src/streamnb
RUN pip install --no-cache-dir /src && rm -r /src

RUN useradd --create-home --uid 10001 streamnb
USER 10001
WORKDIR /home/streamnb
COPY workers/worker.py ./

# These run the kernels once, so that containers start without compiling.
ENV NUMBA_CACHE_DIR=/home/streamnb/kernels
RUN streamnb demo > /dev/null && streamnb classify hello > /dev/null

CMD ["python", "worker.py"]
