# From the repository's root:
#   docker build -f docker/Dockerfile -t caserec:cpu .
#   docker build -f docker/Dockerfile -t caserec:cuda --build-arg DEVICE=cuda .
FROM python:3.11.14-slim-bookworm AS build

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/venv/bin:$PATH
WORKDIR /src
COPY docker/constraints.txt ./
RUN python -m venv /opt/venv

# The layers go from the slowest to change to the fastest: torch, the other libraries, caserec.
# PyPI's torch brings its own CUDA libraries, so that image needs only the host's driver.
ARG DEVICE=cpu
RUN case "$DEVICE" in \
      cpu) pip install -c constraints.txt --no-deps --index-url https://download.pytorch.org/whl/cpu torch ;; \
      cuda) pip install -c constraints.txt torch ;; \
      *) echo "DEVICE must be cpu or cuda, not $DEVICE" >&2; exit 1 ;; \
    esac

COPY pyproject.toml ./
RUN python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
print(*project['dependencies'], *project['optional-dependencies']['cluster'], sep='\n')" > requirements.txt \
    && pip install -c constraints.txt -r requirements.txt

COPY README.md ./
COPY caserec caserec
COPY flows flows
COPY sql sql
RUN pip wheel --no-deps --wheel-dir wheels .


FROM python:3.11.14-slim-bookworm

# By default Metaflow runs pip at the start of each step's container.
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 METAFLOW_SKIP_INSTALL_DEPENDENCIES=1
RUN useradd --uid 1000 --create-home caserec
COPY --from=build /opt/venv /opt/venv
RUN --mount=from=build,source=/src/wheels,target=/src/wheels \
    pip install --no-cache-dir --no-deps --no-index /src/wheels/*.whl && pip check

USER 1000
WORKDIR /home/caserec
# There is no ENTRYPOINT: AWS Batch would put it in front of Metaflow's command.
CMD ["caserec", "--help"]
